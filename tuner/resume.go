package tuner

import (
	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
)

// resume takes up the stored trials whose kernels are still what the compiler
// makes, unless they were disturbed, and returns how many points are left.
func (j *job) resume(strategy search.Strategy) (untried int, err error) {
	if j.Entry, err = j.Store.Enter(j.device.Limits(), j.Problem.Program, j.Problem.Name); err != nil {
		return 0, err
	}
	stored, err := j.Store.Trials(j.Entry)
	if err != nil {
		return 0, err
	}
	holds := make([]bool, len(stored))
	var lowering errgroup.Group
	lowering.SetLimit(j.builders())
	for i, t := range stored {
		if t.Toolchain == j.device.Toolchain() && !t.Disturbed {
			lowering.Go(func() error {
				c, illegal := measure.NewCandidate(j.scheduler, t.Config)
				holds[i] = illegal == nil && db.KernelHash(c.Source.Hash[:]) == t.Kernel
				return nil
			})
		}
	}
	if err := lowering.Wait(); err != nil {
		return 0, err
	}
	points := make(map[scheduler.Config]int, len(j.space))
	for point, c := range j.space {
		points[c] = point
	}
	for i, t := range stored {
		if !holds[i] {
			continue
		}
		if j.Stored++; j.Entry.Winner != nil && j.Entry.Winner.Trial == t.Number {
			j.incumbent = t.Number
		}
		cost := j.note(t)
		if point, ok := points[t.Config]; ok {
			strategy.Observe(point, cost)
			delete(points, t.Config)
		}
	}
	if j.incumbent == 0 && j.Stored > 0 {
		j.Entry.Settled = 0 // the stored winner no longer holds
	}
	return len(points), nil
}
