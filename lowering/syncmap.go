package lowering

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// sync is what separates a producer from its consumers.
type sync uint8

const (
	noSync      sync = iota
	blockSync        // shared memory, and a barrier
	clusterSync      // each block's shared memory, and the cluster's barrier
	lastBlock        // global memory; only the last block to arrive goes on
	gridBarrier      // global memory; every block waits
)

func (s sync) String() string {
	return [...]string{"", "shared memory, block barrier", "shared memory, cluster barrier", "global memory, last block goes on", "global memory, grid barrier"}[s]
}

// mapSyncs decides where each tensor lives. If a consumer binds one of the
// producer's parallel axes differently, it reads what other threads wrote.
func mapSyncs(l *lowerer) {
	for i, op := range l.Ops {
		f := l.facts[op]
		switch op.Kind {
		case scheduler.Store:
			f.memory = kir.Output
			continue
		case scheduler.Stage:
			f.memory = kir.Staging
			continue
		case scheduler.Publish:
		default:
			if across := crossings(op); across != 0 {
				panic(fmt.Sprintf("lowering: %s is read across %s without being published", op, across))
			}
			continue
		}
		across := crossings(op)
		switch {
		case across&^l.launched(isThread) == 0:
			f.memory, f.sync = kir.Shared, blockSync
		case l.Config.Cluster:
			f.memory, f.sync = kir.Shared, clusterSync
		case l.Config.KeptBlocks > 0, slices.ContainsFunc(l.Ops[i+1:], func(later *scheduler.Op) bool { return boundAlong(later, across) }):
			f.memory, f.sync = kir.Scratch, gridBarrier
		default:
			f.memory, f.sync = kir.Scratch, lastBlock
		}
	}
}

// crossings is the bindings along which an op's tensors travel to a consumer.
func crossings(op *scheduler.Op) (across bindings) {
	for _, d := range op.Domain() {
		if d.Reduce || !d.Binding.IsParallel() {
			continue
		}
		for _, t := range op.Out {
			for _, use := range t.Uses {
				if same, _ := use.Out[0].BoundTo(d.Binding); same.Axis != d.Axis {
					across |= 1 << d.Binding
				}
			}
		}
	}
	return across
}

// boundAlong reports whether an op has a dim with one of the bindings.
func boundAlong(op *scheduler.Op, set bindings) bool {
	return slices.ContainsFunc(op.Domain(), func(d scheduler.Dim) bool { return set.has(d.Binding) })
}
