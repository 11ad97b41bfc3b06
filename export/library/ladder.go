package library

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// ladder is the general kernels for one kind of call.
type ladder struct {
	*Family
	library *Library
	purpose string
	lengths []int64
	aligned bool
	// empty axes have the extent 0, which is a constant of their kernels.
	empty fusion.Axes
}

// shape has about so many rows of a length. Unless it is to be aligned, its
// extents are odd.
func (l ladder) shape(rows, length int64) fusion.Shape {
	shape, reduced := make(fusion.Shape, len(l.Shape)), reducedAxes(l.Graph)
	for axis := range (shape.Axes() &^ l.empty).All() {
		switch shape[axis] = 1; fusion.Axis(axis) {
		case (reduced &^ l.empty).Last():
			shape[axis] = length
		case (shape.Axes() &^ l.empty &^ reduced).Last():
			shape[axis] = rows
		}
	}
	if last := &shape[len(shape)-1]; l.aligned {
		*last = max(*last, scheduler.VectorBytes)
		return shape
	}
	return odd(shape)
}

// odd lowers the even extents by one, which no vector then divides, in any launch.
func odd(shape fusion.Shape) (lowered fusion.Shape) {
	for _, extent := range shape {
		if extent > 0 {
			extent = (extent - 1) | 1
		}
		lowered = append(lowered, extent)
	}
	return lowered
}

func (l ladder) steps() ([]Step, error) {
	steps, err := l.byLength()
	if l.aligned || !l.tangled() {
		return steps, err
	}
	return append(steps, l.cover()...), err
}

// byLength offers the rung for a row's length and no other, since a workspace
// must suit every kernel that is offered.
func (l ladder) byLength() (steps []Step, err error) {
	reduced := reducedAxes(l.Graph) &^ l.empty
	if reduced == 0 {
		return l.rung(1, 1)
	}
	rungs := make([][]Step, len(l.lengths))
	shortest := l.lengths[0]
	for i, length := range l.lengths {
		if rungs[i], err = l.rung(shortest, length); err != nil {
			return nil, err
		}
		shortest = length
	}
	for i, rung := range slices.Backward(rungs) {
		if i+1 == len(rungs) || !slices.EqualFunc(rung, rungs[i+1], Step.equal) {
			steps = when(fmt.Sprintf("%s <= %d", product(reduced), l.lengths[i]), rung, steps)
		}
	}
	return steps, nil
}

// rung is the kernels for rows whose length lies between two.
func (l ladder) rung(shortest, length int64) ([]Step, error) {
	return l.grow(max(typicalElements/length, 1), mostElements/shortest, l.Shape.Axes()&^l.empty, func(rows int64) fusion.Shape {
		return l.shape(rows, min(length, fusion.MaxElements/rows))
	})
}

// grow is a kernel for some rows, and then those for more, up to a limit: a fusion
// that also reduces its columns needs others as those grow. An aligned kernel
// can leave that to the rest, unless its order of reduction must hold.
func (l ladder) grow(rows, most int64, dynamic fusion.Axes, shapeOf func(rows int64) fusion.Shape) (steps []Step, err error) {
	var last export.Kernel
	for most = min(most, math.MaxInt32); ; rows = min(rows<<8, most) {
		if shape := shapeOf(rows); steps == nil || !last.Kernel.Guard.Admits(shape) {
			if last, err = l.plain(l.library, shape, dynamic, l.aligned); err != nil {
				return nil, err
			}
			steps = append(steps, l.general(last, l.purpose))
		}
		if l.aligned && !l.BatchInvariant || rows >= most {
			return steps, nil
		}
	}
}

// tangled reports whether the fusion reduces more than its rows and its columns,
// so that a row's length does not settle which kernel will do.
func (l ladder) tangled() bool {
	reduced := reducedAxes(l.Graph)
	return slices.ContainsFunc(l.Nodes, func(n *fusion.Node) bool {
		return n.Op.IsReduction() && n.Over != reduced && n.Over != l.Shape.Axes()&^reduced
	})
}

// cover is kernels that between them admit every shape whose extents, each rounded
// up to a power of 16, multiply to at most 2^48, if any kernel can. One with no
// vectors admits all shapes below its own, so only the largest need be tried.
// Those that split their rows least come first, as they need the least workspace.
func (l ladder) cover() (steps []Step) {
	var kernels []export.Kernel
	shape, dynamic := make(fusion.Shape, len(l.Shape)), l.Shape.Axes()&^l.empty
	var share func(axes fusion.Axes, bits int)
	share = func(axes fusion.Axes, bits int) {
		for axis := range axes.First().All() {
			for taken := 0; taken <= bits; taken += 4 {
				shape[axis] = 1 << taken
				share(axes&^axes.First(), bits-taken)
			}
		}
		if axes != 0 || bits > 0 || slices.ContainsFunc(kernels, func(k export.Kernel) bool { return k.Kernel.Guard.Admits(shape) }) {
			return
		}
		if k, tooLarge := l.plain(l.library, odd(shape), dynamic, false); tooLarge == nil {
			kernels = append(kernels, k)
		}
	}
	for _, bits := range []int{16, 28, 36, 48} {
		share(dynamic, bits)
	}
	parts := func(k export.Kernel) (n int) {
		for _, stage := range k.Kernel.Stages {
			n += stage.Parts
		}
		return n
	}
	slices.SortStableFunc(kernels, func(a, b export.Kernel) int { return cmp.Compare(parts(a), parts(b)) })
	for _, k := range kernels {
		steps = append(steps, l.general(k, l.purpose))
	}
	return steps
}
