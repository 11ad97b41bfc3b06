package kir

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Space is where a buffer lives.
type Space uint8

// The spaces. Those from Input on are global memory, passed by pointer.
const (
	Local Space = iota
	Shared
	Staging // shared memory too, but of the size that the launch asks for
	Input
	Output
	Scratch // in the workspace
	Counter // in the workspace, and zero when the kernel starts
)

// IsShared reports whether the threads of a block see the same memory, and no others.
func (s Space) IsShared() bool { return s == Shared || s == Staging }

// IsGlobal reports whether every block sees the same memory.
func (s Space) IsGlobal() bool { return s >= Input }

// Buffer is an array. In a finished kernel it has one axis, or, if it is a
// single Local or Shared element, none.
type Buffer struct {
	Name  string
	Type  fusion.DType
	Space Space
	Shape []*Expr
	// Offset is the byte at which a Staging buffer begins.
	Offset int
}

// Len is the number of elements.
func (b *Buffer) Len(extents Values) int64 {
	n := int64(1)
	for _, extent := range b.Shape {
		n *= extents.Eval(extent)
	}
	return n
}

// Kernel is a lowered plan.
type Kernel struct {
	Buffers []*Buffer // the problem's inputs, its outputs, then the workspace
	Scalars []*Expr
	Extents []*Expr // one for each axis of the problem
	Strides []Stride
	// Stages are launched in order, on one stream, with the same arguments.
	Stages []*Stage
	Guard  scheduler.Guard
}

// Stride is a strided tensor's stride along one of the problem's axes.
type Stride struct {
	Var          *Expr
	Buffer, Axis int
}

// Values lists the parameters that follow the buffers: the scalars, those
// extents that are variables, and the strides.
func (k *Kernel) Values() []*Expr {
	values := slices.DeleteFunc(slices.Concat(k.Scalars, k.Extents), func(e *Expr) bool { return e.Op != Var })
	for _, stride := range k.Strides {
		values = append(values, stride.Var)
	}
	return values
}

// Stage is one entry point of a kernel.
type Stage struct {
	Body []Stmt
	Grid [2]*Expr
	Shape
}

// Shape is all of a stage's launch that does not depend on the problem's extents.
type Shape struct {
	Block [3]int
	// Cluster is the blocks of a cluster along x and y. The entry point declares it,
	// but above [scheduler.PortableCluster] blocks the caller must opt in.
	Cluster [2]int
	// StagingBytes is the dynamic shared memory. The caller must opt in to it.
	StagingBytes int
	// Cooperative reports whether blocks wait for each other through global memory.
	Cooperative bool
	// MinResident blocks must fit on each multiprocessor.
	MinResident int
	// Parts is the number of blocks that share a row.
	Parts int
}

// Threads is the number of threads in a block.
func (s Shape) Threads() int { return s.Block[0] * s.Block[1] * s.Block[2] }

// ClusterSize is the number of blocks in a cluster, and 1 if there is none.
func (s Shape) ClusterSize() int { return max(s.Cluster[0]*s.Cluster[1], 1) }
