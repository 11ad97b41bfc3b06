package lowering

import (
	"iter"
	"slices"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// loop is the identity of one loop of the kernel.
type loop struct{ scheduler.Dim }

// task is what a [kir.Pending] stands for: an op, or the start of a reduction.
type task struct {
	op    *scheduler.Op
	start bool
}

func (t task) String() string {
	if t.start {
		return "start " + t.op.String()
	}
	return t.op.String()
}

// tasks lists the tasks in a statement, in order.
func tasks(stmt kir.Stmt) (found []task) {
	kir.Walk([]kir.Stmt{stmt}, func(s kir.Stmt) {
		if pending, ok := s.(kir.Pending); ok {
			found = append(found, pending.Stringer.(task))
		}
	})
	return found
}

// expandTasks replaces each task with statements.
func (l *lowerer) expandTasks(expand func(task) []kir.Stmt) {
	l.stage.Body = kir.Rewrite(l.stage.Body, func(s kir.Stmt) []kir.Stmt {
		if pending, ok := s.(kir.Pending); ok {
			return expand(pending.Stringer.(task))
		}
		return []kir.Stmt{s}
	})
}

// buildNests opens the loops that the inliner asked for. Each outermost nest
// has parallel loops of its own, so that a barrier can go between any two.
// Columns start before them all.
func buildNests(l *lowerer) {
	var open []*loop
	for _, op := range l.Ops {
		open = slices.Clone(open[:op.Shared])
		for _, d := range op.Loops()[op.Shared:] {
			open = append(open, &loop{d})
		}
		l.facts[op].loops = open
	}
	for _, op := range l.Ops {
		if op.Kind == scheduler.Accumulate {
			l.stage.Body = append(l.stage.Body, l.loopsOver(op.Out[0].Stored(), []kir.Stmt{kir.Pending{Stringer: task{op, true}}})...)
		}
	}
	for ops := range nestsAt(l.Ops, 0) {
		var parallel []scheduler.Dim
		for _, op := range ops {
			for _, d := range op.Domain() {
				if d.Reduce = false; d.Binding.IsParallel() && !slices.Contains(parallel, d) {
					parallel = append(parallel, d)
				}
			}
		}
		l.stage.Body = append(l.stage.Body, l.loopsOver(parallel, l.nest(ops, 0))...)
	}
}

// nestsAt divides ops into the runs that share their loop at a depth.
func nestsAt(ops []*scheduler.Op, depth int) iter.Seq[[]*scheduler.Op] {
	return func(yield func([]*scheduler.Op) bool) {
		for start, end := 0, 1; start < len(ops); end++ {
			if end == len(ops) || ops[end].Shared <= depth {
				if !yield(ops[start:end]) {
					return
				}
				start = end
			}
		}
	}
}

// nest builds one run of ops. A reduction starts just outside its outermost
// reducing loop.
func (l *lowerer) nest(ops []*scheduler.Op, depth int) []kir.Stmt {
	loops := ops[0].Loops()
	if len(loops) == depth {
		return []kir.Stmt{kir.Pending{Stringer: task{op: ops[0]}}}
	}
	var before, body []kir.Stmt
	for _, op := range ops {
		own := op.Loops()
		if op.Kind == scheduler.Reduce && slices.IndexFunc(own, reduces) == depth {
			start := []kir.Stmt{kir.Pending{Stringer: task{op, true}}}
			before = append(before, l.loopsOver(slices.DeleteFunc(own[depth:], reduces), start)...)
		}
	}
	for run := range nestsAt(ops, depth+1) {
		body = append(body, l.nest(run, depth+1)...)
	}
	return append(before, l.loopsOver(loops[depth:depth+1], body)...)
}

func reduces(d scheduler.Dim) bool { return d.Reduce }

// loopsOver wraps a body in a loop for each dim.
func (l *lowerer) loopsOver(dims []scheduler.Dim, body []kir.Stmt) []kir.Stmt {
	for _, d := range slices.Backward(dims) {
		body = []kir.Stmt{kir.For{Var: l.variable(d.Axis), Extent: l.extent(d.Axis), Binding: d.Binding, Body: body}}
	}
	return body
}

// variable is the position along an axis, in whichever loop visits it.
func (l *lowerer) variable(a *scheduler.Axis) *kir.Expr {
	if l.vars[a] == nil {
		l.vars[a] = kir.NewVar(a.Name, l.index)
	}
	return l.vars[a]
}
