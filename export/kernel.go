package export

import (
	"fmt"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// Scheduler rebuilds a canonical problem from the database alone, so it does
// not matter what has become of the user's file.
func (s *Selection) Scheduler(graph fusion.Hash, shape fusion.Shape, dynamic fusion.Axes) (*scheduler.Scheduler, error) {
	g, err := s.Store.Graph(graph)
	if err != nil {
		return nil, err
	}
	p, err := fusion.NewProblem(g, shape, dynamic|fusion.Axis(0), make([]float64, len(g.Scalars)))
	if err != nil {
		return nil, err
	}
	if p.Key() != fusion.KeyOf(graph, shape) {
		return nil, fmt.Errorf("the stored fusion %s is not canonical at %s", graph, shape)
	}
	return scheduler.New(p, s.Device)
}

// Winner is an entry's best configuration, lowered again.
type Winner struct {
	*measure.Candidate
	// Stale reports whether today's compiler makes another kernel of it than the
	// one that was checked and timed.
	Stale bool
}

// Winner lowers the winner of an entry that has one.
func (s *Selection) Winner(e *db.Entry) (Winner, error) {
	trial, err := s.Store.Trial(e, e.Winner.Trial)
	if err != nil {
		return Winner{}, err
	}
	problem, err := s.Scheduler(e.Fusion, e.Shape, e.Dynamic)
	if err != nil {
		return Winner{}, err
	}
	c, err := measure.NewCandidate(problem, trial.Config)
	if err != nil {
		return Winner{}, &Refusal{fmt.Sprintf("the winner of %s is no longer legal (%v): tune it again", e.Label, err)}
	}
	return Winner{c, db.KernelHash(c.Source.Hash[:]) != trial.Kernel}, nil
}
