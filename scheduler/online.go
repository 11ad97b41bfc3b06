package scheduler

import (
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// OwnNode is the ID of a node that the scheduler has added. It is in no graph,
// and its last bits do not matter.
const OwnNode = -1

// factorTile gives an online reduction its first stage. A thread's tile is in
// registers, so there two passes cost nothing, and only whole tiles pay for the
// rescaling with which states are combined.
func (s *Schedule) factorTile(op *Op) {
	if !slices.ContainsFunc(op.Reducers, fusion.Op.IsOnline) {
		return
	}
	b := tileBuilder{s, op, *op.Out[0]}
	// A sum of exponentials shares its maximum with an amax of the same operand.
	tops := map[*Tensor]*Tensor{}
	topOf := func(x *Tensor) *Tensor {
		if tops[x] == nil {
			tops[x] = b.reduce(fusion.Max, x)[0]
		}
		return tops[x]
	}
	var states []*Tensor
	for reducer, slot := range op.Slots() {
		switch x := op.In[slot]; reducer {
		case fusion.Max:
			states = append(states, topOf(x))
		case fusion.SumExp:
			top := topOf(x)
			// A tile of -inf alone must give 0, not NaN.
			lowest := x.Type.Float(fusion.Max.Identity(x.Type) - 1) // the finite neighbour of -inf
			shift := b.apply(fusion.Maximum, top, b.number(x, lowest))
			states = append(states, top, b.reduce(fusion.Sum, b.apply(fusion.Exp, b.apply(fusion.Sub, x, shift)))[0])
		case fusion.Deviation:
			states = append(states, b.deviation(x)...)
		default:
			states = append(states, b.reduce(reducer, op.In[slot:slot+reducer.StateSize()]...)...)
		}
	}
	op.readInstead(states)
	op.reschedule(func(t *Tensor) { t.Domain, t.History = slices.DeleteFunc(t.Domain, inTile), nil })
}

// inTile reports whether a dim runs along a row within one thread's tile.
func inTile(d Dim) bool { return d.Reduced && (d.Binding == Unroll || d.Binding == Vector) }

// tileBuilder adds ops before a reduction, in its loops.
type tileBuilder struct {
	*Schedule
	before *Op
	whole  Tensor // the reduction's, as it was
}

// deviation is a tile's state. Its mean has two parts: were it only rounded, the
// variance of values far from zero would lose digits that two passes keep.
func (b tileBuilder) deviation(x *Tensor) []*Tensor {
	sum := func(t *Tensor) *Tensor { return b.reduce(fusion.Sum, t)[0] }
	one := b.number(x, 1)
	count := sum(one)
	inverse := b.apply(fusion.Div, one, b.apply(fusion.Maximum, count, one))
	mean := b.apply(fusion.Mul, sum(x), inverse)
	distance := b.apply(fusion.Sub, x, mean)
	excess := sum(distance)
	remainder := b.apply(fusion.Mul, excess, inverse)
	squares := b.apply(fusion.Sub, sum(b.apply(fusion.Mul, distance, distance)), b.apply(fusion.Mul, excess, remainder))
	return []*Tensor{count, mean, remainder, b.apply(fusion.Maximum, squares, b.number(x, 0))}
}

func (b tileBuilder) tensor(name string, dtype fusion.DType, elementwise, reduces bool) *Tensor {
	t := b.newTensor(name, dtype, b.whole.Roots)
	t.Domain = nil
	for _, d := range b.whole.Domain {
		if d.Reduce = reduces && inTile(d); elementwise || !inTile(d) {
			t.Domain = append(t.Domain, d)
		}
	}
	if elementwise {
		t.History = b.whole.History
	}
	return t
}

func (b tileBuilder) reduce(reducer fusion.Op, operands ...*Tensor) (state []*Tensor) {
	for _, in := range operands {
		state = append(state, b.tensor("tile_"+reducer.String(), in.Type, true, true))
	}
	b.insert(&Op{Kind: Reduce, Reducers: []fusion.Op{reducer}, In: slices.Clone(operands)}, b.before, state...)
	return state
}

// apply makes a value for each element if an operand has one, else for each tile.
func (b tileBuilder) apply(op fusion.Op, operands ...*Tensor) *Tensor {
	elementwise := slices.ContainsFunc(operands, func(t *Tensor) bool { return slices.ContainsFunc(t.Stored(), inTile) })
	n := &fusion.Node{ID: OwnNode, Op: op, Type: operands[0].Type}
	if elementwise {
		n.Axes = b.whole.Roots
	}
	t := b.tensor(op.String(), n.Type, elementwise, false)
	b.insert(&Op{Kind: Compute, Node: n, In: operands}, b.before, t)
	return t
}

func (b tileBuilder) number(like *Tensor, v float64) *Tensor {
	t := b.newTensor("const", like.Type, 0)
	b.insert(&Op{Kind: Compute, Node: &fusion.Node{ID: OwnNode, Op: fusion.Const, Type: t.Type, Bits: math.Float64bits(v)}}, b.before, t)
	return t
}
