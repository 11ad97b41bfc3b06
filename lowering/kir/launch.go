package kir

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Eval computes an index that depends on no variables but these.
func (v Values) Eval(e *Expr) int64 {
	n, ok := e.Map(v.Of).Int64()
	if !ok {
		panic(fmt.Sprintf("kir: a %s is not known before the launch", e.Op))
	}
	return n
}

// Launch is how to run a kernel on one problem.
type Launch struct {
	Stages []Geometry

	// Regions gives the size of each buffer, and where it is if in the workspace.
	Regions []Region
	// The workspace's first ZeroBytes are to be zeroed before each launch.
	WorkspaceBytes, ZeroBytes int64
	// Values is the parameters that follow the buffers.
	Values []*Expr
	// Known has the same values, by their variables.
	Known Values
}

// Geometry is the launch of one stage.
type Geometry struct {
	Grid [3]int
	Shape
}

// Region is a buffer's place.
type Region struct {
	*Buffer
	Offset, Bytes int64
}

// Launch applies the launch rule, if the guard admits the problem's shape.
func (k *Kernel) Launch(p *fusion.Problem) (Launch, error) {
	if !k.Guard.Admits(p.Shape) || !k.Guard.AdmitsStrides(p) {
		return Launch{}, fmt.Errorf("the kernel for %s cannot run at %s", k.Guard, p.Shape)
	}
	l := Launch{Known: Values{}}
	pass := func(variable *Expr, bits uint64) {
		l.Known[variable] = Constant(variable.Type, bits)
		l.Values = append(l.Values, l.Known[variable])
	}
	for i, scalar := range k.Scalars {
		pass(scalar, scalar.Type.FromFloat(p.Arguments[i]))
	}
	for axis, extent := range k.Extents {
		if extent.Op == Var {
			pass(extent, extent.Type.FromInt(p.Shape[axis]))
		}
	}
	for _, stride := range k.Strides {
		pass(stride.Var, stride.Var.Type.FromInt(p.Layouts()[stride.Buffer].Strides[stride.Axis]))
	}
	for _, s := range k.Stages {
		l.Stages = append(l.Stages, Geometry{[3]int{int(l.Known.Eval(s.Grid[0])), int(l.Known.Eval(s.Grid[1])), 1}, s.Shape})
	}
	for _, b := range k.Buffers {
		l.Regions = append(l.Regions, Region{Buffer: b, Bytes: b.Len(l.Known) * int64(b.Type.Size())})
	}
	l.place(Counter)
	l.ZeroBytes = l.WorkspaceBytes
	l.place(Scratch)
	return l, nil
}

func (l *Launch) place(space Space) {
	const line = 128
	for i := range l.Regions {
		if r := &l.Regions[i]; r.Space == space {
			r.Offset = l.WorkspaceBytes
			l.WorkspaceBytes += scheduler.CeilDiv(r.Bytes, line) * line
		}
	}
}
