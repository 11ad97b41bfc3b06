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
	Seed     uint64
	// Trials bounds the candidates of each problem, stored ones included, and
	// Budget the time for all. Zero is no bound.
	Trials int
	Budget time.Duration

	Log zerolog.Logger
	// Progress, if not nil, hears how much of each problem is done, from 0 to 1.
	Progress func(problem int, done float64)
}

// Outcome is how one problem's search ended.
type Outcome struct {
	Problem workload.Problem
	// Entry is nil if the search never began.
	Entry *db.Entry
	// New, Stored and Failed count trials: those of this run, those that it did
	// not have to repeat, and those of either kind that failed.
	New, Stored, Failed int
	// Err is why the problem has no winner, when the run went on without it.
	Err error
}

// Tune returns an outcome for each problem, even if an error ends it early.
// All that was measured until then is stored.
func (t *Tuner) Tune(ctx context.Context, problems []workload.Problem) ([]Outcome, error) {
	outcomes := make([]Outcome, len(problems))
	list := &worklist{problems: problems, cards: len(t.Devices)}
	for i, p := range problems {
		outcomes[i].Problem = p
		list.calls += p.Calls
	}
	if t.Budget > 0 {
		list.end = time.Now().Add(t.Budget)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, device := range t.Devices {
		group.Go(func() error {
			for i, deadline, ok := list.take(); ok; i, deadline, ok = list.take() {
				j := &job{Tuner: t, Outcome: &outcomes[i], index: i, device: device, deadline: deadline}
				j.log = t.Log.With().Stringer("problem", j.Problem.Label).Logger()
				err := j.run(ctx)
				if refusal, ok := errors.AsType[*measure.Refusal](err); ok {
					j.Err = refusal
				} else if err != nil {
					return fmt.Errorf("%s: %w", j.Problem.Label, err)
				}
				j.report(1)
			}
			return nil
		})
	}
	return outcomes, group.Wait()
}

// builders is each card's share of the host's cores.
func (t *Tuner) builders() int { return max(runtime.GOMAXPROCS(0)/len(t.Devices), 1) }

// worklist hands out problems, each with its share of the time that is left.
type worklist struct {
	mutex    sync.Mutex
	problems []workload.Problem
	next     int
	cards    int
	calls    float64 // of the problems not yet taken
	end      time.Time
}

func (w *worklist) take() (index int, deadline time.Time, ok bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if index = w.next; index == len(w.problems) {
		return 0, deadline, false
	}
	if calls := w.problems[index].Calls; !w.end.IsZero() {
		share := 1 / float64(len(w.problems)-index)
		if w.calls > 0 {
			share = calls / w.calls
		}
		deadline = time.Now().Add(time.Duration(min(share*float64(w.cards), 1) * float64(time.Until(w.end))))
		w.calls -= calls
	}
	w.next++
	return index, deadline, true
}
