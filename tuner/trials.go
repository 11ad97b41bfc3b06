package tuner

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
)

const (
	// compileBatch kernels share one start of the compiler.
	compileBatch = 16
	// modelAhead is how far the model's proposals run ahead of its observations. A
	// kernel compiles in the time of several trials, so with fewer the card would
	// wait; with more, too many would be chosen in the dark.
	modelAhead = 12
	// saveEvery bounds what a crash can lose.
	saveEvery = 250 * time.Millisecond
)

// try makes trials of the configurations that a strategy of some kind picks.
func (j *job) try(ctx context.Context, session measure.Session, kind search.Kind, space []scheduler.Config, strategy search.Strategy, budget search.Budget) error {
	pool := search.Pool[*measure.Candidate]{
		Builders: j.builders(), Runners: j.device.Parallelism(), Batch: compileBatch, Ahead: 2 * compileBatch * j.builders(),
		Build: func(points []int) ([]*measure.Candidate, error) {
			configs := make([]scheduler.Config, len(points))
			for i, point := range points {
				configs[i] = space[point]
			}
			return j.build(session, configs)
		},
		Run: func(ctx context.Context, _ int, c *measure.Candidate) (float64, error) {
			j.mutex.Lock()
			toBeat := j.best
			j.mutex.Unlock()
			result, err := session.Measure(ctx, c, toBeat)
			if err != nil {
				return 0, err
			}
			return j.record(c, result), nil
		},
	}
	if kind == search.Model {
		pool.Ahead, pool.Batch = modelAhead, max(modelAhead/(2*pool.Builders), 1)
	}
	// The disk is written beside the search, so that the card never waits for it.
	group, ctx := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	group.Go(func() error {
		defer close(finished)
		return pool.Search(ctx, strategy, budget)
	})
	group.Go(func() error {
		for tick := time.Tick(saveEvery); ; {
			select {
			case <-finished:
				return j.save()
			case <-tick:
				if err := j.save(); err != nil {
					return err
				}
			}
		}
	})
	return group.Wait()
}

func (j *job) build(session measure.Session, configs []scheduler.Config) (batch []*measure.Candidate, err error) {
	batch = make([]*measure.Candidate, len(configs))
	for i, config := range configs {
		if batch[i], err = measure.NewCandidate(j.scheduler, config); err != nil {
			return nil, &measure.Refusal{Reason: fmt.Sprintf("the compiler failed on %s: %v", config, err)}
		}
	}
	return batch, session.Compile(batch)
}

// record notes a new trial, and returns its cost.
func (j *job) record(c *measure.Candidate, result measure.Result) float64 {
	t := db.Trial{Config: c.Config, Kernel: db.KernelHash(c.Source.Hash[:]), Toolchain: j.device.Toolchain(), When: time.Now(), Result: result}
	t.Samples = nil // they are kept for finalists only
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.entry.Add(&t)
	j.unsaved = append(j.unsaved, t)
	if t.Status != measure.OK {
		j.log.Warn().Stringer("config", t.Config).Stringer("status", t.Status).Msg(t.Reason)
	} else {
		j.log.Debug().Stringer("config", t.Config).Float64("us", t.Micros).Msg("trial")
	}
	if t.Disturbed && !j.warned {
		j.warned = true
		j.log.Warn().Msg("the card is throttled or has another user, so these times are unreliable, and the next run takes them again")
	}
	// A run that is cut short still leaves the best so far, unless that would
	// unseat an incumbent without a fair race.
	leads := t.Cost() < j.best
	if j.note(t); j.incumbent == 0 && t.Status == measure.OK && t.Config == j.deposed {
		j.incumbent = t.Number
		j.crown(t)
	} else if leads && j.incumbent == 0 {
		j.crown(t)
	}
	if j.Tried != nil {
		j.Tried(t.Status)
	}
	if j.progress != nil {
		done := float64(len(j.current)) / float64(max(j.planned, 1))
		if !j.deadline.IsZero() && !j.first {
			done = max(done, float64(time.Since(j.started))/float64(max(j.deadline.Sub(j.started), 1)))
		}
		j.progress(done)
	}
	return t.Cost()
}

func (j *job) save() error {
	j.mutex.Lock()
	entry, trials := *j.entry, j.unsaved
	j.unsaved = nil
	j.mutex.Unlock()
	if trials == nil {
		return nil
	}
	return j.Store.Save(entry, trials...)
}
