package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// index writes each op as statements on the elements at its loops' position.
func index(l *lowerer) {
	l.expandTasks(func(t task) []kir.Stmt {
		op := t.op
		at := site{l, l.positions(op)}
		var stmts []kir.Stmt
		switch {
		case t.start:
			stmts = at.startReduction(op)
		case l.facts[op].folded:
		case op.Reducers != nil:
			stmts = at.reduce(op)
		case op.Kind == scheduler.Publish:
			stmts = at.copy(op)
		case op.Kind == scheduler.Compute:
			stmts = append(stmts, kir.Store{To: at.element(op.Out[0]), Value: at.compute(op)})
		case op.Kind == scheduler.Stage:
			stmts = append(stmts, at.copyIn(op))
		case op.Kind == scheduler.Load && op.In != nil:
			stmts = at.copy(op)
		case op.Kind == scheduler.Load:
			from := at.tensor(l.inputs[op.Node.Name], op.Node.Axes)
			stmts = append(stmts, kir.Store{To: at.element(op.Out[0]), Value: from, Streaming: l.Config.StreamLoads && l.readsLast(op)})
		case op.StoresPartial():
			stmts = append(stmts, kir.Store{To: at.partial(op), Value: at.value(op.In[0])})
		case op.Kind == scheduler.Store:
			to := at.tensor(l.outputs[op.Output.Name], op.Output.Axes)
			stmts = append(stmts, kir.Store{To: to, Value: at.value(op.In[0]).As(to.Type), Streaming: l.Config.StreamStores && l.Full(op.Output.Node)})
		}
		return stmts
	})
}

// readsLast reports whether a load is the last of a full-size input.
func (l *lowerer) readsLast(load *scheduler.Op) bool {
	return l.Full(load.Node) && !slices.ContainsFunc(l.Ops, func(op *scheduler.Op) bool { return op.Node == load.Node && op.Sweep > load.Sweep })
}

// backwards reports whether an op takes a row's tiles from the last to the first.
// Every other sweep does, to begin with what is still in the cache.
func (l *lowerer) backwards(op *scheduler.Op) bool { return op.Sweep%2 == 1 && !l.Config.OneStep() }

// positions gives the position along every axis that an op's loops determine,
// by undoing its transforms.
func (l *lowerer) positions(op *scheduler.Op) map[*scheduler.Axis]*kir.Expr {
	f := l.facts[op]
	if f.positions != nil {
		return f.positions
	}
	t := op.Out[0]
	at := make(map[*scheduler.Axis]*kir.Expr, len(t.Domain)+len(t.History))
	for _, d := range t.Domain {
		if at[d.Axis] = l.variable(d.Axis); d.Axis == l.Step && l.backwards(op) {
			at[d.Axis] = minus(minus(l.extent(d.Axis), l.constant(1)), at[d.Axis])
		}
	}
	for _, x := range slices.Backward(t.History) {
		inner := l.extent(x.Inner)
		if !x.Merge {
			at[x.Whole] = at[x.Outer].Times(inner).Plus(at[x.Inner])
			if x.Lead > 0 {
				at[x.Whole] = minus(at[x.Whole], site{l, at}.lead(inner))
			}
			continue
		}
		at[x.Outer], at[x.Inner] = kir.Apply(kir.Div, at[x.Whole], inner), kir.Apply(kir.Rem, at[x.Whole], inner)
	}
	if at[l.Step] != nil {
		at[l.Step] = l.variable(l.Step) // buffers are indexed by the loop, whichever way it goes
	}
	f.positions = at
	return at
}

// site is the place of one op in its loops.
type site struct {
	*lowerer
	at map[*scheduler.Axis]*kir.Expr
}

// offset is the place in a row-major tensor that spans the given axes.
func (s site) offset(axes fusion.Axes) *kir.Expr {
	offset := s.constant(0)
	for axis := range axes.All() {
		offset = offset.Times(s.extents[axis]).Plus(s.at[s.Roots[axis]])
	}
	return offset
}

// tensor is the site's element of a tensor in global memory.
func (s site) tensor(b *kir.Buffer, axes fusion.Axes) *kir.Expr {
	strides, offset := s.strides[b], s.constant(0)
	if strides == nil {
		return b.At(s.offset(axes))
	}
	for axis := range axes.All() {
		for whole := range s.Segment.From[axis].All() {
			offset = offset.Plus(s.at[s.Roots[axis]].Times(strides[whole]))
		}
	}
	return b.At(offset)
}

// partial is where a thread leaves its partial result for a column. Those of
// all threads lie along the first kept axis.
func (s site) partial(store *scheduler.Op) *kir.Expr {
	own, offset := s.constant(0), s.constant(0)
	for _, d := range store.Domain() {
		if !d.Reduced {
			own = own.Times(s.extent(d.Axis)).Plus(s.at[d.Axis])
		}
	}
	for axis := range (s.Reduced | s.Kept.First()).All() {
		if s.Reduced.Has(axis) {
			offset = offset.Times(s.extents[axis]).Plus(s.at[s.Roots[axis]])
		} else {
			offset = offset.Times(s.constant(int64(s.Config.Partials()))).Plus(own)
		}
	}
	return s.outputs[store.Output.Name].At(offset)
}

// element is the element of a tensor's buffer that belongs to the site.
func (s site) element(t *scheduler.Tensor) *kir.Expr {
	var index []*kir.Expr
	for _, d := range s.layout(t) {
		if index = append(index, s.at[d.Axis]); s.alternates(t, d) {
			index[len(index)-1] = kir.Apply(kir.And, s.at[d.Axis], s.constant(1))
		}
	}
	return s.buffers[t].At(index...)
}

func (s site) value(t *scheduler.Tensor) *kir.Expr {
	if s.facts[t.Def].folded {
		return s.compute(t.Def)
	}
	if s.facts[t.Def].sync == clusterSync {
		part, _ := t.BoundTo(s.PartBinding)
		return &kir.Expr{Op: kir.Remote, Type: t.Type, Args: []*kir.Expr{s.element(t), s.at[part.Axis].As(fusion.I32)}}
	}
	return s.element(t)
}

func (s site) copy(op *scheduler.Op) (stmts []kir.Stmt) {
	for i, t := range op.Out {
		stmts = append(stmts, kir.Store{To: s.element(t), Value: s.value(op.In[i])})
	}
	return stmts
}

func (s site) compute(op *scheduler.Op) *kir.Expr {
	n := op.Node
	switch n.Op {
	case fusion.Const:
		return kir.Constant(n.Type, n.Element())
	case fusion.Scalar:
		if axes, counts := s.Segment.Counts[n.Name]; counts {
			return s.product(s.kernel.Extents, axes).As(n.Type)
		}
		return s.scalars[n.Name]
	case fusion.Extent:
		return s.count(n.Over).As(n.Type)
	case fusion.Iota:
		return s.offset(n.Over).As(n.Type)
	case fusion.Cast, fusion.Broadcast:
		return s.value(op.In[0]).As(n.Type)
	case fusion.Add:
		if s.facts[op.In[0].Def].use == kir.FMA {
			return s.add(s.value(op.In[1]), op.In[0])
		}
		return s.add(s.value(op.In[0]), op.In[1])
	}
	args := make([]*kir.Expr, len(op.In))
	for i, in := range op.In {
		args[i] = s.value(in)
	}
	if use := s.facts[op].use; use != 0 {
		return kir.Apply(use, args...)
	}
	return kir.Apply(kir.Op(n.Op), args...)
}

// add adds a tensor to a total, in one instruction if it is a product to fuse.
func (s site) add(total *kir.Expr, t *scheduler.Tensor) *kir.Expr {
	if s.facts[t.Def].use == kir.FMA {
		return kir.Apply(kir.FMA, s.value(t.Def.In[0]), s.value(t.Def.In[1]), total)
	}
	// A sum starts at +0, so adding 0 never changes it: an addition under a mask is one instruction.
	term := s.value(t)
	if t.Uses[0].Reducers != nil && term.Op == kir.Where && term.Args[2].Op == kir.Const && term.Args[2].Bits == 0 {
		return kir.Apply(kir.Where, term.Args[0], total.Plus(term.Args[1]), total)
	}
	return total.Plus(term)
}
