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
		op, p := t.op, l.Problem
		at := site{l, l.positions(op)}
		var stmts []kir.Stmt
		switch {
		case t.start:
			stmts = at.startReduction(op)
		case l.facts[op].folded:
		case op.Kind == scheduler.Reduce:
			stmts = at.reduce(op)
		case op.Kind == scheduler.Publish:
			stmts = at.copy(op)
		case op.Kind == scheduler.Compute:
			stmts = append(stmts, kir.Store{To: at.element(op.Out[0]), Value: at.compute(op)})
		case op.Kind == scheduler.Load:
			in := l.kernel.Buffers[slices.Index(p.Inputs, op.Node)]
			stmts = append(stmts, kir.Store{To: at.element(op.Out[0]), Value: in.At(at.offset(op.Node.Axes))})
		case op.Kind == scheduler.Store:
			out := l.kernel.Buffers[len(p.Inputs)+slices.Index(p.Outputs, op.Output)]
			stmts = append(stmts, kir.Store{To: out.At(at.offset(op.Output.Axes)), Value: at.value(op.In[0]).As(out.Type)})
		}
		return stmts
	})
}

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
		at[d.Axis] = l.variable(d.Axis)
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
		offset = offset.Times(s.kernel.Extents[axis]).Plus(s.at[s.Roots[axis]])
	}
	return offset
}

// element is the element of a tensor's buffer that belongs to the site.
func (s site) element(t *scheduler.Tensor) *kir.Expr {
	var index []*kir.Expr
	for _, d := range s.layout(t) {
		index = append(index, s.at[d.Axis])
	}
	return s.buffers[t].At(index...)
}

func (s site) value(t *scheduler.Tensor) *kir.Expr {
	if s.facts[t.Def].folded {
		return s.compute(t.Def)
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
		return s.kernel.Scalars[slices.Index(s.Problem.Scalars, n)]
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
	return kir.Apply(kir.Add, total, s.value(t))
}
