package tuner

import (
	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
)

// resume takes up this run's trials, and the older ones whose kernels are still
// what the compiler makes, unless they were disturbed.
func (j *job) resume() error {
	stored, err := j.Store.Trials(j.entry)
	if err != nil {
		return err
	}
	holds := make([]bool, len(stored))
	var lowering errgroup.Group
	lowering.SetLimit(j.builders())
	for i, t := range stored {
		if holds[i] = t.Number > j.before; !holds[i] && t.Toolchain == j.device.Toolchain() && !t.Disturbed {
			lowering.Go(func() error {
				holds[i] = t.Holds(j.scheduler)
				return nil
			})
		}
	}
	if err := lowering.Wait(); err != nil {
		return err
	}
	for i, t := range stored {
		if !holds[i] {
			continue
		}
		if j.note(t); j.entry.Winner != nil && j.entry.Winner.Trial == t.Number {
			j.incumbent = t.Number
		}
	}
	if j.incumbent == 0 { // the stored winner no longer holds
		if j.entry.Stopped = (db.Stop{}); j.current != nil {
			j.entry.Settled = 0
		}
	}
	return nil
}
