// Package scheduler turns a problem and a configuration into a schedule: the
// loops that compute each tensor, the threads that run them, and the loops that
// tensors share. It owns the limits of devices, and so decides what is legal.
//
// Of this module it imports only fusion.
package scheduler

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// Scheduler holds what every schedule of one problem on one device has in
// common. It is immutable, and safe for concurrent use.
type Scheduler struct {
	// Form is the problem as written.
	*Form
	// Problem is the whole problem, and Reduced those of its axes that the tuned
	// launch reduces.
	Problem *fusion.Problem
	Reduced fusion.Axes
	// Traffic is the problem's.
	Traffic int64

	forms []*Form
}

// New analyses a problem.
func New(p *fusion.Problem, device Device) (*Scheduler, error) {
	if device.SMs < 1 || device.Arch < MinArch {
		return nil, fmt.Errorf("kernels are written for compute capability 8.0 or later, which %q does not have", device.Name)
	}
	s := &Scheduler{Problem: p, Traffic: p.Traffic()}
	segments := p.Segments()
	s.addForms(segments, heaviest(segments), device, false)
	if len(segments) > 1 && !p.BatchInvariant {
		if combined := p.Combined(); combined != nil {
			s.addForms(combined, 0, device, true)
		}
	}
	s.Form = s.forms[0]
	s.Reduced = s.Segment.Whole(s.Form.Reduced)
	return s, nil
}

// heaviest finds the segment that a configuration is for. It does not look at
// extents, so a configuration means the same at every shape.
func heaviest(segments []fusion.Segment) (index int) {
	var most [2]int
	for i, segment := range segments {
		all := segment.Shape.Axes()
		weight := [2]int{segment.Whole(all).Len()}
		for _, n := range segment.Inputs {
			if n.Axes == all {
				weight[1] += n.Type.Size()
			}
		}
		for _, out := range segment.Outputs {
			if out.Axes == all {
				weight[1] += out.Type.Size()
			}
		}
		if slices.Compare(weight[:], most[:]) > 0 {
			index, most = i, weight
		}
	}
	return index
}

// addForms adds a way to divide the problem, and its online twin if it has one.
func (s *Scheduler) addForms(segments []fusion.Segment, tuned int, device Device, combined bool) {
	launches := make([]*Form, len(segments))
	for i, segment := range segments {
		launches[i] = analyse(segment, device, combined && i == tuned)
	}
	forms, segment := []*Form{launches[tuned]}, segments[tuned]
	if segment.Problem = segment.Online(); segment.Problem != nil {
		forms = append(forms, analyse(segment, device, combined))
	}
	for _, f := range forms {
		f.before, f.after = launches[:tuned], launches[tuned+1:]
	}
	s.forms = append(s.forms, forms...)
}

// WithShape is the scheduler of the same canonical graph at other extents. It is
// much quicker than New.
func (s *Scheduler) WithShape(shape fusion.Shape) *Scheduler {
	resized := &Scheduler{Problem: s.Problem.WithShape(shape), Reduced: s.Reduced, forms: make([]*Form, len(s.forms))}
	for i, f := range s.forms {
		resized.forms[i] = f.resized(shape, 1)
	}
	resized.Form, resized.Traffic = resized.forms[0], resized.Problem.Traffic()
	return resized
}

// For is the form of the problem that a configuration takes.
func (s *Scheduler) For(c Config) *Form {
	nearest := s.Form
	for _, f := range s.forms {
		if f.combined == c.Combined && (f.online == c.Online || !f.online) {
			nearest = f
		}
	}
	return nearest
}

// Plan is a scheduled problem.
type Plan struct {
	Problem *fusion.Problem
	// Launches run in order. The configuration is that of one; the rest are plain.
	Launches []*Schedule
	Guard    Guard
}

// Schedule applies a configuration. If trace is not nil, it is shown each
// launch's schedule after each stage.
func (s *Scheduler) Schedule(c Config, trace func(stage string, state fmt.Stringer)) (*Plan, error) {
	if err := s.Check(c); err != nil {
		return nil, err
	}
	tuned := s.For(c)
	plan := &Plan{Problem: s.Problem}
	for _, f := range slices.Concat(tuned.before, []*Form{tuned}, tuned.after) {
		config := c
		if f != tuned {
			if f = f.resized(s.Problem.Shape, 1); c.Combined {
				f = f.resized(s.Problem.Shape, c.Partials())
			}
			config = f.plain()
		}
		if err := f.check(config); err != nil {
			return nil, err
		}
		plan.Launches = append(plan.Launches, f.schedule(config, trace))
	}
	plan.Guard = guard(s.Problem, plan.Launches)
	return plan, nil
}

// CeilDiv divides a non-negative number by a positive one, rounding up.
func CeilDiv[T int | int64](a, b T) T { return (a + b - 1) / b }

func roundUp(a, step int64) int64 { return CeilDiv(a, step) * step }

// lowBit is the greatest power of two that divides n.
func lowBit(n int) int { return n & -n }

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
