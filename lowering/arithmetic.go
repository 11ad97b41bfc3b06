package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// chooseArithmetic picks cheaper instructions where the result allows it. It
// decides from the graph, not from the schedule, so that a value that two
// sweeps compute has the same bits in both.
func chooseArithmetic(l *lowerer) {
	uses, exacting := l.Problem.UseCounts(), findExacting(l.Problem.Graph)
	isProduct := func(t *scheduler.Tensor) bool {
		return t.Def.Kind == scheduler.Compute && t.Def.Node.Op == fusion.Mul && t.Type.IsFloat()
	}
	// A product that anything else uses is not fused: max(x*s) is rounded, so
	// x*s - max(x*s) is 0 at the maximum only if this x*s is rounded too.
	fuse := func(t *scheduler.Tensor, into *scheduler.Op) {
		if isProduct(t) && len(t.Uses) == 1 && (t.Def.Node.ID == scheduler.OwnNode || uses[t.Def.Node.ID] == 1) && t.Roots == into.Out[0].Roots {
			l.facts[t.Def].use = kir.FMA
		}
	}
	for _, op := range l.Ops {
		if op.Reducers != nil {
			for reducer, slot := range op.Slots() {
				if reducer == fusion.Sum {
					fuse(op.In[slot], op)
				}
			}
		}
		if op.Kind != scheduler.Compute {
			continue
		}
		n := op.Node
		cheap := n.Type == fusion.F32 && n.Axes == l.Problem.Shape.Axes() && (n.ID == scheduler.OwnNode || !exacting[n.ID])
		switch {
		case n.Op == fusion.Add && isProduct(op.In[1]):
			fuse(op.In[1], op)
		case n.Op == fusion.Add:
			fuse(op.In[0], op)
		case n.Op == fusion.Exp && cheap && n.ID == scheduler.OwnNode:
			l.facts[op].use = kir.FlushingExp // a term of a sum in which another is 1
		case n.Op == fusion.Exp && cheap:
			l.facts[op].use = kir.FastExp
		case n.Op == fusion.Div && cheap:
			l.facts[op].use = kir.FastDiv
		}
	}
}

// findExacting marks, by ID, the nodes whose last few bits can show: those that
// reach an output of more than 16 bits, or a step such as rounding or a
// comparison.
func findExacting(g *fusion.Graph) []bool {
	exacting := make([]bool, len(g.Nodes))
	for _, out := range g.Outputs {
		exacting[out.ID] = exacting[out.ID] || out.Type.Size() != 2
	}
	for _, n := range slices.Backward(g.Nodes) {
		steps := !n.Type.IsFloat() || n.Type.Size() == 1 || n.Op == fusion.Round
		for _, arg := range n.Args {
			exacting[arg.ID] = exacting[arg.ID] || exacting[n.ID] || steps
		}
	}
	return exacting
}
