package search

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Budget bounds a search. A zero field is no bound.
type Budget struct {
	Points   int
	Deadline time.Time
}

// Pool runs a search in two stages, so that the device never waits: builders
// prepare batches of points, and runners measure them one by one.
type Pool[Built any] struct {
	Builders, Runners int
	// Batch is the most points that a builder takes at a time.
	Batch int
	// Build prepares points, and returns one value for each.
	Build func(points []int) ([]Built, error)
	// Run returns a point's cost, which is +Inf if it failed. An error ends the search.
	Run func(ctx context.Context, point int, built Built) (float64, error)
}

// Search runs until the space or the budget is spent. It tries one point even
// if the deadline has passed.
func (p Pool[Built]) Search(ctx context.Context, strategy Strategy, budget Budget) error {
	type ready struct {
		point int
		built Built
	}
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan ready, p.Batch)
	desk := &desk{strategy: strategy, budget: budget}
	var builders sync.WaitGroup
	builders.Add(p.Builders)
	for range p.Builders {
		group.Go(func() error {
			defer builders.Done()
			for points := desk.propose(p.Batch); len(points) > 0; points = desk.propose(p.Batch) {
				built, err := p.Build(points)
				if err != nil {
					return err
				}
				for i, point := range points {
					select {
					case queue <- ready{point, built[i]}:
					case <-ctx.Done():
						return context.Cause(ctx)
					}
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		builders.Wait()
		close(queue)
		return nil
	})
	for range p.Runners {
		group.Go(func() error {
			for next := range queue {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				if !desk.admits(next.point) {
					continue
				}
				cost, err := p.Run(ctx, next.point, next.built)
				if err != nil {
					return err
				}
				desk.observe(next.point, cost)
			}
			return nil
		})
	}
	return group.Wait()
}

// desk lets the workers take turns at the strategy.
type desk struct {
	mutex    sync.Mutex
	strategy Strategy
	budget   Budget
	proposed int
	first    int // the first point proposed
}

func (d *desk) late() bool { return !d.budget.Deadline.IsZero() && time.Now().After(d.budget.Deadline) }

// propose hands out small batches at first, so that the device starts soon.
func (d *desk) propose(most int) []int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.proposed > 0 && d.late() {
		return nil
	}
	most = min(most, 1+d.proposed/4)
	if d.budget.Points > 0 {
		most = min(most, d.budget.Points-d.proposed)
	}
	points := d.strategy.Propose(most)
	if d.proposed == 0 && len(points) > 0 {
		d.first = points[0]
	}
	d.proposed += len(points)
	return points
}

func (d *desk) admits(point int) bool { return point == d.first || !d.late() }

func (d *desk) observe(point int, cost float64) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.strategy.Observe(point, cost)
}
