package lowering

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// insertBarriers puts what the sync map asked for before the nest that reads
// each published tensor. That is outside every loop and guard. No buffer or
// counter serves twice, so nothing is needed to protect a read from a later write.
func insertBarriers(l *lowerer) {
	var body []kir.Stmt
	copying := false
	for _, nest := range l.stage.Body {
		work := tasks(nest)
		if staging := work[0].op.Kind == scheduler.Stage; staging != copying {
			if copying = staging; !staging { // a thread reads only its own copies
				body = append(body, kir.CommitCopies, kir.AwaitCopies{})
			}
		}
		for _, t := range work {
			if !t.start && len(t.op.In) > 0 {
				body = append(body, l.synchronize(l.facts[t.op.In[0].Def].sync)...)
			}
		}
		body = append(body, nest)
	}
	if l.Config.Cluster {
		body = append(body, kir.LeaveCluster)
	}
	l.stage.Body = body
}

func (l *lowerer) synchronize(kind sync) []kir.Stmt {
	switch kind {
	case noSync:
		return nil
	case blockSync:
		return []kir.Stmt{kir.Barrier}
	case clusterSync:
		return []kir.Stmt{kir.ClusterBarrier}
	}
	// One thread speaks for the block. The barriers extend its fences to the
	// other threads' writes before, and their reads after.
	blocks, parts := l.extent(l.Launch[l.RowBinding]), l.launchSize(l.PartBinding)
	row := l.positionOn(scheduler.Pass).Times(blocks).Plus(l.positionOn(l.RowBinding))
	counter := l.parameter("arrivals", fusion.I32, kir.Counter, l.extent(l.Launch[scheduler.Pass]).Times(blocks)).At(row)
	speaker := l.launched(isThread)
	if kind == gridBarrier {
		return []kir.Stmt{
			kir.Comment("Wait for the other blocks that share these rows."),
			kir.Barrier,
			l.onlyAtZero(speaker, []kir.Stmt{
				kir.Fence,
				kir.Arrive{Counter: counter},
				kir.Await{Counter: counter, Count: kir.Int(fusion.I32, parts)},
				kir.Fence,
			})[0],
			kir.Barrier,
		}
	}
	ticket := kir.NewVar("ticket", fusion.I32)
	last := &kir.Buffer{Name: "is_last", Type: fusion.Bool, Space: kir.Shared}
	return []kir.Stmt{
		kir.Comment("Of the blocks that share these rows, the last to arrive finishes them."),
		kir.Alloc{Buffer: last},
		kir.Barrier,
		l.onlyAtZero(speaker, []kir.Stmt{
			kir.Fence,
			kir.Arrive{Var: ticket, Counter: counter},
			kir.Fence,
			kir.Store{To: last.At(), Value: kir.Apply(kir.Eq, ticket, kir.Int(fusion.I32, parts-1))},
		})[0],
		kir.Barrier,
		kir.If{Cond: kir.Apply(kir.Not, last.At()), Then: []kir.Stmt{kir.Return}},
	}
}
