package scheduler

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// Form is the analysis of one launch, which reduces one set of axes. A problem
// has a form as written, and may have online and combined ones too.
type Form struct {
	Segment fusion.Segment
	Problem *fusion.Problem // the segment's
	Device  Device

	// Reduced is the axes of a row, and Kept is the rest.
	Reduced, Kept fusion.Axes
	// Inner reports whether the innermost axis is reduced.
	Inner bool

	// A sweep is one pass along the reduced axes. Each reduction is computed by
	// one sweep, and is ready for the next.
	sweeps []sweep
	// Normalizes reports whether a reduction's result is used along the reduced
	// axes again.
	Normalizes bool

	online, combined bool
	before, after    []*Form // the other launches
	footprint        footprint

	// The rest depends on the extents.
	rows, rowLength int64
	run             int64 // the innermost reduced extent
	aligned         int   // elements in the widest vector that divides the innermost extent and the strides
	// order is the configuration whose order of reduction every other must keep.
	order *Config
}

type sweep struct {
	reductions []*fusion.Node
	// These can be computed when the sweep begins. Columns are reductions over the
	// kept axes.
	outputs, columns []fusion.Output
}

// values lists all that the sweep computes.
func (sw sweep) values() (nodes []*fusion.Node) {
	for _, n := range sw.reductions {
		nodes = append(nodes, n.Args[0])
	}
	for _, out := range sw.outputs {
		nodes = append(nodes, out.Node)
	}
	for _, out := range sw.columns {
		nodes = append(nodes, out.Args[0])
	}
	return nodes
}

func analyse(segment fusion.Segment, device Device, combined bool) *Form {
	p := segment.Problem
	s := &Form{Segment: segment, Problem: p, Device: device, combined: combined, sweeps: make([]sweep, 1)}
	isColumn := func(n *fusion.Node) bool { return combined && n.Op.IsReduction() && !n.Over.Has(s.innermost()) }
	ready := make([]int, len(p.Nodes)) // the first sweep that can use each node
	for _, n := range p.Nodes {
		for _, arg := range n.Args {
			ready[n.ID] = max(ready[n.ID], ready[arg.ID])
		}
		if !n.Op.IsReduction() || isColumn(n) {
			continue
		}
		s.Reduced, s.online = n.Over, s.online || n.Op.IsOnline()
		s.sweeps[ready[n.ID]].reductions = append(s.sweeps[ready[n.ID]].reductions, n)
		if ready[n.ID]++; ready[n.ID] == len(s.sweeps) {
			s.sweeps = append(s.sweeps, sweep{})
		}
	}
	for _, out := range p.Outputs {
		if sw := &s.sweeps[ready[out.ID]]; isColumn(out.Node) {
			sw.columns = append(sw.columns, out)
		} else {
			sw.outputs = append(sw.outputs, out)
		}
	}
	s.Kept = p.Shape.Axes() &^ s.Reduced
	s.Inner = s.Reduced.Has(s.innermost())
	for _, n := range p.Nodes {
		s.Normalizes = s.Normalizes || ready[n.ID] > 0 && s.swept(n)
	}
	s.footprint = s.measureFootprint()
	return s.measureExtents()
}

func (s *Form) measureExtents() *Form {
	shape := s.Problem.Shape
	s.rows, s.rowLength, s.run = tiledCount(shape, s.Kept), tiledCount(shape, s.Reduced), tiledCount(shape, s.Reduced.Last())
	s.aligned = int(gcd(int64(s.Widest()), gcd(s.width(), s.footprint.pitch)))
	if s.order = nil; s.Problem.BatchInvariant {
		s.order = new(s.plain())
	}
	return s
}

// resized is the form at other extents of the whole problem, and with so many
// partial results to finish.
func (s *Form) resized(whole fusion.Shape, partials int) *Form {
	f, shape := *s, make(fusion.Shape, len(s.Problem.Shape))
	for axis, from := range s.Problem.From {
		if shape[axis] = whole.Count(from); from == 0 {
			shape[axis] = int64(partials)
		}
	}
	f.Problem = s.Problem.WithShape(shape)
	f.Segment.Problem = f.Problem
	return f.measureExtents()
}

// Reads is the number of sweeps that pass over the reduced axes.
func (s *Form) Reads() int {
	if s.Reduced != 0 && !slices.ContainsFunc(s.sweeps[len(s.sweeps)-1].values(), s.swept) {
		return len(s.sweeps) - 1
	}
	return len(s.sweeps)
}

// Launches is the number of launches that the whole problem takes in this form.
func (s *Form) Launches() int { return len(s.before) + 1 + len(s.after) }

func (s *Form) innermost() int { return len(s.Problem.Shape) - 1 }

// width is the innermost extent.
func (s *Form) width() int64 { return max(s.Problem.Shape[s.innermost()], 1) }

// swept reports whether a value varies along the reduced axes.
func (s *Form) swept(n *fusion.Node) bool { return n.Axes&s.Reduced != 0 }

// Full reports whether a tensor spans every axis.
func (s *Form) Full(n *fusion.Node) bool { return n.Axes == s.Problem.Shape.Axes() }

// Rows is the number of results of each reduction, and at least 1.
func (s *Form) Rows() int64 { return s.rows }

// RowLength is the number of elements in each reduction, and at least 1.
func (s *Form) RowLength() int64 { return s.rowLength }

// tiledCount counts an empty axis as one position, which predicates then exclude.
func tiledCount(shape fusion.Shape, axes fusion.Axes) int64 {
	count := int64(1)
	for axis, extent := range shape {
		if axes.Has(axis) {
			count *= max(extent, 1)
		}
	}
	return count
}
