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
	l.stage.Body = kir.Rewrite(l.stage.Body, func(s kir.Stmt) []kir.Stmt {
		if alloc, ok := s.(kir.Alloc); ok {
			s = kir.Alloc{Buffer: alloc.Buffer, Zeroed: zeroed[alloc.Buffer]}
		}
		return []kir.Stmt{s}
	})
}

// tests lists the conditions under which an op's position is its to handle.
func (l *lowerer) tests(op *scheduler.Op) []kir.If {
	switch op.Kind {
	case scheduler.Compute, scheduler.Publish, scheduler.Stage:
		return nil
	case scheduler.Load:
		if op.In != nil {
			return nil
		}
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
	return append(tests, l.bounds(op)...)
}

// bounds tests an op's position against each split that reaches past its axis.
// The tests that more loops leave unchanged go first: those along the kept axes,
// and last those that differ within a vector.
func (l *lowerer) bounds(op *scheduler.Op) []kir.If {
	var kept, reduced, ends []kir.If
	t, positions := op.Out[0], l.positions(op)
	_, isVector := t.BoundTo(scheduler.Vector)
	for _, x := range t.History {
		if !x.Ragged || withinRagged(x.Whole) || op.Kind == scheduler.Reduce && !x.Whole.Reduced {
			continue
		}
		a := x.Whole
		if x.Straddles && !a.Reduced && isVector {
			a = x.Outer // a shifted load may read on into the next run
		}
		test := kir.If{Cond: kir.Apply(kir.Lt, positions[a], l.extent(a)), Bounds: true}
		switch {
		case !a.Reduced:
			kept = append(kept, test)
		case !x.Straddles:
			reduced = append(reduced, test)
		default:
			// A tile that has several runs of a row is not within them if its corners are.
			if test.Bounds = l.Reduced.Len() == 1; x.Lead > 0 {
				ends = append(ends, kir.If{Cond: atLeastZero(positions[a]), Bounds: test.Bounds})
			}
			ends = append(ends, test)
		}
	}
	return slices.Concat(kept, reduced, ends)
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
		body = []kir.Stmt{kir.If{Cond: kir.Apply(kir.Eq, l.positionOn(b), l.constant(0)), Then: body}}
	}
	return body
}
