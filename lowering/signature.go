package lowering

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// newLowerer starts a kernel with its parameters and its launch rule. A user's
// name always gets a prefix or a suffix, so that it cannot be a keyword.
func newLowerer(s *scheduler.Schedule) *lowerer {
	k := &kir.Kernel{MinResident: s.MinResident, Cooperative: s.Cooperative(s.Config), Guard: s.Guard}
	l := &lowerer{
		Schedule: s, kernel: k, index: fusion.I32,
		facts:   make(map[*scheduler.Op]*facts, len(s.Ops)),
		buffers: make(map[*scheduler.Tensor]*kir.Buffer, len(s.Ops)),
		vars:    map[*scheduler.Axis]*kir.Expr{},
		names:   map[string]bool{},
	}
	if s.Guard.Wide {
		l.index = fusion.I64
	}
	for _, op := range s.Ops {
		l.facts[op] = new(facts)
	}
	p := s.Problem
	for axis, extent := range p.Shape {
		k.Extents = append(k.Extents, l.constant(extent))
		if p.Dynamic.Has(axis) {
			k.Extents[axis] = kir.NewVar(scheduler.ExtentName(axis), l.index)
		}
	}
	for _, n := range p.Inputs {
		l.parameter("in_"+n.Name, n.Type, kir.Input, l.count(n.Axes))
	}
	for _, out := range p.Outputs {
		l.parameter("out_"+out.Name, out.Type, kir.Output, l.count(out.Axes))
	}
	for _, n := range p.Scalars {
		k.Scalars = append(k.Scalars, kir.NewVar(l.name("arg_"+n.Name), n.Type))
	}
	for i := range k.Block {
		k.Block[i] = int(l.launchSize(scheduler.ThreadX + scheduler.Binding(i)))
	}
	for i := range k.Grid {
		k.Grid[i] = l.extent(s.Launch[scheduler.BlockX+scheduler.Binding(i)])
	}
	return l
}

// parameter adds a buffer in global memory.
func (l *lowerer) parameter(name string, t fusion.DType, space kir.Space, shape ...*kir.Expr) *kir.Buffer {
	b := &kir.Buffer{Name: l.name(name), Type: t, Space: space, Shape: shape}
	l.kernel.Buffers = append(l.kernel.Buffers, b)
	return b
}

// name makes an identifier that the kernel does not have yet.
func (l *lowerer) name(wanted string) string {
	name := wanted
	for n := 2; l.names[name]; n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	l.names[name] = true
	return name
}

func (l *lowerer) constant(v int64) *kir.Expr { return kir.Int(l.index, v) }

// count is the product of some of the problem's extents.
func (l *lowerer) count(axes fusion.Axes) *kir.Expr {
	product := l.constant(1)
	for axis := range axes.All() {
		product = product.Times(l.kernel.Extents[axis])
	}
	return product
}

// extent is the size of an axis. That of a nil axis is 1.
func (l *lowerer) extent(a *scheduler.Axis) *kir.Expr {
	switch {
	case a == nil:
		return l.constant(1)
	case !a.Dynamic:
		return l.constant(a.Size)
	case a.From == nil:
		return l.kernel.Extents[a.Root]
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
