package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/lowering/kir"
)

// shrinkBuffers cuts each buffer down to what its owner touches while it is in
// scope, and flattens it. A dim goes if every access has the same index there,
// and that index cannot change during the buffer's life: for a Local buffer, a
// thread's own index or the variable of a loop round its allocation.
func shrinkBuffers(l *lowerer) {
	s := shrinker{}
	for _, b := range l.buffers {
		if b.Space == kir.Scratch {
			s.declare(b, nil)
		}
	}
	s.survey(l.stage.Body, nil)
	l.stage.Body = kir.Map(l.stage.Body, func(e *kir.Expr) *kir.Expr {
		if e.Op != kir.Read || s[e.Buffer] == nil {
			return e
		}
		offset, kept := l.constant(0), false
		for i, extent := range e.Buffer.Shape {
			if s[e.Buffer].varies[i] {
				offset, kept = offset.Times(extent).Plus(e.Args[i]), true
			}
		}
		if !kept && !e.Buffer.Space.IsGlobal() {
			return e.Buffer.At()
		}
		return e.Buffer.At(kir.Linear(offset).Expr())
	})
	for b, use := range s {
		size := l.constant(1)
		for i, extent := range b.Shape {
			if use.varies[i] {
				size = size.Times(extent)
			}
		}
		if b.Shape = nil; b.Space.IsGlobal() || slices.Contains(use.varies, true) {
			b.Shape = []*kir.Expr{size}
		}
	}
}

type shrinker map[*kir.Buffer]*bufferUse

type bufferUse struct {
	fixed  []*kir.Expr // the loop variables that are constant during its life
	first  []*kir.Expr // the indices of its first access
	varies []bool
}

func (s shrinker) declare(b *kir.Buffer, fixed []*kir.Expr) {
	s[b] = &bufferUse{fixed: slices.Clone(fixed), varies: make([]bool, len(b.Shape))}
}

func (s shrinker) survey(body []kir.Stmt, loops []*kir.Expr) {
	for _, stmt := range body {
		kir.Parts(stmt, s.access)
		switch stmt := stmt.(type) {
		case kir.Alloc:
			s.declare(stmt.Buffer, loops)
		case kir.For:
			s.survey(stmt.Body, append(loops, stmt.Var))
		case kir.If:
			s.survey(stmt.Then, loops)
		}
	}
}

func (s shrinker) access(e *kir.Expr) {
	use := s[e.Buffer]
	if use == nil {
		return
	}
	if use.first == nil {
		use.first = e.Args
	}
	changes := func(part *kir.Expr) bool {
		if part.Op == kir.Position {
			return e.Buffer.Space == kir.Scratch || e.Buffer.Space.IsShared() && !part.Binding.IsBlock()
		}
		return part.Op == kir.Var && !slices.Contains(use.fixed, part)
	}
	for i, index := range e.Args {
		use.varies[i] = use.varies[i] || !kir.Equal(index, use.first[i]) || index.Any(changes)
	}
}
