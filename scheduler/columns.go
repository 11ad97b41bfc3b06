package scheduler

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// A combined kernel reduces columns too. Each thread keeps a running result for
// the elements that it handles of every row, and stores those after the last
// pass, for another launch to finish.

// accumulate makes the op for a column's reduction.
func (b tensorBuilder) accumulate(n *fusion.Node, sweep int) *Tensor {
	op := &Op{Kind: Accumulate, Reducers: []fusion.Op{n.Op}, In: []*Tensor{b.tensor(n.Args[0], sweep)}, Sweep: sweep}
	b.add(op, b.newTensor("column_"+n.Op.String(), n.Type, b.Problem.Shape.Axes()))
	return op.Out[0]
}

// keepPartials has each column reduced along the rows that one thread sees, and
// takes those loops from its store.
func keepPartials(s *Schedule) {
	inTurn := func(d Dim) bool { return !d.Reduced && (d.Binding == Pass || !d.Binding.IsParallel()) }
	for _, op := range s.Ops {
		if op.Kind != Accumulate {
			continue
		}
		total := op.Out[0]
		for i, d := range total.Domain {
			total.Domain[i].Reduce = inTurn(d)
		}
		store := total.Uses[0].Out[0]
		store.Roots, store.Domain = s.Reduced, slices.DeleteFunc(store.Domain, inTurn)
		store.History = slices.DeleteFunc(store.History, func(x *Transform) bool { return !x.Whole.Reduced })
	}
}

// StoresPartial reports whether an op stores a column's partial result.
func (op *Op) StoresPartial() bool { return op.Kind == Store && op.In[0].Def.Kind == Accumulate }
