package kir

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Space is where a buffer lives.
type Space uint8

// The spaces. Those from Input on are global memory, passed by pointer.
const (
	Local Space = iota
	Shared
	Input
	Output
	Scratch // in the workspace
	Counter // in the workspace, and zero when the kernel starts
)

// IsGlobal reports whether every block sees the same memory.
func (s Space) IsGlobal() bool { return s >= Input }

// Buffer is an array. In a finished kernel it has one axis, or, if it is a
// single Local or Shared element, none.
type Buffer struct {
	Name  string
	Type  fusion.DType
	Space Space
	Shape []*Expr
}

// Len is the number of elements.
func (b *Buffer) Len(extents Values) int64 {
	n := int64(1)
	for _, extent := range b.Shape {
		n *= extents.Eval(extent)
	}
	return n
}

// Eval computes an index that depends on no variables but these.
func (v Values) Eval(e *Expr) int64 {
	n, ok := e.Map(v.Of).Int64()
	if !ok {
		panic(fmt.Sprintf("kir: a %s is not known before the launch", e.Op))
	}
	return n
}

// Kernel is a lowered schedule. Its parameters are, in order, Buffers, Scalars
// and those Extents that are variables.
type Kernel struct {
	Buffers []*Buffer // the problem's inputs, its outputs, then the workspace
	Scalars []*Expr
	Extents []*Expr // one for each axis of the problem
	Body    []Stmt

	Grid  [2]*Expr
	Block [3]int
	// MinResident blocks must fit on each multiprocessor.
	MinResident int
	// Cooperative reports whether blocks wait for each other.
	Cooperative bool
	Guard       scheduler.Guard
}

// Threads is the number of threads in a block.
func (k *Kernel) Threads() int { return k.Block[0] * k.Block[1] * k.Block[2] }

// Launch is how to run a kernel on one problem.
type Launch struct {
	Grid, Block [3]int
	Cooperative bool

	// Regions gives the size of each buffer, and where it is if in the workspace.
	Regions []Region
	// The workspace's first ZeroBytes are to be zeroed before each launch.
	WorkspaceBytes, ZeroBytes int64
	// Values is the parameters that follow the buffers.
	Values []*Expr
	// Known has the same values, by their variables.
	Known Values
}

// Region is a buffer's place.
type Region struct {
	*Buffer
	Offset, Bytes int64
}

// Launch applies the launch rule, if the guard admits the problem's shape.
func (k *Kernel) Launch(p *fusion.Problem) (Launch, error) {
	if !k.Guard.Admits(p.Shape) {
		return Launch{}, fmt.Errorf("the kernel for %s cannot run at %s", k.Guard, p.Shape)
	}
	l := Launch{Block: k.Block, Cooperative: k.Cooperative, Known: Values{}}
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
	l.Grid = [3]int{int(l.Known.Eval(k.Grid[0])), int(l.Known.Eval(k.Grid[1])), 1}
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
