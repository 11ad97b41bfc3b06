package search

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// Budget bounds a search. A zero field is no bound.
type Budget struct {
	Points   int
	Deadline time.Time
}

// Late reports whether the deadline has passed.
func (b Budget) Late() bool { return !b.Deadline.IsZero() && time.Now().After(b.Deadline) }

// Pool runs a search in two stages, so that the device never waits: builders
// prepare batches of points, and runners measure them one by one.
type Pool[Built any] struct {
	Builders, Runners int
	// Batch is the most points that a builder takes at a time. Ahead, which is no
	// less, is the most that have been proposed and not yet observed.
	Batch, Ahead int
	// Build prepares points, and returns one value for each.
	Build func(points []int) ([]Built, error)
	// Run returns a point's cost, which is +Inf if it failed. An error ends the search.
	Run func(ctx context.Context, point int, built Built) (float64, error)
}

// ticket is a point on its way through the pool.
type ticket struct {
	point int
	// budget can still drop it, and its cost is then NaN.
	budget Budget
	cost   chan float64
}

// Search runs until the strategy or the budget is spent. It tries one point even
// if the deadline has passed. The strategy hears of costs in the order in which
// it proposed their points, so the workers' timing never changes what it chooses.
func (p Pool[Built]) Search(ctx context.Context, strategy Strategy, budget Budget) error {
	group, ctx := errgroup.WithContext(ctx)
	w := &workers[Built]{p, group, semaphore.NewWeighted(int64(p.Builders)), semaphore.NewWeighted(int64(p.Runners))}
	group.Go(func() error {
		var waiting []ticket
		for proposed := 0; ; {
			// Batches are small at first, so that the device starts soon.
			size := min(p.Batch, 1+proposed/4)
			if budget.Points > 0 {
				size = min(size, budget.Points-proposed)
			}
			var batch []ticket
			if size > 0 && len(waiting)+size <= p.Ahead && (proposed == 0 || !budget.Late()) {
				for _, point := range strategy.Propose(size) {
					t := ticket{point: point, cost: make(chan float64, 1)}
					if proposed++; proposed > 1 {
						t.budget = budget
					}
					batch = append(batch, t)
				}
			}
			switch {
			case batch != nil:
				waiting = append(waiting, batch...)
				if err := w.start(ctx, w.builders, func() error { return w.build(ctx, batch) }); err != nil {
					return err
				}
			case len(waiting) == 0:
				return nil
			default:
				select {
				case cost := <-waiting[0].cost:
					if !math.IsNaN(cost) {
						strategy.Observe(waiting[0].point, cost)
					}
					waiting = waiting[1:]
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
		}
	})
	return group.Wait()
}

type workers[Built any] struct {
	Pool[Built]
	group             *errgroup.Group
	builders, runners *semaphore.Weighted
}

// start waits for a worker of a stage, and sets it to work. One that fails keeps
// its place, so that nothing more starts before the search ends.
func (w *workers[Built]) start(ctx context.Context, stage *semaphore.Weighted, work func() error) error {
	if stage.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	w.group.Go(func() error {
		err := work()
		if err == nil {
			stage.Release(1)
		}
		return err
	})
	return nil
}

func (w *workers[Built]) build(ctx context.Context, batch []ticket) error {
	points := make([]int, len(batch))
	for i, t := range batch {
		points[i] = t.point
	}
	built, err := w.Build(points)
	if err != nil {
		return err
	}
	w.group.Go(func() error {
		for i, t := range batch {
			if err := w.start(ctx, w.runners, func() error { return w.run(ctx, t, built[i]) }); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

func (w *workers[Built]) run(ctx context.Context, t ticket, built Built) (err error) {
	cost := math.NaN()
	if !t.budget.Late() {
		cost, err = w.Run(ctx, t.point, built)
	}
	if err == nil {
		t.cost <- cost
	}
	return err
}
