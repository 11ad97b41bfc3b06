package lowering

import (
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// protectProjection refreshes each held input before each later sweep reads it.
// Otherwise the CUDA compiler would see the same expressions twice, compute
// them once, and hold the wide results that projection is meant to drop.
func protectProjection(l *lowerer) {
	if !l.Config.Project {
		return
	}
	lastRead := map[*scheduler.Tensor]int{} // the sweep
	var body []kir.Stmt
	for _, nest := range l.stage.Body {
		for _, t := range tasks(nest) {
			for _, in := range t.op.In {
				if in.Def.Kind != scheduler.Load || in.Roots&l.Reduced == 0 {
					continue
				}
				if sweep, seen := lastRead[in]; seen && sweep != t.op.Sweep {
					body = append(body, kir.Refresh{Buffer: l.buffers[in]})
				}
				lastRead[in] = t.op.Sweep
			}
		}
		body = append(body, nest)
	}
	l.stage.Body = body
}
