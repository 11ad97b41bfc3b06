package lowering

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// The part of indexing that writes reductions. A reducer has a state of one
// tensor or more, an identity, and a way to take in another state. Loops,
// shuffles and partial results all use just these.

// slots yields each of an op's reducers with the index of its state's first tensor.
func slots(op *scheduler.Op) iter.Seq2[fusion.Op, int] {
	return func(yield func(fusion.Op, int) bool) {
		slot := 0
		for _, reducer := range op.Reducers {
			if !yield(reducer, slot) {
				return
			}
			slot += stateSize(reducer)
		}
	}
}

func stateSize(reducer fusion.Op) int {
	if reducer.IsArg() {
		return 2
	}
	return 1
}

func (s site) state(op *scheduler.Op, reducer fusion.Op, slot int) (elements []*kir.Expr) {
	for _, t := range op.Out[slot : slot+stateSize(reducer)] {
		elements = append(elements, s.element(t))
	}
	return elements
}

func (s site) startReduction(op *scheduler.Op) (stmts []kir.Stmt) {
	for reducer, slot := range slots(op) {
		state := s.state(op, reducer, slot)
		stmts = append(stmts, kir.Store{To: state[0], Value: kir.Constant(state[0].Type, reducer.Identity(state[0].Type))})
		if reducer.IsArg() {
			stmts = append(stmts, kir.Store{To: state[1], Value: kir.Int(fusion.I64, math.MaxInt64)})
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
	for reducer, slot := range slots(op) {
		state := s.state(op, reducer, slot)
		if reducer == fusion.Sum {
			stmts = append(stmts, kir.Store{To: state[0], Value: s.add(state[0], op.In[slot])})
			continue
		}
		var other []*kir.Expr
		for i := range state {
			other = append(other, s.value(op.In[slot+i]))
		}
		stmts = append(stmts, s.combine(reducer, state, other)...)
	}
	return stmts
}

// butterfly reduces across lanes. Combining is commutative, so every lane ends
// with the same bits.
func (s site) butterfly(op *scheduler.Op, lanes scheduler.Dim) kir.Stmt {
	round := kir.NewVar("hop", fusion.I32)
	widest := kir.Int(fusion.I32, s.threadStride(lanes.Binding)*lanes.Size/2)
	rounds := kir.For{Var: round, Extent: kir.Int(fusion.I32, int64(bits.TrailingZeros64(uint64(lanes.Size)))), Binding: scheduler.Unroll}
	for reducer, slot := range slots(op) {
		state := s.state(op, reducer, slot)
		var other []*kir.Expr
		for _, element := range state {
			other = append(other, kir.Apply(kir.Shuffle, element, kir.Apply(kir.ShiftRight, widest, round)))
		}
		rounds.Body = append(rounds.Body, s.combine(reducer, state, other)...)
	}
	return rounds
}

// combine takes another state into a state.
func (s site) combine(reducer fusion.Op, state, other []*kir.Expr) (stmts []kir.Stmt) {
	if !reducer.IsArg() {
		return []kir.Stmt{kir.Store{To: state[0], Value: kir.Apply(kir.Op(reducer.Step()), state[0], other[0])}}
	}
	let := func(name string, value *kir.Expr) *kir.Expr {
		variable := kir.NewVar(s.name(name), value.Type)
		stmts = append(stmts, kir.Let{Var: variable, Value: value})
		return variable
	}
	rival, place := let("rival", other[0]), let("place", other[1])
	// NaN beats every number, and of equals the first wins.
	better, tied := kir.Apply(kir.Lt, state[0], rival), kir.Apply(kir.Eq, rival, state[0])
	if reducer == fusion.ArgMin {
		better = kir.Apply(kir.Lt, rival, state[0])
	}
	earlier := kir.Apply(kir.Lt, place, state[1])
	wins := kir.Apply(kir.Or, better, kir.Apply(kir.And, tied, earlier))
	if rival.Type.IsFloat() {
		nanWins := kir.Apply(kir.Or, kir.Apply(kir.Eq, state[0], state[0]), earlier)
		wins = kir.Apply(kir.Where, kir.Apply(kir.Ne, rival, rival), nanWins, wins)
	}
	wins = let("wins", wins)
	return append(stmts,
		kir.Store{To: state[0], Value: kir.Apply(kir.Where, wins, rival, state[0])},
		kir.Store{To: state[1], Value: kir.Apply(kir.Where, wins, place, state[1])})
}
