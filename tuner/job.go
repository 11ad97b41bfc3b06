package tuner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/workload"
)

// firstTrials make a first answer. They take less time than readying the card does.
const firstTrials = 12

// order is the work wanted on one problem of one shape.
type order struct {
	problem workload.Problem
	stored  *db.Entry // the problem's, if it is at hand
	// search asks for a search, which first cuts short at a first answer.
	search, first bool
	// also is configurations to be timed too, if they are legal.
	also     []scheduler.Config
	deadline time.Time
	progress func(done float64) // may be nil
}

// result is where an order has left its problem.
type result struct {
	entry *db.Entry
	// current is the trials that speak for today's kernels and toolchain.
	current []db.Trial
	Tally
	// finished reports whether the search would go no further, given more time.
	finished bool
}

// job carries out an order on one card.
type job struct {
	*run
	order
	device measure.Device
	log    zerolog.Logger

	scheduler *scheduler.Scheduler
	space     []scheduler.Config
	points    map[scheduler.Config]int // in space
	ranked    []int
	byRule    scheduler.Config
	before    int // the entry's trials when the run began
	planned   int // trials, stored ones included
	started   time.Time
	// former is trials from before a change of compiler or toolchain, the fastest first,
	// and deposed the winner that the change has left without a trial.
	former  []*db.Trial
	deposed scheduler.Config

	mutex sync.Mutex // for the rest
	result
	tried              map[scheduler.Config]bool
	unsaved            []db.Trial
	incumbent          int // the Number of the winner that the job found stored, if that is current
	best, byRuleMicros float64
	warned             bool
}

// work returns a [*measure.Refusal] if the problem can have no winner, and stores that too.
func (r *run) work(ctx context.Context, device measure.Device, o order) (_ result, err error) {
	claim := r.claim(o.problem.Problem)
	defer claim.Unlock()
	entry := o.stored
	if entry == nil {
		if entry, err = r.Store.Enter(device.Limits(), o.problem.Program, o.problem.Name); err != nil {
			return result{}, err
		}
	}
	if claim.before < 0 {
		claim.before = entry.Trials
	}
	j := &job{
		run: r, order: o, device: device, log: r.Log.With().Stringer("problem", o.problem.Label).Logger(),
		before: claim.before, started: time.Now(), entry: entry, tried: map[scheduler.Config]bool{}, best: math.Inf(1),
	}
	found, confirmed := *entry, entry.Confirmed()
	err = j.carryOut(ctx)
	if refusal, refused := errors.AsType[*measure.Refusal](err); refused {
		entry.Refusal = refusal.Reason
	} else if err != nil {
		return j.result, err
	} else {
		entry.Refusal = ""
	}
	entry.Calls = cmp.Or(o.problem.Calls, entry.Calls)
	if entry.Refusal != found.Refusal || entry.Calls != found.Calls || entry.Stopped != found.Stopped || entry.Confirmed() != confirmed {
		if err := r.Store.Save(*entry); err != nil {
			return j.result, err
		}
	}
	r.relatives.add(device.Limits(), *entry)
	return j.result, err
}

func (j *job) carryOut(ctx context.Context) (err error) {
	if j.scheduler, err = scheduler.New(j.problem.Problem, j.device.Limits()); err != nil {
		return err
	}
	if j.space = j.scheduler.Space(); len(j.space) == 0 {
		return &measure.Refusal{Reason: heuristics.ErrNoSchedule.Error()}
	}
	j.ranked = heuristics.Rank(j.scheduler, j.space)
	j.byRule = j.space[j.ranked[0]]
	if err := j.resume(); err != nil || !j.search && j.incumbent == 0 {
		return err // a few trials alone must not crown a winner
	}
	wanted := j.wanted()
	j.planned, j.finished = len(j.current)+wanted, wanted == 0
	if j.first {
		wanted = min(wanted, firstTrials-len(j.current))
	}
	if wanted > 0 || len(j.lacking(j.also)) > 0 || j.entry.Settled != j.entry.Trials {
		if err := j.useCard(ctx, wanted); err != nil {
			return err
		}
	}
	if j.Failed > 0 && j.Failed == len(j.current) && j.finished {
		return &measure.Refusal{Reason: "every candidate failed, the first with " + j.current[0].Status.String() + ": " + j.current[0].Reason}
	}
	return nil
}

// wanted is the most trials that the whole search has yet to make.
func (j *job) wanted() (trials int) {
	stop := j.entry.Stopped
	if !j.search || j.Strategy == search.Model && j.incumbent != 0 && stop.Space == len(j.space) && stop.MinGain <= j.MinGain {
		return 0
	}
	for _, c := range j.space {
		if !j.tried[c] {
			trials++
		}
	}
	if j.Trials > 0 {
		return max(min(trials, j.Trials-len(j.current)), 0)
	}
	return trials
}

// lacking is those of some configurations that are legal, and still need a trial.
func (j *job) lacking(some []scheduler.Config) (configs []scheduler.Config) {
	for _, c := range some {
		if !j.tried[c] && !slices.Contains(configs, c) && j.scheduler.Check(c) == nil {
			configs = append(configs, c)
		}
	}
	return configs
}

// useCard makes so many trials of the search and then the order's own, and holds the finals.
func (j *job) useCard(ctx context.Context, trials int) (err error) {
	var strategy search.Strategy
	var priors errgroup.Group // they are worked out while the card gets ready
	if trials > 0 {
		priors.Go(func() (err error) { strategy, err = j.newStrategy(); return err })
	}
	session, err := j.device.Open(ctx, j.scheduler)
	if err == nil {
		defer func() { err = errors.Join(err, session.Close()) }()
	}
	if err := errors.Join(err, priors.Wait()); err != nil {
		return err
	}
	if trials > 0 {
		goal := len(j.current) + trials
		if err := j.tryEach(ctx, session, j.toRetime(trials), time.Time{}); err != nil {
			return err
		}
		for _, t := range slices.SortedFunc(slices.Values(j.current), j.inOrder) {
			if point, ok := j.points[t.Config]; ok {
				strategy.Observe(point, t.Cost())
			}
		}
		budget := search.Budget{Points: goal - len(j.current), Deadline: j.deadline}
		if budget.Points > 0 {
			if err := j.try(ctx, session, j.Strategy, j.space, strategy, budget); err != nil {
				return err
			}
		}
		stopped := len(j.current) < goal && !budget.Late()
		if j.finished = stopped || len(j.current) == j.planned; stopped {
			j.entry.Stopped = db.Stop{Space: len(j.space), MinGain: j.MinGain}
		}
	}
	if err := j.tryEach(ctx, session, j.lacking(j.also), j.deadline); err != nil {
		return err
	}
	return j.settle(ctx, session)
}

// inOrder does not depend on which of two trials ended first.
func (j *job) inOrder(a, b db.Trial) int { return j.points[a.Config] - j.points[b.Config] }

func (j *job) tryEach(ctx context.Context, session measure.Session, configs []scheduler.Config, deadline time.Time) error {
	if len(configs) == 0 {
		return nil
	}
	all := search.Exhaustive.New(search.Space{Size: len(configs)}, search.Options{})
	return j.try(ctx, session, search.Exhaustive, configs, all, search.Budget{Deadline: deadline})
}

// newStrategy starts from what other problems, and this one's former trials, have shown.
func (j *job) newStrategy() (search.Strategy, error) {
	j.points = make(map[scheduler.Config]int, len(j.space))
	for point, c := range j.space {
		j.points[c] = point
	}
	space := search.Space{Size: len(j.space)}
	if j.Strategy == search.Model {
		space = describe(j.scheduler, j.space)
		kin, err := j.relatives.nearest(j.scheduler, j.entry)
		if err != nil {
			return nil, err
		}
		samples := make([]search.Sample, len(kin))
		for i, k := range kin {
			samples[i] = k.Sample
			if point, ok := j.points[k.winner]; ok {
				space.Hints = append(space.Hints, point)
			}
		}
		var priors [][]float64
		for _, from := range [][]search.Sample{samples, {sampleOf(j.scheduler, j.former)}} {
			if prior := search.Transfer(space, from...); prior != nil {
				priors = append(priors, prior)
			}
		}
		space.Priors = append(space.Priors, priors...)
	}
	space.Ranked = j.ranked
	return j.Strategy.New(space, j.Options), nil
}

// note adds a current trial.
func (j *job) note(t db.Trial) {
	j.current, j.tried[t.Config] = append(j.current, t), true
	if t.Number > j.before {
		j.New++
	} else {
		j.Stored++
	}
	if j.best = min(j.best, t.Cost()); t.Status != measure.OK {
		j.Failed++
	} else if t.Config == j.byRule {
		j.byRuleMicros = t.Micros
	}
}
