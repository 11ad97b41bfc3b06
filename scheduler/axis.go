package scheduler

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
)

// Axis is a range of positions: an axis of the problem (a root), or the result
// of a split or a merge. Tensors that are scheduled alike hold the same Axis.
type Axis struct {
	Name    string
	Size    int64 // at the problem's shape
	Dynamic bool  // whether the size is known only at run time
	Reduced bool  // whether it comes from the problem's reduced axes

	Roots fusion.Axes // the axes of the problem that it comes from
	Root  int         // the axis of the problem, if From is nil
	From  *Transform  // what made it
}

// Transform relates three axes: Whole = Outer * size(Inner) + Inner.
type Transform struct {
	Whole, Outer, Inner *Axis
	// Merge reports whether Whole is the result. Otherwise this is a split.
	Merge bool
	// Ragged reports whether a split reaches past the end of Whole.
	Ragged bool
	// Straddles reports whether this is a split into vectors that straddle runs of
	// memory. They start up to Lead positions before Whole does, by how the run lies.
	Straddles bool
	Lead      int64
}

// Binding says how the positions of an axis are visited.
type Binding uint8

// The bindings. Those from ThreadX on are parallel.
const (
	Serial Binding = iota
	Unroll
	Vector
	ThreadX
	ThreadY
	ThreadZ
	BlockX
	BlockY
	// Pass is the blocks that a split grid takes in turn. They are as independent
	// as any others, so until the loop is made it counts as parallel.
	Pass
	NumBindings
)

func (b Binding) String() string {
	return [...]string{"serial", "unroll", "vector", "threadIdx.x", "threadIdx.y", "threadIdx.z", "blockIdx.x", "blockIdx.y", "pass"}[b]
}

// IsParallel reports whether b is an index of a thread or of a block.
func (b Binding) IsParallel() bool { return b >= ThreadX }

// IsBlock reports whether b is an index of a block.
func (b Binding) IsBlock() bool { return b >= BlockX }

// Dim is one axis of a tensor's domain.
type Dim struct {
	*Axis
	Binding Binding
	Reduce  bool // whether the tensor is a reduction over it
}

func (d Dim) String() string {
	size, kind := fmt.Sprint(d.Size), ""
	if d.Dynamic {
		size = "?"
	}
	if d.Reduce {
		kind = "reduce "
	}
	return fmt.Sprintf("%s%s:%s %s", kind, d.Name, size, d.Binding)
}

func rootAxes(p *fusion.Problem, reduced fusion.Axes) []*Axis {
	roots := make([]*Axis, len(p.Shape))
	for i, extent := range p.Shape {
		roots[i] = &Axis{Name: fmt.Sprintf("axis%d", i), Size: max(extent, 1), Dynamic: p.Dynamic.Has(i), Reduced: reduced.Has(i), Roots: fusion.Axis(i), Root: i}
	}
	return roots
}
