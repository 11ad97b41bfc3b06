package search

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var ranked = []int{7, 3, 9, 0, 1, 2, 4, 5, 6, 8}

func TestStrategies(t *testing.T) {
	order := func(kind Kind, seed uint64) []int {
		s := kind.New(Space{Size: len(ranked), Ranked: ranked}, Options{Seed: seed})
		s.Observe(9, 1)
		return append(s.Propose(4), s.Propose(100)...)
	}
	if got := order(Exhaustive, 0); !slices.Equal(got, []int{7, 3, 0, 1, 2, 4, 5, 6, 8}) {
		t.Errorf("exhaustive takes %v", got)
	}
	got := order(Random, 1)
	if got[0] != 7 || !slices.Equal(slices.Sorted(slices.Values(got)), []int{0, 1, 2, 3, 4, 5, 6, 7, 8}) {
		t.Errorf("random takes %v", got)
	}
	if !slices.Equal(got, order(Random, 1)) || slices.Equal(got, order(Random, 2)) {
		t.Error("the seed does not decide the order")
	}
}

// slowPool takes a second to build each point and a second to run it, on the
// test's fake clock.
func slowPool(run func(point int) error) Pool[int] {
	return Pool[int]{
		Builders: 2, Runners: 1, Batch: 4, Ahead: 16,
		Build: func(points []int) ([]int, error) {
			time.Sleep(time.Duration(len(points)) * time.Second)
			return points, nil
		},
		Run: func(_ context.Context, point, built int) (float64, error) {
			if time.Sleep(time.Second); built != point {
				return 0, errors.New("a point came with another's build")
			}
			return 1, run(point)
		},
	}
}

func hundred() Strategy { return Exhaustive.New(Space{Size: 100}, Options{}) }

func TestBuildingRunsAheadOfTheDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen sync.Map
		count, start := 0, time.Now()
		err := slowPool(func(point int) error {
			if _, twice := seen.LoadOrStore(point, true); !twice {
				count++
			}
			return nil
		}).Search(t.Context(), hundred(), Budget{Points: 60})
		if idle := time.Since(start) - 60*time.Second; err != nil || count != 60 || idle != time.Second {
			t.Errorf("%d points, with the device idle for %s (%v)", count, idle, err)
		}
	})
}

func TestADeadlineOrAnErrorEndsTheSearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		count := 0
		pool := slowPool(func(int) error { count++; return nil })
		if err := pool.Search(t.Context(), hundred(), Budget{Deadline: time.Now().Add(10500 * time.Millisecond)}); err != nil || count != 10 {
			t.Errorf("%d points before the deadline (%v)", count, err)
		}
		broken := errors.New("broken")
		if err := slowPool(func(int) error { return broken }).Search(t.Context(), hundred(), Budget{}); !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
	})
}
