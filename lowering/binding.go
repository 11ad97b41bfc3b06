package lowering

import (
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// bindLoops removes the loops that need no looping. A parallel loop's variable
// becomes the thread's or block's index, under a guard if the launch is wider
// than the loop. That of a loop with one position becomes 0.
func bindLoops(l *lowerer) {
	if l.stage.Body = l.bind(l.stage.Body, kir.Values{}); l.Launch[scheduler.Pass] != nil {
		l.stage.Body = kir.Map(l.stage.Body, func(e *kir.Expr) *kir.Expr {
			if e.Op == kir.Position && e.Binding == scheduler.Pass {
				return l.pass
			}
			return e
		})
	}
}

func (l *lowerer) bind(body []kir.Stmt, values kir.Values) (bound []kir.Stmt) {
	for _, stmt := range body {
		switch s := stmt.(type) {
		case kir.For:
			bound = append(bound, l.bindLoop(s, values)...)
		case kir.If:
			s.Cond = s.Cond.Map(values.Of)
			if v, known := s.Cond.Int64(); !known || v != 0 {
				s.Then = l.bind(s.Then, values)
				bound = append(bound, s)
			}
		default:
			bound = append(bound, kir.Map([]kir.Stmt{s}, values.Of)...)
		}
	}
	return bound
}

func (l *lowerer) bindLoop(s kir.For, values kir.Values) []kir.Stmt {
	extent, known := s.Extent.Int64()
	defer delete(values, s.Var)
	switch {
	case s.Binding.IsParallel():
		values[s.Var] = l.positionOn(s.Binding)
	case known && extent == 1:
		values[s.Var] = kir.Int(s.Var.Type, 0)
	default:
		s.Body = l.bind(s.Body, values)
		return []kir.Stmt{s}
	}
	body := l.bind(s.Body, values)
	if s.Binding.IsParallel() && known && extent < l.launchSize(s.Binding) {
		return []kir.Stmt{kir.If{Cond: kir.Apply(kir.Lt, values[s.Var], s.Extent), Then: body}}
	}
	return body
}

// positionOn is the index along a parallel binding.
func (l *lowerer) positionOn(b scheduler.Binding) *kir.Expr {
	switch {
	case l.Launch[b] == nil:
		return l.constant(0)
	case b == scheduler.Pass:
		return &kir.Expr{Op: kir.Position, Type: l.index, Binding: b}
	}
	return kir.PositionOn(b).As(l.index)
}
