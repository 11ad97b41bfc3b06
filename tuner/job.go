package tuner

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
)

const (
	// compileBatch kernels share one start of the compiler.
	compileBatch = 16
	// saveEvery bounds what a crash can lose.
	saveEvery = 250 * time.Millisecond
)

// job is the search for one problem on one card.
type job struct {
	*Tuner
	*Outcome
	index    int
	device   measure.Device
	deadline time.Time
	log      zerolog.Logger

	scheduler *scheduler.Scheduler
	space     []scheduler.Config
	byRule    scheduler.Config
	planned   int // trials, stored ones included
	started   time.Time

	mutex sync.Mutex // for the rest, and Outcome
	// current is the trials that speak for today's kernels and toolchain.
	current            []db.Trial
	unsaved            []db.Trial
	incumbent          int // the Number of the winner that the job found stored, if that is current
	best, byRuleMicros float64
	warned             bool
}

func (j *job) run(ctx context.Context) (err error) {
	if j.scheduler, err = scheduler.New(j.Problem.Problem, j.device.Limits()); err != nil {
		return err
	}
	if j.space = j.scheduler.Space(); len(j.space) == 0 {
		return &measure.Refusal{Reason: heuristics.ErrNoSchedule.Error()}
	}
	ranked := heuristics.Rank(j.scheduler, j.space)
	strategy := j.Strategy.New(ranked, j.Seed)
	j.byRule, j.started, j.best = j.space[ranked[0]], time.Now(), math.Inf(1)
	untried, err := j.resume(strategy)
	if err != nil {
		return err
	}
	if j.Trials > 0 {
		untried = max(min(untried, j.Trials-j.Stored), 0)
	}
	j.planned = j.Stored + untried
	if untried > 0 || j.Entry.Settled != j.Entry.Trials {
		session, err := j.device.Open(ctx, j.scheduler)
		if err != nil {
			return err
		}
		if untried > 0 {
			err = j.search(ctx, session, strategy, untried)
		}
		if err == nil {
			err = j.settle(ctx, session)
		}
		if err := errors.Join(err, session.Close()); err != nil {
			return err
		}
	}
	if j.Failed == len(j.current) {
		return &measure.Refusal{Reason: "every candidate failed, the first with " + j.current[0].Status.String() + ": " + j.current[0].Reason}
	}
	j.log.Info().Int("new", j.New).Int("stored", j.Stored).Int("failed", j.Failed).Stringer("took", time.Since(j.started).Round(time.Millisecond)).Msg("tuned")
	return nil
}

// note adds a current trial, and returns its cost.
func (j *job) note(t db.Trial) float64 {
	j.current = append(j.current, t)
	if t.Status != measure.OK {
		j.Failed++
		return math.Inf(1)
	}
	if j.best = min(j.best, t.Micros); t.Config == j.byRule {
		j.byRuleMicros = t.Micros
	}
	return t.Micros
}

func (j *job) search(ctx context.Context, session measure.Session, strategy search.Strategy, trials int) error {
	pool := search.Pool[*measure.Candidate]{
		Builders: j.builders(), Runners: j.device.Parallelism(), Batch: compileBatch,
		Build: func(points []int) ([]*measure.Candidate, error) {
			configs := make([]scheduler.Config, len(points))
			for i, point := range points {
				configs[i] = j.space[point]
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
	// The disk is written beside the search, so that the card never waits for it.
	group, ctx := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	group.Go(func() error {
		defer close(finished)
		return pool.Search(ctx, strategy, search.Budget{Points: trials, Deadline: j.deadline})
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
			return nil, err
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
	j.Entry.Add(&t)
	j.unsaved = append(j.unsaved, t)
	j.New++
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
	leads := t.Status == measure.OK && t.Micros < j.best
	cost := j.note(t)
	if leads && j.incumbent == 0 {
		j.crown(t)
	}
	done := float64(j.Stored+j.New) / float64(j.planned)
	if !j.deadline.IsZero() {
		done = max(done, float64(time.Since(j.started))/float64(max(j.deadline.Sub(j.started), 1)))
	}
	j.report(min(done, 0.99))
	return cost
}

func (j *job) report(done float64) {
	if j.Progress != nil {
		j.Progress(j.index, done)
	}
}

func (j *job) save() error {
	j.mutex.Lock()
	entry, trials := *j.Entry, j.unsaved
	j.unsaved = nil
	j.mutex.Unlock()
	if trials == nil {
		return nil
	}
	return j.Store.Save(entry, trials...)
}
