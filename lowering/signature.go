package lowering

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// signature is what the stages of a kernel share: its parameters.
type signature struct {
	kernel *kir.Kernel
	index  fusion.DType // the type of positions and offsets
	names  map[string]bool

	// By the names that the problem gives them. A temporary is an output of one
	// stage, and an input of later ones.
	inputs, outputs map[string]*kir.Buffer
	scalars         map[string]*kir.Expr
	strides         map[*kir.Buffer]*[fusion.MaxRank]*kir.Expr
}

// newSignature starts a kernel. A user's name always gets a prefix or a suffix,
// so that it cannot be a keyword.
func newSignature(plan *scheduler.Plan) *signature {
	k, p := &kir.Kernel{Guard: plan.Guard}, plan.Problem
	s := &signature{
		kernel: k, index: fusion.I32, names: map[string]bool{}, scalars: map[string]*kir.Expr{},
		inputs: map[string]*kir.Buffer{}, outputs: map[string]*kir.Buffer{}, strides: map[*kir.Buffer]*[fusion.MaxRank]*kir.Expr{},
	}
	if plan.Guard.Wide {
		s.index = fusion.I64
	}
	for axis, extent := range p.Shape {
		k.Extents = append(k.Extents, s.constant(extent))
		if p.Dynamic.Has(axis) {
			k.Extents[axis] = kir.NewVar(scheduler.ExtentName(axis), s.index)
		}
	}
	tensor := func(prefix, name string, n *fusion.Node, pitch int, space kir.Space) *kir.Buffer {
		b := s.parameter(prefix+name, n.Type, space, s.product(k.Extents, n.Axes))
		if pitch > 0 {
			s.addStrides(b, name, n.Axes, p.Shape.Count(n.Axes) == 0)
		}
		return b
	}
	for _, n := range p.Inputs {
		s.inputs[n.Name] = tensor("in_", n.Name, n, n.Pitch, kir.Input)
	}
	for _, out := range p.Outputs {
		s.outputs[out.Name] = tensor("out_", out.Name, out.Node, out.Pitch, kir.Output)
	}
	for _, n := range p.Scalars {
		s.scalars[n.Name] = kir.NewVar(s.name("arg_"+n.Name), n.Type)
		k.Scalars = append(k.Scalars, s.scalars[n.Name])
	}
	return s
}

// addStrides gives the latest buffer a parameter for each stride but the innermost.
func (s *signature) addStrides(b *kir.Buffer, name string, axes fusion.Axes, empty bool) {
	k, strides, span := s.kernel, new([fusion.MaxRank]*kir.Expr), s.constant(1)
	for axis := range axes.All() {
		if strides[axis] = s.constant(1); fusion.Axis(axis) != axes.Last() {
			strides[axis] = kir.NewVar(s.name(scheduler.StrideName(name, axis)), s.index)
			k.Strides = append(k.Strides, kir.Stride{Var: strides[axis], Buffer: len(k.Buffers) - 1, Axis: axis})
		}
		span = span.Plus(minus(k.Extents[axis], s.constant(1)).Times(strides[axis]))
	}
	if s.strides[b] = strides; !empty {
		b.Shape[0] = span
	}
}

// parameter adds a buffer in global memory.
func (s *signature) parameter(name string, t fusion.DType, space kir.Space, shape ...*kir.Expr) *kir.Buffer {
	b := &kir.Buffer{Name: s.name(name), Type: t, Space: space, Shape: shape}
	s.kernel.Buffers = append(s.kernel.Buffers, b)
	return b
}

// name makes an identifier that the kernel does not have yet.
func (s *signature) name(wanted string) string {
	name := wanted
	for n := 2; s.names[name]; n++ {
		name = fmt.Sprintf("%s_%d", wanted, n)
	}
	s.names[name] = true
	return name
}

func (s *signature) constant(v int64) *kir.Expr { return kir.Int(s.index, v) }

func (s *signature) product(extents []*kir.Expr, axes fusion.Axes) *kir.Expr {
	product := s.constant(1)
	for axis := range axes.All() {
		product = product.Times(extents[axis])
	}
	return product
}
