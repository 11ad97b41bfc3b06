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
	// Strides has those of strided tensors, by name. See [Problem.Layout].
	Strides map[string]Strides
	// From has, for each axis, those that it stands for in the graph that the
	// problem was made of.
	From []Axes
	// Wide asks for 64-bit indices even if the shape does not need them.
	Wide bool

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
	return NewStridedProblem(g, shape, dynamic, arguments, nil)
}

// NewStridedProblem is [NewProblem] with the strides of strided tensors, by name.
func NewStridedProblem(g *Graph, shape Shape, dynamic Axes, arguments []float64, strides map[string]Strides) (*Problem, error) {
	if err := shape.Validate(); err != nil {
		return nil, err
	}
	if err := checkEmptyReductions(g, shape); err != nil {
		return nil, err
	}
	// Without a unit axis, a strided tensor's innermost stride might not be 1, and
	// a batch of one row might be reduced in another order.
	keep := dynamic
	for axes := range g.strided {
		keep |= axes.Last()
	}
	if g.BatchInvariant {
		keep = shape.Axes()
	}
	p := canonical(g, shape, dynamic, keep)
	if p.Arguments = arguments; p.Shape[0] > 0 {
		p.Dynamic |= Axis(0)
	}
	if len(strides) > 0 {
		p.Strides = map[string]Strides{}
	}
	for name, written := range strides {
		var renamed Strides
		for axis, axes := range p.From {
			for old := range axes.All() {
				renamed[axis] = written[old]
			}
		}
		p.Strides[name] = renamed
	}
	return p, nil
}

// canonical drops the unit axes that are not to be kept, and merges neighbours.
func canonical(g *Graph, shape Shape, dynamic, keep Axes) *Problem {
	p := new(Problem)
	var becomes [MaxRank]Axes
	previous := -1
	for axis, extent := range shape {
		if extent == 1 && !keep.Has(axis) {
			continue
		}
		if previous < 0 || !g.treatsAlike(previous, axis) {
			p.Shape, p.From = append(p.Shape, 1), append(p.From, 0)
		}
		last := len(p.Shape) - 1
		p.Shape[last] *= extent
		p.From[last] |= Axis(axis)
		becomes[axis], previous = Axis(last), axis
	}
	if len(p.Shape) == 0 {
		p.Shape, p.From = Shape{1}, []Axes{0}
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
	for axis := range rename(dynamic).All() {
		if p.Shape[axis] > 0 {
			p.Dynamic |= Axis(axis)
		}
	}
	return p
}

// strided yields the axes of each strided tensor.
func (g *Graph) strided(yield func(Axes) bool) {
	for _, in := range g.Inputs {
		if in.Pitch > 0 && !yield(in.Axes) {
			return
		}
	}
	for _, out := range g.Outputs {
		if out.Pitch > 0 && !yield(out.Axes) {
			return
		}
	}
}

func (g *Graph) treatsAlike(a, b int) bool {
	for axes := range g.strided {
		if axes.Has(a) {
			return false
		}
	}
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

// WithShape is the same canonical graph at other extents, and so without strides.
func (p *Problem) WithShape(shape Shape) *Problem {
	resized := *p
	resized.Shape, resized.Strides = shape, nil
	return &resized
}

// Bytes is the size of the elements of n's tensor.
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
