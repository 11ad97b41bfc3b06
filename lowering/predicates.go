package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// insertPredicates guards the ops that a position outside the problem must not
// reach: loads, stores and the steps of a reduction. Arithmetic runs unguarded,
// on the zeros that a skipped load leaves.
func insertPredicates(l *lowerer) {
	zeroed := map[*kir.Buffer]bool{}
	l.expandTasks(func(t task) []kir.Stmt {
		body := []kir.Stmt{kir.Pending{Stringer: t}}
		if t.start {
			return body
		}
		for _, test := range slices.Backward(l.tests(t.op)) {
			test.Then = body
			body = []kir.Stmt{test}
			if t.op.Kind == scheduler.Load {
				zeroed[l.buffers[t.op.Out[0]]] = true
			}
		}
		return l.onlyAtZero(l.facts[t.op].only, body)
	})
	l.kernel.Body = kir.Rewrite(l.kernel.Body, func(s kir.Stmt) []kir.Stmt {
		if alloc, ok := s.(kir.Alloc); ok {
			s = kir.Alloc{Buffer: alloc.Buffer, Zeroed: zeroed[alloc.Buffer]}
		}
		return []kir.Stmt{s}
	})
}

// tests lists the conditions under which an op's position is its to handle.
func (l *lowerer) tests(op *scheduler.Op) []kir.If {
	if op.Kind == scheduler.Compute || op.Kind == scheduler.Publish {
		return nil
	}
	t, positions := op.Out[0], l.positions(op)
	// Rows beyond the last may reduce what they like: nothing stores the result.
	matters := t.Roots
	switch op.Kind {
	case scheduler.Reduce:
		matters = l.Reduced
	case scheduler.Store:
		matters = op.Output.Axes
	}
	for axis := range matters.All() {
		if l.Problem.Shape[axis] == 0 && positions[l.Roots[axis]] != nil {
			return []kir.If{{Cond: kir.Int(fusion.Bool, 0)}}
		}
	}
	var tests []kir.If
	if op.Kind == scheduler.Store {
		for _, a := range l.repeatedAlong(t, matters) {
			tests = append(tests, kir.If{Cond: kir.Apply(kir.Eq, positions[a], l.constant(0))})
		}
	}
	// Those along the kept axes go first, since more loops leave them unchanged.
	for _, reduced := range []bool{false, true} {
		for _, x := range t.History {
			if !x.Ragged || withinRagged(x.Whole) || x.Whole.Reduced != reduced || op.Kind == scheduler.Reduce && !reduced {
				continue
			}
			if x.Lead > 0 {
				tests = append(tests, kir.If{Cond: atLeastZero(positions[x.Whole]), Bounds: true})
			}
			tests = append(tests, kir.If{Cond: kir.Apply(kir.Lt, positions[x.Whole], l.extent(x.Whole)), Bounds: true})
		}
	}
	return tests
}

// repeatedAlong lists the axes that a tensor's loops run along, though its
// memory spans only others: roots of its own, and strangers merged with them.
func (l *lowerer) repeatedAlong(t *scheduler.Tensor, spanned fusion.Axes) (axes []*scheduler.Axis) {
	for root := range (t.Roots &^ spanned).All() {
		axes = append(axes, l.Roots[root])
	}
	for _, x := range t.History {
		for _, side := range []*scheduler.Axis{x.Outer, x.Inner} {
			if x.Merge && side.Roots&t.Roots == 0 {
				axes = append(axes, side)
			}
		}
	}
	return axes
}

// withinRagged reports whether an axis is the outer part of a ragged split,
// whose test then covers the axis too.
func withinRagged(a *scheduler.Axis) bool {
	x := a.From
	return x != nil && !x.Merge && x.Outer == a && (x.Ragged || withinRagged(x.Whole))
}

// onlyAtZero has a body run only at position 0 along some bindings.
func (l *lowerer) onlyAtZero(set bindings, body []kir.Stmt) []kir.Stmt {
	for b := range set.all() {
		body = []kir.Stmt{kir.If{Cond: kir.Apply(kir.Eq, kir.PositionOn(b), kir.Int(fusion.I32, 0)), Then: body}}
	}
	return body
}
