// Package tuner is the main job: for each problem it has a strategy choose
// configurations, a device measure them, and the database keep the results.
//
// Of this module it imports the compiler, measure, search, db, heuristics and workload.
package tuner

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/workload"
)

// GCPercent suits a process that tunes. Lowering makes much garbage and keeps
// little, so by default the collector would run every few candidates.
const GCPercent = 400

// Tuner tunes problems on one card, or on several of one kind.
type Tuner struct {
	Store   *db.Store
	Devices []measure.Device

	Strategy search.Kind
	search.Options
	// Trials bounds the candidates of each problem, stored ones included, and
	// Budget the time for all. Zero is no bound.
	Trials int
	Budget time.Duration

	Log zerolog.Logger
	// Progress, if not nil, hears how much of each problem is done, from 0 to 1.
	Progress func(problem int, done float64)
	// Tried, if not nil, hears how each new trial ended.
	Tried func(measure.Status)
}

// Outcome is how one problem's search ended.
type Outcome struct {
	Problem workload.Problem
	// Entry is nil if the search never began. For a range, it is the largest size's.
	Entry *db.Entry
	// Range is set once a range has an answer.
	Range *db.Range
	Tally
	// Err is why the problem has no winner, when the run went on without it.
	Err error
}

// Tally counts trials: those of this run, those that it did not have to repeat,
// and those of either kind that failed.
type Tally struct{ New, Stored, Failed int }

// run is what the cards share during one call of a [Tuner].
type run struct {
	*Tuner
	relatives *relatives
	claims    sync.Map // of claimKey to *claim
}

// claim is a card's hold on an entry. A problem and a size of a range can be one entry.
type claim struct {
	sync.Mutex
	// before is the entry's number of trials when the run first came to it, or -1.
	before int
}

type claimKey struct {
	fusion.Key
	dynamic fusion.Axes
}

func (r *run) claim(p *fusion.Problem) *claim {
	stored, _ := r.claims.LoadOrStore(claimKey{p.Key(), p.Dynamic}, &claim{before: -1})
	c := stored.(*claim)
	c.Lock()
	return c
}

// Tune returns an outcome for each problem, even if an error ends it early.
// All that was measured until then is stored.
func (t *Tuner) Tune(ctx context.Context, problems []workload.Problem) ([]Outcome, error) {
	r := &run{Tuner: t, relatives: newRelatives(t.Store)}
	outcomes, tasks := make([]Outcome, len(problems)), make([]*task, len(problems))
	for i, p := range problems {
		outcomes[i].Problem = p
		tasks[i] = &task{Outcome: &outcomes[i], index: i}
	}
	if err := t.Store.Use(t.Devices[0].Limits().Name, t.Devices[0].Toolchain()); err != nil {
		return outcomes, err
	}
	agenda := newAgenda(tasks, t.Devices[0].Limits(), len(t.Devices), t.Budget)
	group, ctx := errgroup.WithContext(ctx)
	for _, device := range t.Devices {
		group.Go(func() error {
			for v, ok := agenda.take(); ok; v, ok = agenda.take() {
				started := time.Now()
				finished, err := r.visit(ctx, device, v)
				if err != nil {
					return fmt.Errorf("%s: %w", v.Problem.Label, err)
				}
				if v.spent += time.Since(started); finished {
					r.finish(v.task)
				} else {
					agenda.putBack(v.task)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return outcomes, err
	}
	for _, task := range agenda.waiting {
		r.finish(task)
	}
	return outcomes, nil
}

// visit works on a problem, and reports whether it needs no more.
func (r *run) visit(ctx context.Context, device measure.Device, v visit) (finished bool, err error) {
	if v.Problem.Range != nil {
		finished, err = r.sweepRange(ctx, device, v)
	} else {
		var res result
		progress := func(done float64) { r.report(v.task, done) }
		res, err = r.work(ctx, device, order{problem: v.Problem, search: true, first: v.first, deadline: v.deadline, progress: progress})
		v.Entry, v.Tally, finished = res.entry, res.Tally, res.finished
	}
	if refusal, ok := errors.AsType[*measure.Refusal](err); ok {
		v.Err = refusal
		return true, nil
	}
	return finished, err
}

func (r *run) finish(t *task) {
	if t.Err == nil {
		r.Log.Info().Stringer("problem", t.Problem.Label).Int("new", t.New).Int("stored", t.Stored).Int("failed", t.Failed).
			Stringer("took", t.spent.Round(time.Millisecond)).Msg("tuned")
	}
	if r.Progress != nil {
		r.Progress(t.index, 1)
	}
}

// report tells of a problem that is not finished.
func (r *run) report(t *task, done float64) {
	if t.done = max(t.done, min(done, 0.99)); r.Progress != nil {
		r.Progress(t.index, t.done)
	}
}

// builders is each card's share of the host's cores.
func (t *Tuner) builders() int { return max(runtime.GOMAXPROCS(0)/len(t.Devices), 1) }
