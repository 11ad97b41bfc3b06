package lowering

import (
	"fmt"
	"iter"
	"strings"

	"github.com/autotune-dev/autotune/scheduler"
)

// checkParallelization holds each op to the launch, and finds the reductions
// that shuffles can do. A failure is a bug in the scheduler.
func checkParallelization(l *lowerer) {
	for _, op := range l.Ops {
		var seen bindings
		for _, d := range op.Domain() {
			if !d.Binding.IsParallel() || d.Binding == scheduler.Pass {
				continue
			}
			var fault string
			switch {
			case seen.has(d.Binding):
				fault = "is bound twice"
			case d.Size > l.launchSize(d.Binding) || d.Size > d.Binding.MaxExtent():
				fault = "exceeds the launch"
			case d.Reduce && (l.facts[op].shuffle != nil || !l.withinWarp(d)):
				fault = "is reduced across threads that shuffles cannot join"
			case d.Reduce:
				l.facts[op].shuffle = &d
			}
			if fault != "" {
				panic(fmt.Sprintf("lowering: in %s, %s %s", op, d, fault))
			}
			seen |= 1 << d.Binding
		}
	}
}

// threadStride is the distance between neighbours along a thread binding, in
// the order in which threads are dealt into warps.
func (l *lowerer) threadStride(b scheduler.Binding) int64 {
	stride := int64(1)
	for inner := scheduler.ThreadX; inner < b; inner++ {
		stride *= l.launchSize(inner)
	}
	return stride
}

// withinWarp reports whether a dim is a field of bits in the lane's number.
func (l *lowerer) withinWarp(d scheduler.Dim) bool {
	return !d.Binding.IsBlock() && scheduler.WarpSize%(l.threadStride(d.Binding)*d.Size) == 0
}

// bindings is a set of parallel bindings.
type bindings uint16

func (s bindings) has(b scheduler.Binding) bool { return s&(1<<b) != 0 }

func (s bindings) all() iter.Seq[scheduler.Binding] {
	return func(yield func(scheduler.Binding) bool) {
		for b := scheduler.ThreadX; b < scheduler.NumBindings; b++ {
			if s.has(b) && !yield(b) {
				return
			}
		}
	}
}

func (s bindings) String() string {
	var tests []string
	for b := range s.all() {
		tests = append(tests, b.String()+" == 0")
	}
	return strings.Join(tests, " && ")
}

// launched is the launch's bindings that satisfy f.
func (l *lowerer) launched(f func(scheduler.Binding) bool) bindings {
	var set bindings
	for b, axis := range l.Launch {
		if axis != nil && f(scheduler.Binding(b)) {
			set |= 1 << b
		}
	}
	return set
}

func isThread(b scheduler.Binding) bool { return !b.IsBlock() }
