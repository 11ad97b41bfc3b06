package lowering

import (
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// splitInteriors cuts each outermost unrolled loop where the outcome of its bounds
// tests changes, and drops the tests that interval arithmetic decides. So only the
// vectors at the ends of a row are tested. The CUDA compiler cannot do this, since
// it does not know the block's shape.
func splitInteriors(l *lowerer) {
	r := ranges{l, map[*kir.Expr]interval{}}
	l.stage.Body = r.split(l.stage.Body)
}

// interval is the values that an index can take.
type interval struct{ lo, hi float64 }

var anything = interval{math.Inf(-1), math.Inf(1)}

// ranges knows those of the variables in scope.
type ranges struct {
	*lowerer
	of map[*kir.Expr]interval
}

func (r ranges) split(body []kir.Stmt) (result []kir.Stmt) {
	for _, stmt := range body {
		switch s := stmt.(type) {
		case kir.If:
			s.Then, s.Else = r.split(s.Then), r.split(s.Else)
			stmt = s
		case kir.For:
			if s.Binding == scheduler.Unroll {
				result = append(result, r.splitLoop(s)...)
				continue
			}
			r.of[s.Var] = interval{0, r.bound(s.Extent).hi - 1}
			s.Body = r.split(s.Body)
			stmt = s
		}
		result = append(result, stmt)
	}
	return result
}

func (r ranges) splitLoop(loop kir.For) (pieces []kir.Stmt) {
	var tests []*kir.Expr
	kir.Walk(loop.Body, func(stmt kir.Stmt) {
		switch s := stmt.(type) {
		case kir.For:
			r.of[s.Var] = interval{0, r.bound(s.Extent).hi - 1}
		case kir.If, kir.CopyAsync:
			kir.Parts(s, func(e *kir.Expr) {
				if e.Op == kir.Lt || e.Op == kir.Le {
					tests = append(tests, e)
				}
			})
		}
	})
	holding := func(trip int64) (held []*kir.Expr) {
		r.of[loop.Var] = interval{float64(trip), float64(trip)}
		return slices.DeleteFunc(slices.Clone(tests), func(test *kir.Expr) bool { return !r.holds(test) })
	}
	trips, _ := loop.Extent.Int64()
	if tests == nil {
		return []kir.Stmt{loop}
	}
	for first, end := int64(0), int64(1); first < trips; first, end = end, end+1 {
		held := holding(first)
		for end < trips && slices.Equal(holding(end), held) {
			end++
		}
		body := kir.Map(without(loop.Body, held), kir.Values{loop.Var: loop.Var.Plus(kir.Int(loop.Var.Type, first))}.Of)
		pieces = append(pieces, kir.For{Var: loop.Var, Extent: kir.Int(loop.Var.Type, end-first), Binding: loop.Binding, Body: body})
	}
	return pieces
}

// without takes tests that hold out of a body.
func without(body []kir.Stmt, held []*kir.Expr) []kir.Stmt {
	if len(held) == 0 {
		return body
	}
	body = kir.Map(body, func(e *kir.Expr) *kir.Expr {
		if slices.Contains(held, e) {
			return kir.Int(fusion.Bool, 1)
		}
		return e
	})
	return kir.Rewrite(body, func(stmt kir.Stmt) []kir.Stmt {
		if test, ok := stmt.(kir.If); ok && test.Cond.Op == kir.Const {
			return test.Then
		}
		return []kir.Stmt{stmt}
	})
}

func (r ranges) holds(test *kir.Expr) bool {
	left, right := r.bound(test.Args[0]).hi, r.bound(test.Args[1]).lo
	return left < right || left == right && test.Op == kir.Le
}

func (r ranges) bound(e *kir.Expr) interval {
	if v, ok := e.Int64(); ok {
		return interval{float64(v), float64(v)}
	}
	switch e.Op {
	case kir.Var:
		if known, ok := r.of[e]; ok {
			return known
		}
		return interval{0, math.Inf(1)} // an extent, or a stride
	case kir.Position:
		return interval{0, r.bound(r.extent(r.Launch[e.Binding])).hi - 1}
	case kir.Cast:
		return r.bound(e.Args[0])
	case kir.Add, kir.Sub, kir.Mul, kir.Div, kir.Rem:
		return combineIntervals(e.Op, r.bound(e.Args[0]), r.bound(e.Args[1]))
	}
	return anything
}

func combineIntervals(op kir.Op, a, b interval) interval {
	switch {
	case op == kir.Add:
		return interval{a.lo + b.lo, a.hi + b.hi}
	case op == kir.Sub:
		return interval{a.lo - b.hi, a.hi - b.lo}
	case op == kir.Rem:
		return interval{0, b.hi - 1}
	case a.lo < 0 || b.lo < 0:
		return anything
	case op == kir.Mul && (a.hi == 0 || b.hi == 0):
		return interval{}
	case op == kir.Mul:
		return interval{a.lo * b.lo, a.hi * b.hi}
	}
	return interval{math.Floor(a.lo / b.hi), math.Floor(a.hi / max(b.lo, 1))}
}
