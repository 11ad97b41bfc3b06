package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// findThreadPredicates picks the threads that run each op. Along a binding that
// an op does not use, all threads would compute the same: one of them writes it
// to memory, and what only that write needs, only that one computes.
func findThreadPredicates(l *lowerer) {
	// Once the last block has taken over, it is the only one left of its row.
	takeover := len(l.Ops)
	for _, op := range l.Ops {
		if l.facts[op].sync == lastBlock {
			takeover = slices.Index(l.Ops, op.Out[0].Uses[0])
		}
	}
	for i, op := range slices.Backward(l.Ops) {
		f := l.facts[op]
		f.only = l.launched(func(b scheduler.Binding) bool {
			switch {
			case boundAlong(op, 1<<b), b == l.PartBinding && i >= takeover, b == scheduler.Pass && op.StoresPartial():
				return false
			case f.shuffle != nil:
				return b.IsBlock() || l.threadStride(b)%scheduler.WarpSize == 0 // warps stay whole
			}
			return !f.memory.IsShared() || isThread(b)
		})
		if f.memory != kir.Local {
			continue
		}
		for _, t := range op.Out {
			for _, use := range t.Uses {
				f.only &= l.facts[use].only
			}
		}
	}
}
