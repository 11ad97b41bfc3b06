package fusion

import (
	"fmt"
	"slices"
)

// Problem is a fusion at one shape, in canonical form: unit axes are dropped,
// and neighbouring axes that every value treats alike are merged. Neither
// changes the layout of any tensor in memory.
type Problem struct {
	*Graph
	Shape Shape
	// Dynamic is the axes whose extents a kernel takes at run time.
	Dynamic Axes
	// Arguments has the value of each of the graph's Scalars.
	Arguments []float64

	hash Hash
}

// Key identifies a problem. Run-time arguments are no part of it.
type Key struct {
	Fusion Hash
	Shape  [MaxRank]int64
	Rank   int
}

// KeyOf is the key of the graph with a hash, at a canonical shape.
func KeyOf(graph Hash, shape Shape) Key {
	key := Key{Fusion: graph, Rank: len(shape)}
	copy(key.Shape[:], shape)
	return key
}

// NewProblem makes the canonical problem for a graph at a shape. The extents of
// the outermost axis and of those in dynamic become run-time arguments.
func NewProblem(g *Graph, shape Shape, dynamic Axes, arguments []float64) (*Problem, error) {
	if err := shape.Validate(); err != nil {
		return nil, err
	}
	if err := checkEmptyReductions(g, shape); err != nil {
		return nil, err
	}
	p := &Problem{Arguments: arguments}
	var becomes [MaxRank]Axes
	previous := -1
	for axis, extent := range shape {
		if extent == 1 && !dynamic.Has(axis) {
			continue
		}
		if previous < 0 || !g.treatsAlike(previous, axis) {
			p.Shape = append(p.Shape, 1)
		}
		p.Shape[len(p.Shape)-1] *= extent
		becomes[axis], previous = Axis(len(p.Shape)-1), axis
	}
	if len(p.Shape) == 0 {
		p.Shape = Shape{1}
	}
	rename := func(axes Axes) (renamed Axes) {
		for axis := range axes.All() {
			renamed |= becomes[axis]
		}
		return renamed
	}
	p.Graph = g.mapAxes(rename).mapAxes(unchanged)
	p.hash = HashOf(p.String())
	// Kernels divide by run-time extents, so an empty axis is always a constant.
	for axis := range (rename(dynamic) | Axis(0)).All() {
		if p.Shape[axis] > 0 {
			p.Dynamic |= Axis(axis)
		}
	}
	return p, nil
}

func (g *Graph) treatsAlike(a, b int) bool {
	return !slices.ContainsFunc(g.Nodes, func(n *Node) bool {
		return n.Axes.Has(a) != n.Axes.Has(b) || n.Over.Has(a) != n.Over.Has(b)
	})
}

// checkEmptyReductions refuses to pick an element out of none, unless there is
// no output for it to show in.
func checkEmptyReductions(g *Graph, shape Shape) error {
	if !slices.ContainsFunc(g.Outputs, func(out Output) bool { return shape.Count(out.Axes) > 0 }) {
		return nil
	}
	for _, n := range g.Nodes {
		if n.Op.IsReduction() && n.Op != Sum && n.Op != Prod && shape.Count(n.Over) == 0 {
			return fmt.Errorf("%s over an empty axis has no value", n.Op)
		}
	}
	return nil
}

// Key identifies the problem. It does not allocate.
func (p *Problem) Key() Key { return KeyOf(p.hash, p.Shape) }

// WithShape is the same canonical graph at other extents.
func (p *Problem) WithShape(shape Shape) *Problem {
	resized := *p
	resized.Shape = shape
	return &resized
}

// Bytes is the size of n's tensor in memory.
func (p *Problem) Bytes(n *Node) int64 {
	return p.Shape.Count(n.Axes) * int64(n.Type.Size())
}

// Traffic is the least number of bytes that a kernel can move: each input that
// is used read once, and each output written once.
func (p *Problem) Traffic() int64 {
	var total int64
	uses := p.UseCounts()
	for _, in := range p.Inputs {
		if uses[in.ID] > 0 {
			total += p.Bytes(in)
		}
	}
	for _, out := range p.Outputs {
		total += p.Bytes(out.Node)
	}
	return total
}
