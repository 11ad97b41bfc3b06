package fusion

import (
	"fmt"
	"math/bits"
	"slices"
)

// Segment is the part of a problem that one launch computes. It has an index
// space of its own, and the whole problem's names for its tensors and scalars.
type Segment struct {
	// Its From has the whole problem's axes, and none for the axis along which
	// partial results lie.
	*Problem
	// Counts has the scalars that stand for a product of the whole problem's extents.
	Counts map[string]Axes
}

// Whole is the whole problem's axes that some of the segment's stand for.
func (s Segment) Whole(axes Axes) (whole Axes) {
	for axis := range axes.All() {
		whole |= s.From[axis]
	}
	return whole
}

// IsTemporary reports whether a segment's tensor only passes between segments.
// Its name is then a number, which no user's can be.
func IsTemporary(name string) bool { return name[0] <= '9' }

func temporary(n *Node) Output { return Output{Name: fmt.Sprint(n.ID), Node: n} }

var themselves = []Axes{1, 2, 4, 8, 16, 32, 64, 128}

// Segments divides a problem into launches that each reduce one set of axes.
// Only the results of reductions pass between them: each computes again the
// pointwise values that it needs.
func (p *Problem) Segments() []Segment {
	var sets []Axes
	ready := make([]int, len(p.Nodes)) // the first segment that can have each node
	for _, n := range p.Nodes {
		for _, arg := range n.Args {
			ready[n.ID] = max(ready[n.ID], ready[arg.ID])
		}
		if !n.Op.IsReduction() {
			continue
		}
		if !slices.Contains(sets[ready[n.ID]:], n.Over) {
			sets = append(sets, n.Over)
		}
		ready[n.ID] += slices.Index(sets[ready[n.ID]:], n.Over)
	}
	if len(sets) <= 1 {
		whole := *p
		whole.From = themselves[:len(p.Shape)]
		return []Segment{{Problem: &whole}}
	}
	outputs := make([][]Output, len(sets))
	for _, out := range p.Outputs {
		outputs[ready[out.ID]] = append(outputs[ready[out.ID]], out)
	}
	segments := make([]Segment, len(sets))
	for i := range slices.Backward(sets) {
		segments[i] = p.extract(outputs[i], 0, func(b *Builder, n *Node) *Node {
			if !n.Op.IsReduction() || ready[n.ID] == i {
				return nil
			}
			passed := temporary(n)
			if !slices.Contains(outputs[ready[n.ID]], passed) {
				outputs[ready[n.ID]] = append(outputs[ready[n.ID]], passed)
			}
			return b.Input(passed.Name, n.Type, n.Axes, nil)
		})
	}
	return segments
}

// Combined divides a problem that reduces both rows and columns, such as a
// norm's backward, so that its inputs are read once. The first segment does all
// but finish the columns: its outputs include their reductions, of which it
// leaves partial results. The second reduces those. It returns nil if the
// problem has another form.
func (p *Problem) Combined() []Segment {
	all := p.Shape.Axes()
	var rows, columns Axes
	late := make([]bool, len(p.Nodes)) // whether a node needs a column's result
	for _, n := range p.Nodes {
		late[n.ID] = slices.ContainsFunc(n.Args, func(arg *Node) bool { return late[arg.ID] })
		switch {
		case !n.Op.IsReduction():
		case late[n.ID] || n.Args[0].Axes != all:
			return nil
		case n.Over.Has(len(p.Shape)-1) && (rows == 0 || rows == n.Over):
			rows = n.Over
		case n.Op.StateSize() == 1 && (columns == 0 || columns == n.Over):
			columns, late[n.ID] = n.Over, true
		default:
			return nil
		}
	}
	var early, finished []Output
	for _, out := range p.Outputs {
		switch {
		case !late[out.ID]:
			early = append(early, out)
		case out.Axes&columns != 0:
			return nil
		default:
			finished = append(finished, out)
		}
	}
	if rows == 0 || columns == 0 || columns != all&^rows {
		return nil
	}
	parts := columns.First()
	second := p.extract(finished, parts, func(b *Builder, n *Node) *Node {
		if !n.Op.IsReduction() {
			return nil
		}
		early = append(early, temporary(n))
		return b.Reduce(n.Op, b.Input(temporary(n).Name, n.Type, rows|parts, nil), parts)
	})
	return []Segment{p.extract(early, 0, func(*Builder, *Node) *Node { return nil }), second}
}

// extract makes the segment that computes some outputs. cut gives what stands
// for a node that is computed elsewhere, or nil. parts is the axis, if any, that
// runs along partial results instead.
func (p *Problem) extract(outputs []Output, parts Axes, cut func(*Builder, *Node) *Node) Segment {
	var b Builder
	var spanned Axes
	copies := make([]*Node, len(p.Nodes))
	var visit func(n *Node) *Node
	visit = func(n *Node) *Node {
		if copies[n.ID] != nil {
			return copies[n.ID]
		}
		if copies[n.ID] = cut(&b, n); copies[n.ID] == nil {
			args := make([]*Node, len(n.Args))
			for i, arg := range n.Args {
				args[i] = visit(arg)
			}
			copies[n.ID] = b.Like(n, args...)
		}
		spanned |= n.Axes
		return copies[n.ID]
	}
	for _, out := range outputs {
		out.Node = visit(out.Node)
		b.graph.Outputs = append(b.graph.Outputs, out)
	}
	s := Segment{Counts: map[string]Axes{}}
	b.graph.BatchInvariant = p.BatchInvariant
	graph := b.graph.rebuild(func(b *Builder, n *Node, _ []*Node) *Node {
		if n.Op != Extent || spanned.Covers(n.Over) {
			return nil
		}
		name := fmt.Sprint(uint8(n.Over))
		s.Counts[name] = n.Over
		return b.Scalar(name, I64)
	})
	shape := make(Shape, len(p.Shape))
	for axis, extent := range p.Shape {
		if shape[axis] = 1; spanned.Has(axis) {
			shape[axis] = extent
		}
	}
	s.Problem = canonical(graph, shape, p.Dynamic&spanned, spanned|parts)
	for axis := range s.From {
		s.From[axis] &^= parts
	}
	return s
}

// First is the set of the outermost of the axes.
func (a Axes) First() Axes { return a & -a }

// Last is the set of the innermost of the axes.
func (a Axes) Last() Axes { return Axes(uint(1) << bits.Len8(uint8(a)) >> 1) }
