package lowering

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// newLowerer adds a stage to a kernel, with its launch rule.
func newLowerer(sig *signature, s *scheduler.Schedule) *lowerer {
	c := s.Config
	l := &lowerer{
		Schedule: s, signature: sig,
		stage:   &kir.Stage{MinResident: s.MinResident, Cooperative: s.Cooperative(c), Parts: c.ReduceBlocks},
		pass:    kir.NewVar("pass", sig.index),
		facts:   make(map[*scheduler.Op]*facts, len(s.Ops)),
		buffers: make(map[*scheduler.Tensor]*kir.Buffer, len(s.Ops)),
		vars:    map[*scheduler.Axis]*kir.Expr{},
	}
	sig.kernel.Stages = append(sig.kernel.Stages, l.stage)
	for axis, extent := range s.Problem.Shape {
		if l.extents = append(l.extents, l.constant(extent)); s.Problem.Dynamic.Has(axis) {
			l.extents[axis] = l.product(l.kernel.Extents, s.Segment.From[axis])
		}
	}
	for _, op := range s.Ops {
		if l.facts[op] = new(facts); op.Kind == scheduler.Store && fusion.IsTemporary(op.Output.Name) {
			l.addTemporary(op)
		}
	}
	for i := range l.stage.Block {
		l.stage.Block[i] = int(l.launchSize(scheduler.ThreadX + scheduler.Binding(i)))
	}
	for i := range l.stage.Grid {
		l.stage.Grid[i] = l.extent(s.Launch[scheduler.BlockX+scheduler.Binding(i)])
	}
	if c.Cluster {
		l.stage.Cluster = [2]int{1, 1}
		l.stage.Cluster[s.PartBinding-scheduler.BlockX] = c.ReduceBlocks
	}
	return l
}

func (l *lowerer) addTemporary(store *scheduler.Op) {
	out, size := store.Output, l.count(store.Output.Axes)
	if store.StoresPartial() {
		size = size.Times(l.constant(int64(l.Config.Partials())))
	}
	b := l.parameter(out.Op.String()+"_passed", out.Type, kir.Scratch, size)
	l.inputs[out.Name], l.outputs[out.Name] = b, b
}

// count is the product of some of the stage's extents.
func (l *lowerer) count(axes fusion.Axes) *kir.Expr { return l.product(l.extents, axes) }

// extent is the size of an axis. That of a nil axis is 1.
func (l *lowerer) extent(a *scheduler.Axis) *kir.Expr {
	switch {
	case a == nil:
		return l.constant(1)
	case !a.Dynamic:
		return l.constant(a.Size)
	case a.From == nil:
		return l.extents[a.Root]
	case a.From.Merge:
		return l.extent(a.From.Outer).Times(l.extent(a.From.Inner))
	}
	// Dividing in several steps rounds up as dividing in one does.
	factor, lead := a.From.Inner.Size, a.From.Lead
	whole := a.From.Whole
	for x := whole.From; a.From.Ragged && x != nil && !x.Merge && x.Ragged; x = whole.From {
		factor, lead, whole = factor*x.Inner.Size, x.Lead, x.Whole
	}
	dividend := l.extent(whole)
	if a.From.Ragged {
		dividend = dividend.Plus(l.constant(lead + factor - 1))
	}
	return kir.Apply(kir.Div, dividend, l.constant(factor))
}

// launchSize is the launch's extent along a binding, at the problem's shape.
func (l *lowerer) launchSize(b scheduler.Binding) int64 {
	if l.Launch[b] == nil {
		return 1
	}
	return l.Launch[b].Size
}
