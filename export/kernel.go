package export

import (
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// Kernel is a stored configuration, lowered again.
type Kernel struct {
	Problem *fusion.Problem
	*measure.Candidate
	// Stale reports whether today's compiler makes another kernel of it than the
	// one that was checked and timed.
	Stale bool
}

// Scheduler analyses an entry's problem. It reads only the database, so it does
// not matter what has become of the user's file.
func (s *Selection) Scheduler(e *db.Entry) (*scheduler.Scheduler, error) {
	p, err := s.Store.Problem(e)
	if err != nil {
		return nil, err
	}
	return scheduler.New(p, s.Device)
}

// Lower lowers a configuration of an entry's problem.
func (s *Selection) Lower(e *db.Entry, config scheduler.Config) (Kernel, error) {
	analysed, err := s.Scheduler(e)
	if err != nil {
		return Kernel{}, err
	}
	c, err := measure.NewCandidate(analysed, config)
	if err != nil {
		return Kernel{}, Refuse("the winner of %s is no longer legal (%v): tune it again", e.Label, err)
	}
	return Kernel{Problem: analysed.Problem, Candidate: c}, nil
}

// Winner lowers the winner of an entry that has one.
func (s *Selection) Winner(e *db.Entry) (Kernel, error) {
	trial, err := s.Store.Trial(e, e.Winner.Trial)
	if err != nil {
		return Kernel{}, err
	}
	k, err := s.Lower(e, trial.Config)
	k.Stale = err == nil && db.KernelHash(k.Source.Hash[:]) != trial.Kernel
	return k, err
}
