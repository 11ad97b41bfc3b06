package fusion

import (
	"fmt"
	"math"
	"slices"
)

// Builder makes a graph. Equal expressions give the same node. It converts no
// operand: types that do not agree are the caller's bug, and panic. The zero
// value is ready for use.
type Builder struct {
	graph Graph
	known map[nodeKey]*Node
}

type nodeKey struct {
	op         Op
	dtype      DType
	axes, over Axes
	args       [3]*Node
	name       string
	bits       uint64
}

func (b *Builder) intern(n Node) *Node {
	key := nodeKey{op: n.Op, dtype: n.Type, axes: n.Axes, over: n.Over, name: n.Name, bits: n.Bits}
	copy(key.args[:], n.Args)
	if known, ok := b.known[key]; ok {
		return known
	}
	if b.known == nil {
		b.known = map[nodeKey]*Node{}
	}
	n.ID = len(b.graph.Nodes)
	b.graph.Nodes = append(b.graph.Nodes, &n)
	b.known[key] = &n
	return &n
}

// Len is the number of nodes made so far.
func (b *Builder) Len() int { return len(b.graph.Nodes) }

// Input declares a tensor that the fusion reads. values may be nil.
func (b *Builder) Input(name string, t DType, axes Axes, values *Range) *Node {
	return b.StridedInput(name, t, axes, values, 0)
}

// StridedInput declares an input whose strides have a pitch. If that is 0, or
// the input has but one axis, it is contiguous.
func (b *Builder) StridedInput(name string, t DType, axes Axes, values *Range, pitch int) *Node {
	if axes.Len() < 2 {
		pitch = 0
	}
	n := b.intern(Node{Op: Input, Type: t, Axes: axes, Name: name, Values: values, Pitch: pitch})
	b.graph.Inputs = append(b.graph.Inputs, n)
	return n
}

// Scalar declares a float that is passed at run time.
func (b *Builder) Scalar(name string, t DType) *Node {
	n := b.intern(Node{Op: Scalar, Type: t, Name: name})
	if !slices.Contains(b.graph.Scalars, n) {
		b.graph.Scalars = append(b.graph.Scalars, n)
	}
	return n
}

// Output declares a tensor that the fusion writes.
func (b *Builder) Output(name string, value *Node) { b.StridedOutput(name, value, 0) }

// StridedOutput declares an output whose strides have a pitch.
func (b *Builder) StridedOutput(name string, value *Node, pitch int) {
	b.graph.Outputs = append(b.graph.Outputs, Output{name, value, pitch})
}

// Float is a constant of a floating-point type.
func (b *Builder) Float(t DType, v float64) *Node {
	return b.intern(Node{Op: Const, Type: t, Bits: math.Float64bits(v)})
}

// Int is an I64 constant.
func (b *Builder) Int(v int64) *Node {
	return b.intern(Node{Op: Const, Type: I64, Bits: uint64(v)})
}

// Iota is the row-major position within the given axes.
func (b *Builder) Iota(over Axes) *Node {
	if over == 0 {
		return b.Int(0)
	}
	return b.intern(Node{Op: Iota, Type: I64, Axes: over, Over: over})
}

// Extent is the product of the extents of the given axes.
func (b *Builder) Extent(over Axes) *Node {
	if over == 0 {
		return b.Int(1)
	}
	return b.intern(Node{Op: Extent, Type: I64, Over: over})
}

// Cast converts x to t.
func (b *Builder) Cast(x *Node, t DType) *Node {
	if x.Type == t {
		return x
	}
	return b.intern(Node{Op: Cast, Type: t, Axes: x.Axes, Args: []*Node{x}})
}

// Broadcast repeats x along those of the axes that it does not span.
func (b *Builder) Broadcast(x *Node, axes Axes) *Node {
	if x.Axes.Covers(axes) {
		return x
	}
	return b.intern(Node{Op: Broadcast, Type: x.Type, Axes: x.Axes | axes, Args: []*Node{x}})
}

// Apply is any pointwise operation other than a cast or a broadcast.
func (b *Builder) Apply(op Op, args ...*Node) *Node {
	n := Node{Op: op, Type: args[len(args)-1].Type, Args: args}
	for i, arg := range args {
		want := n.Type.Compute()
		if op == Where && i == 0 {
			want = Bool
		}
		if arg.Type != want {
			panic(fmt.Sprintf("fusion: operand %d of %s is %s, not %s", i, op, arg.Type, want))
		}
		n.Axes |= arg.Axes
	}
	if op.IsComparison() {
		n.Type = Bool
	}
	return b.intern(n)
}

// Reduce reduces x over some of the axes that it spans.
func (b *Builder) Reduce(op Op, x *Node, over Axes) *Node {
	if !x.Axes.Covers(over) || x.Type != x.Type.Compute() || x.Type == Bool {
		panic(fmt.Sprintf("fusion: %s over %s of %s[%s]", op, over, x.Type, x.Axes))
	}
	n := Node{Op: op, Type: x.Type, Axes: x.Axes &^ over, Over: over, Args: []*Node{x}}
	switch {
	case op.IsArg() && over == 0:
		return b.Broadcast(b.Int(0), x.Axes)
	case op.IsArg():
		n.Type = I64
	case over == 0:
		return x
	}
	return b.intern(n)
}

// Graph returns what was built, less the nodes that no output needs.
func (b *Builder) Graph() *Graph { return b.graph.mapAxes(unchanged) }

func unchanged(axes Axes) Axes { return axes }

// mapAxes rebuilds the graph over another index space.
func (g *Graph) mapAxes(rename func(Axes) Axes) *Graph {
	return g.rebuild(func(b *Builder, n *Node, args []*Node) *Node {
		renamed := *n
		renamed.Axes, renamed.Over = rename(n.Axes), rename(n.Over)
		return b.Like(&renamed, args...)
	})
}

// rebuild copies the graph. replace is given each node with its new operands,
// and returns what takes its place, or nil to keep it. Nodes are numbered in
// the order in which the outputs need them, so the result does not depend on
// the order of a program's statements.
func (g *Graph) rebuild(replace func(b *Builder, n *Node, args []*Node) *Node) *Graph {
	b := Builder{graph: Graph{BatchInvariant: g.BatchInvariant}}
	copies := make([]*Node, len(g.Nodes))
	var visit func(n *Node) *Node
	visit = func(n *Node) *Node {
		if copies[n.ID] == nil {
			args := make([]*Node, len(n.Args))
			for i, arg := range n.Args {
				args[i] = visit(arg)
			}
			if copies[n.ID] = replace(&b, n, args); copies[n.ID] == nil {
				copies[n.ID] = b.Like(n, args...)
			}
		}
		return copies[n.ID]
	}
	for _, n := range slices.Concat(g.Inputs, g.Scalars) {
		visit(n)
	}
	for _, out := range g.Outputs {
		b.StridedOutput(out.Name, visit(out.Node), out.Pitch)
	}
	return &b.graph
}

// Like does what n does, to other operands.
func (b *Builder) Like(n *Node, args ...*Node) *Node {
	switch {
	case n.Op == Input:
		return b.StridedInput(n.Name, n.Type, n.Axes, n.Values, n.Pitch)
	case n.Op == Scalar:
		return b.Scalar(n.Name, n.Type)
	case n.Op == Const:
		return b.intern(*n)
	case n.Op == Iota:
		return b.Iota(n.Over)
	case n.Op == Extent:
		return b.Extent(n.Over)
	case n.Op == Cast:
		return b.Cast(args[0], n.Type)
	case n.Op == Broadcast:
		return b.Broadcast(args[0], n.Axes)
	case n.Op.IsReduction():
		return b.Reduce(n.Op, args[0], n.Over)
	}
	return b.Apply(n.Op, args...)
}
