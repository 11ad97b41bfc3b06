package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// splitGrid puts the loop over passes round all but the start and the store of
// columns. Shared memory is declared outside it, with a half for odd passes and
// a half for even ones: every pass has a barrier after it writes there, so that
// no further one is needed to protect the reads of the pass before last.
func splitGrid(l *lowerer) {
	if l.Launch[scheduler.Pass] == nil {
		return
	}
	lasting := map[*kir.Buffer]bool{}
	for t, b := range l.buffers {
		lasting[b] = b.Space.IsShared() || t.Def.Kind == scheduler.Accumulate
	}
	var before, inside, after []kir.Stmt
	for _, stmt := range l.stage.Body {
		alloc, _ := stmt.(kir.Alloc)
		plain, _ := stmt.(kir.Plain)
		switch work := tasks(stmt); {
		case lasting[alloc.Buffer], work != nil && work[0].start && work[0].op.Kind == scheduler.Accumulate:
			before = append(before, stmt)
		case plain == kir.LeaveCluster, work != nil && work[0].op.StoresPartial():
			after = append(after, stmt)
		default:
			inside = append(inside, stmt)
		}
	}
	loop := kir.For{Var: l.pass, Extent: l.extent(l.Launch[scheduler.Pass]), Binding: scheduler.Serial, Body: inside}
	l.stage.Body = slices.Concat(before, []kir.Stmt{loop}, after)
}

// pipeline has each pass start the next one's copies before it waits for its own.
func pipeline(l *lowerer) {
	l.stage.Body = kir.Rewrite(l.stage.Body, func(stmt kir.Stmt) []kir.Stmt {
		loop, ok := stmt.(kir.For)
		if !ok || loop.Var != l.pass || !l.Config.Staged {
			return []kir.Stmt{stmt}
		}
		wait := slices.IndexFunc(loop.Body, func(s kir.Stmt) bool { _, ok := s.(kir.AwaitCopies); return ok })
		copies, next := loop.Body[:wait-1], l.pass.Plus(l.constant(1))
		first := append(kir.Map(copies, kir.Values{l.pass: l.constant(0)}.Of), kir.CommitCopies)
		ahead := kir.If{Cond: kir.Apply(kir.Lt, next, loop.Extent), Then: kir.Map(copies, kir.Values{l.pass: next}.Of)}
		loop.Body = append([]kir.Stmt{ahead, kir.CommitCopies, kir.AwaitCopies{Pending: 1}}, loop.Body[wait+1:]...)
		return append(first, loop)
	})
}
