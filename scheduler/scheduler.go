// Package scheduler turns a problem and a configuration into a schedule: the
// loops that compute each tensor, the threads that run them, and the loops that
// tensors share. It owns the limits of devices, and so decides what is legal.
//
// Of this module it imports only fusion.
package scheduler

import (
	"errors"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// Scheduler holds what every schedule of one problem on one device has in
// common. It is immutable, and safe for concurrent use.
type Scheduler struct {
	Problem *fusion.Problem
	Device  Device

	// Reduced is the axes that every reduction reduces, and Kept is the rest.
	Reduced, Kept fusion.Axes
	// Inner reports whether the innermost axis is reduced.
	Inner bool

	// A sweep is one pass along the reduced axes. Each reduction is computed by
	// one sweep, and is ready for the next.
	sweeps []sweep
	// Normalizes reports whether a reduction's result is used along the reduced
	// axes again.
	Normalizes bool

	rows, rowLength int64
	footprint       footprint

	// online is the scheduler of the problem's online form, if it has one.
	online *Scheduler
}

type sweep struct {
	reductions []*fusion.Node
	outputs    []fusion.Output // those that are ready when the sweep begins
}

// New analyses a problem. It refuses one that reduces several sets of axes.
func New(p *fusion.Problem, device Device) (*Scheduler, error) {
	s, err := analyse(p, device)
	if online := p.Online(); err == nil && online != nil {
		if s.online, err = analyse(online, device); err == nil {
			s.online.online = s.online
		}
	}
	return s, err
}

// For is the scheduler of the form of the problem that a configuration takes.
// Only Check, Space, Schedule and Miniature serve both forms by themselves.
func (s *Scheduler) For(c Config) *Scheduler {
	if c.Online && s.online != nil {
		return s.online
	}
	return s
}

// Reads is the number of sweeps that pass over the reduced axes.
func (s *Scheduler) Reads() int {
	swept := func(out fusion.Output) bool { return s.swept(out.Node) }
	if s.Reduced != 0 && !slices.ContainsFunc(s.sweeps[len(s.sweeps)-1].outputs, swept) {
		return len(s.sweeps) - 1
	}
	return len(s.sweeps)
}

func analyse(p *fusion.Problem, device Device) (*Scheduler, error) {
	s := &Scheduler{Problem: p, Device: device, sweeps: make([]sweep, 1)}
	ready := make([]int, len(p.Nodes)) // the first sweep that can use each node
	for _, n := range p.Nodes {
		for _, arg := range n.Args {
			ready[n.ID] = max(ready[n.ID], ready[arg.ID])
		}
		if !n.Op.IsReduction() {
			continue
		}
		if s.Reduced != 0 && s.Reduced != n.Over {
			return nil, errors.New("the fusion reduces more than one set of axes, which is not supported yet")
		}
		s.Reduced = n.Over
		s.sweeps[ready[n.ID]].reductions = append(s.sweeps[ready[n.ID]].reductions, n)
		if ready[n.ID]++; ready[n.ID] == len(s.sweeps) {
			s.sweeps = append(s.sweeps, sweep{})
		}
	}
	for _, out := range p.Outputs {
		s.sweeps[ready[out.ID]].outputs = append(s.sweeps[ready[out.ID]].outputs, out)
	}
	s.Kept = p.Shape.Axes() &^ s.Reduced
	s.rows, s.rowLength = tiledCount(p.Shape, s.Kept), tiledCount(p.Shape, s.Reduced)
	s.Inner = s.Reduced.Has(s.innermost())
	for _, n := range p.Nodes {
		s.Normalizes = s.Normalizes || ready[n.ID] > 0 && s.swept(n)
	}
	s.footprint = s.measureFootprint()
	return s, nil
}

func (s *Scheduler) innermost() int { return len(s.Problem.Shape) - 1 }

// swept reports whether a value varies along the reduced axes.
func (s *Scheduler) swept(n *fusion.Node) bool { return n.Axes&s.Reduced != 0 }

// Rows is the number of results of each reduction, and at least 1.
func (s *Scheduler) Rows() int64 { return s.rows }

// RowLength is the number of elements in each reduction, and at least 1.
func (s *Scheduler) RowLength() int64 { return s.rowLength }

// tiledCount counts an empty axis as one position, which predicates then exclude.
func tiledCount(shape fusion.Shape, axes fusion.Axes) int64 {
	count := int64(1)
	for axis := range axes.All() {
		count *= max(shape[axis], 1)
	}
	return count
}

// CeilDiv divides a non-negative number by a positive one, rounding up.
func CeilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }
