package lowering

import (
	"maps"
	"slices"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// unswitch takes tests out of loops. Neighbours with one test share it, and a
// test that does not depend on a loop moves outside it. Then each serial loop
// gets a second body, with no bounds tests, for a tile that lies wholly inside
// the problem.
func unswitch(l *lowerer) {
	body := joinTests(kir.Rewrite(l.stage.Body, func(stmt kir.Stmt) []kir.Stmt {
		if loop, ok := stmt.(kir.For); ok {
			loop.Body = joinTests(loop.Body)
			stmt = liftTests(loop)
		}
		return []kir.Stmt{stmt}
	}))
	l.stage.Body = kir.Rewrite(body, func(stmt kir.Stmt) []kir.Stmt {
		if loop, ok := stmt.(kir.For); ok && loop.Binding == scheduler.Serial && loop.Var != l.pass {
			loop.Body = version(loop.Body)
			stmt = loop
		}
		return []kir.Stmt{stmt}
	})
}

func isAlloc(s kir.Stmt) bool { _, ok := s.(kir.Alloc); return ok }

// joinTests merges branches that have the same condition, and nothing between
// them but allocations.
func joinTests(body []kir.Stmt) (joined []kir.Stmt) {
	last := -1 // of the statements that are not allocations
	for _, stmt := range body {
		next, isIf := stmt.(kir.If)
		if isIf && last >= 0 {
			if previous, ok := joined[last].(kir.If); ok && kir.Equal(previous.Cond, next.Cond) {
				next.Then = slices.Concat(previous.Then, next.Then)
				joined = slices.Delete(joined, last, last+1)
			}
		}
		if isIf {
			next.Then = joinTests(next.Then)
			stmt = next
		}
		if joined = append(joined, stmt); !isAlloc(stmt) {
			last = len(joined) - 1
		}
	}
	return joined
}

// liftTests moves outside a loop the tests that guard its whole body and do not
// depend on it.
func liftTests(loop kir.For) kir.Stmt {
	last := len(loop.Body) - 1
	allocations := loop.Body[:last]
	test, ok := loop.Body[last].(kir.If)
	if !ok || len(test.Else) > 0 || slices.ContainsFunc(allocations, func(s kir.Stmt) bool { return !isAlloc(s) }) || test.Cond.Mentions(loop.Var) {
		return loop
	}
	loop.Body = slices.Concat(allocations, test.Then)
	test.Then = []kir.Stmt{liftTests(loop)}
	return test
}

// version tests once whether a tile's first and last positions are in bounds.
// Positions rise with every loop variable, so then all are.
func version(tile []kir.Stmt) []kir.Stmt {
	var whole *kir.Expr
	var seen []*kir.Expr
	tests, allGo := 0, true
	var collect func(body []kir.Stmt, last kir.Values)
	collect = func(body []kir.Stmt, last kir.Values) {
		for _, stmt := range body {
			switch s := stmt.(type) {
			case kir.For:
				inner := maps.Clone(last)
				inner[s.Var] = s.Extent.Plus(kir.Int(s.Var.Type, -1))
				collect(s.Body, inner)
			case kir.If:
				collect(s.Then, last)
				if !s.Bounds {
					allGo = allGo && s.Cond.Op == kir.Eq
					continue
				}
				cond := s.Cond.Map(func(e *kir.Expr) *kir.Expr {
					if s.Cond.Op != kir.Lt && last[e] != nil {
						return kir.Int(e.Type, 0) // a lower bound is tested at the first position
					}
					return last.Of(e)
				})
				if cond != s.Cond {
					tests++
				}
				if !slices.ContainsFunc(seen, func(e *kir.Expr) bool { return kir.Equal(e, cond) }) {
					if seen = append(seen, cond); whole != nil {
						cond = kir.Apply(kir.And, whole, cond)
					}
					whole = cond
				}
			}
		}
	}
	if collect(tile, kir.Values{}); tests == 0 {
		return tile // each test already runs once a tile
	}
	unguarded := kir.Rewrite(tile, func(stmt kir.Stmt) []kir.Stmt {
		switch s := stmt.(type) {
		case kir.If:
			if s.Bounds {
				return s.Then
			}
		case kir.Alloc:
			stmt = kir.Alloc{Buffer: s.Buffer, Zeroed: s.Zeroed && !allGo}
		}
		return []kir.Stmt{stmt}
	})
	return []kir.Stmt{kir.If{Cond: whole, Then: unguarded, Else: tile}}
}
