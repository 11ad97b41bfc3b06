package fusion

import (
	"cmp"
	"math"
	"unsafe"
)

// Evaluate computes a problem's outputs on the host. Every float is held as a
// float64 and is rounded only by a cast or at an output.
func Evaluate(p *Problem, inputs []Data) []Data {
	e := evaluator{shape: p.Shape, values: make([]array, len(p.Nodes)), spare: map[int][]array{}}
	for i, n := range p.Inputs {
		values := e.allocate(n.Axes)
		for j := range values {
			values[j] = held(n.Type).Convert(n.Type, inputs[i].At(j))
		}
		e.values[n.ID] = values
	}
	for i, n := range p.Scalars {
		e.values[n.ID] = array{math.Float64bits(p.Arguments[i])}
	}
	uses := p.UseCounts()
	for _, n := range p.Nodes {
		if n.Op != Input && n.Op != Scalar {
			e.values[n.ID] = e.compute(n)
		}
		for _, arg := range n.Args {
			if uses[arg.ID]--; uses[arg.ID] == 0 {
				e.release(e.values[arg.ID])
			}
		}
	}
	outputs := make([]Data, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = NewData(out.Type, p.Shape.Count(out.Axes))
		for j, v := range e.values[out.ID] {
			outputs[i].Set(j, out.Type.Convert(held(out.Type), v))
		}
	}
	return outputs
}

// held is the type in which the evaluator holds values of type t.
func held(t DType) DType {
	if t.IsFloat() {
		return F64
	}
	return I64
}

// array holds a node's values, each the bits of a float64 or of an int64.
type array []uint64

type number interface{ float64 | int64 }

func (a array) as[T number]() []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a))), len(a))
}

type evaluator struct {
	shape  Shape
	values []array
	spare  map[int][]array // dead arrays, by length
}

func (e *evaluator) allocate(axes Axes) array {
	n := int(e.shape.Count(axes))
	if spare := e.spare[n]; len(spare) > 0 {
		e.spare[n] = spare[:len(spare)-1]
		return spare[len(spare)-1]
	}
	return make(array, n)
}

func (e *evaluator) release(a array) { e.spare[len(a)] = append(e.spare[len(a)], a) }

// walk visits a tensor over axes in row-major order, one run along its
// innermost axis at a time. For each run it gives the offset in that tensor, and
// the offset and step in one that spans part.
func (e *evaluator) walk(axes, part Axes, visit func(at, length, partAt, partStep int)) {
	var extents, strides []int
	for axis := range axes.All() {
		extents = append(extents, int(e.shape[axis]))
		strides = append(strides, int(e.shape.Stride(part, axis)))
	}
	if len(extents) == 0 {
		visit(0, 1, 0, 0)
		return
	}
	last := len(extents) - 1
	for at, count := 0, int(e.shape.Count(axes)); at < count; at += extents[last] {
		partAt, rest := 0, at/extents[last]
		for i := last - 1; i >= 0; i-- {
			partAt += rest % extents[i] * strides[i]
			rest /= extents[i]
		}
		visit(at, extents[last], partAt, strides[last])
	}
}

func (e *evaluator) compute(n *Node) array {
	out := e.allocate(n.Axes)
	switch {
	case n.Op == Const:
		out[0] = n.Bits
	case n.Op == Extent:
		out[0] = uint64(e.shape.Count(n.Over))
	case n.Op == Iota:
		for i := range out {
			out[i] = uint64(i)
		}
	case n.Op.IsReduction() && n.Args[0].Type.IsFloat():
		e.reduce(n, out, n.Op.Step().OnFloats())
	case n.Op.IsReduction():
		e.reduce(n, out, n.Op.Step().OnInts())
	default:
		args := make([]array, len(n.Args))
		for i, arg := range n.Args {
			if args[i] = e.values[arg.ID]; arg.Axes != n.Axes {
				args[i] = e.broadcast(arg, n.Axes)
				defer e.release(args[i])
			}
		}
		pointwise(n, out, args)
	}
	return out
}

func (e *evaluator) broadcast(n *Node, axes Axes) array {
	from, to := e.values[n.ID], e.allocate(axes)
	e.walk(axes, n.Axes, func(at, length, fromAt, step int) {
		for i := range to[at : at+length] {
			to[at+i] = from[fromAt+i*step]
		}
	})
	return to
}

func (e *evaluator) reduce[T number](n *Node, out array, step func(a, b T) T) {
	x := n.Args[0]
	for i := range out {
		out[i] = n.Op.Identity(held(x.Type))
	}
	values, totals := e.values[x.ID].as[T](), out.as[T]()
	each := func(visit func(into int, v T)) {
		e.walk(x.Axes, n.Axes, func(at, length, into, stride int) {
			for i, v := range values[at : at+length] {
				visit(into+i*stride, v)
			}
		})
	}
	each(func(into int, v T) { totals[into] = step(totals[into], v) })
	if !n.Op.IsArg() {
		return
	}
	// The position of the first element that equals the extreme. For
	// cmp.Compare, NaN equals NaN.
	positions, found := make(array, len(out)), make([]bool, len(out))
	each(func(into int, v T) {
		if found[into] = found[into] || cmp.Compare(v, totals[into]) == 0; !found[into] {
			positions[into]++
		}
	})
	copy(out, positions)
}
