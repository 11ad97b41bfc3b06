package lowering

import (
	"math/bits"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// The part of indexing that writes reductions. A reducer has a state of one
// tensor or more, an identity, and a way to take in another state. Loops,
// shuffles and partial results all use just these.

func (s site) state(op *scheduler.Op, reducer fusion.Op, slot int) (elements []*kir.Expr) {
	for _, t := range op.Out[slot : slot+reducer.StateSize()] {
		elements = append(elements, s.element(t))
	}
	return elements
}

func (s site) startReduction(op *scheduler.Op) (stmts []kir.Stmt) {
	for reducer, slot := range op.Slots() {
		state := s.state(op, reducer, slot)
		stmts = append(stmts, kir.Store{To: state[0], Value: kir.Constant(state[0].Type, reducer.Identity(state[0].Type))})
		// A position too starts at 0, which is right if nothing beats the identity.
		for _, element := range state[1:] {
			stmts = append(stmts, kir.Store{To: element, Value: kir.Int(element.Type, 0)})
		}
	}
	return stmts
}

func (s site) reduce(op *scheduler.Op) (stmts []kir.Stmt) {
	if lanes := s.facts[op].shuffle; lanes != nil {
		return append(s.copy(op), s.butterfly(op, *lanes))
	}
	if !slices.ContainsFunc(op.Domain(), reduces) {
		return s.copy(op)
	}
	for reducer, slot := range op.Slots() {
		state := s.state(op, reducer, slot)
		if reducer == fusion.Sum {
			stmts = append(stmts, kir.Store{To: state[0], Value: s.add(state[0], op.In[slot])})
			continue
		}
		var other []*kir.Expr
		for i := range state {
			other = append(other, s.value(op.In[slot+i]))
		}
		inOrder := reducer.IsArg() && op.In[slot+1].Def.Kind == scheduler.Compute && !s.Config.Schedule3D && !s.backwards(op)
		stmts = append(stmts, s.combine(reducer, state, other, inOrder)...)
	}
	return stmts
}

// butterfly reduces across lanes. Combining is commutative, so every lane ends
// with the same bits.
func (s site) butterfly(op *scheduler.Op, lanes scheduler.Dim) kir.Stmt {
	round := kir.NewVar("hop", fusion.I32)
	widest := kir.Int(fusion.I32, s.threadStride(lanes.Binding)*lanes.Size/2)
	rounds := kir.For{Var: round, Extent: kir.Int(fusion.I32, int64(bits.TrailingZeros64(uint64(lanes.Size)))), Binding: scheduler.Unroll}
	for reducer, slot := range op.Slots() {
		state := s.state(op, reducer, slot)
		var other []*kir.Expr
		for _, element := range state {
			other = append(other, kir.Apply(kir.Shuffle, element, kir.Apply(kir.ShiftRight, widest, round)))
		}
		rounds.Body = append(rounds.Body, s.combine(reducer, state, other, false)...)
	}
	return rounds
}

// combine takes another state into a state. If inOrder, the other is of later elements.
func (s site) combine(reducer fusion.Op, state, other []*kir.Expr, inOrder bool) []kir.Stmt {
	c := combiner{lowerer: s.lowerer}
	var combined []*kir.Expr
	switch reducer {
	case fusion.ArgMax, fusion.ArgMin:
		if inOrder {
			combined = c.laterExtreme(reducer, state, other)
		} else {
			combined = c.firstExtreme(reducer, state, other)
		}
	case fusion.SumExp:
		combined = c.rescaledSum(state, other)
	case fusion.Deviation:
		combined = c.pooledDeviation(state, other)
	default:
		combined = append(combined, kir.Apply(kir.Op(reducer.Step()), state[0], other[0]))
	}
	for i, value := range combined {
		c.stmts = append(c.stmts, kir.Store{To: state[i], Value: value})
	}
	return c.stmts
}
