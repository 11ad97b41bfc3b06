package library

import (
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// The general kernels take every extent at run time. No one kernel is both fast
// and precise on rows of every length, so each serves the rows up to a length:
// some with vectors, and the rest with none, for any alignment.
var (
	vectorLengths = []int64{1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 18}
	scalarLengths = []int64{1 << 4, 1 << 8, 1 << 12, 1 << 18, 1 << 26, mostElements}
	emptyLengths  = []int64{1 << 18, mostElements}
)

const (
	// typicalElements is the size of problem that a general kernel is chosen for.
	typicalElements = 1 << 24
	// Up to mostElements, which take 256 GiB in 16 bits, some kernel admits every
	// shape that has fewer than 2^31 rows.
	mostElements = 1 << 37
)

// plain lowers the plain configuration at a shape, with some extents unknown.
func (f *Family) plain(l *Library, shape fusion.Shape, dynamic fusion.Axes, aligned bool) (export.Kernel, error) {
	// A batch-invariant kernel must not give way to another as its batch grows.
	p := f.WithShape(shape)
	if p.Dynamic, p.Wide = dynamic, !aligned || f.BatchInvariant; aligned {
		p.Graph = withPitch(p.Graph, scheduler.VectorBytes)
	}
	s, err := scheduler.New(p, l.Device)
	if err != nil {
		return export.Kernel{}, err
	}
	c, err := measure.NewCandidate(s, s.Plain())
	return export.Kernel{Problem: p, Candidate: c}, err
}

// general adds a kernel that was not tuned.
func (f *Family) general(c export.Kernel, purpose string) Step {
	k := f.kernel(f.whole(), c)
	intern(&k.Notes, purpose+"; not timed")
	return Step{Kernel: k}
}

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
// innermost extent is odd.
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
	} else if *last > 1 {
		*last--
	}
	return shape
}

// steps offers the rung for a row's length and no other, since a workspace must
// suit every kernel that is offered.
func (l ladder) steps() (steps []Step, err error) {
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

// rung is the kernels for rows whose length lies between two. A fusion that also
// reduces its columns needs others as those grow.
func (l ladder) rung(shortest, length int64) (steps []Step, err error) {
	var last export.Kernel
	mostRows := min(mostElements/shortest, math.MaxInt32)
	for rows := max(typicalElements/length, 1); ; rows = min(rows<<8, mostRows) {
		if shape := l.shape(rows, min(length, fusion.MaxElements/rows)); steps == nil || !last.Kernel.Guard.Admits(shape) {
			if last, err = l.plain(l.library, shape, shape.Axes()&^l.empty, l.aligned); err != nil {
				return nil, err
			}
			steps = append(steps, l.general(last, l.purpose))
		}
		if l.aligned && !l.BatchInvariant || rows == mostRows {
			return steps, nil
		}
	}
}

func (f *Family) offerGeneral(l *Library) error {
	if f.BatchInvariant {
		if err := f.offerTunedLengths(l); err != nil {
			return err
		}
	}
	for _, kind := range []ladder{{f, l, "General", vectorLengths, true, 0}, {f, l, "General, for any alignment", scalarLengths, false, 0}} {
		steps, err := kind.steps()
		if err != nil {
			return err
		}
		f.Steps = append(f.Steps, steps...)
	}
	return nil
}

// offerTunedLengths keeps a tuned row's order of reduction in the batches that
// its winners do not admit.
func (f *Family) offerTunedLengths(l *Library) error {
	reduced, seen := reducedAxes(f.Graph), map[string]bool{}
	for _, w := range f.forms[0].winners { // a batch-invariant problem keeps its unit axes
		if row := w.shape.Select(reduced).String(); !seen[row] && !slices.Contains(w.shape, 0) {
			seen[row] = true
			c, err := f.plain(l, w.shape, w.shape.Axes()&^reduced, true)
			if err != nil {
				return err
			}
			f.Steps = append(f.Steps, f.general(c, "For any number of rows of "+row))
		}
	}
	return nil
}

// offerEmpty serves the shapes that have no elements but do have outputs, such
// as a sum of nothing.
func (f *Family) offerEmpty(l *Library) error {
	var all []Step
	for set := range int(f.Shape.Axes()) {
		kind := ladder{f, l, "For empty axes", emptyLengths, false, fusion.Axes(set + 1)}
		if !slices.ContainsFunc(f.Outputs, func(out fusion.Output) bool { return out.Axes&kind.empty == 0 }) {
			continue
		}
		if _, err := fusion.NewProblem(f.Graph, kind.shape(1, 1), f.Shape.Axes(), f.Arguments); err != nil {
			continue // the greatest of nothing has no value, so no kernel takes the call
		}
		steps, err := kind.steps()
		if err != nil {
			return err
		}
		all = append(all, steps...)
	}
	f.Steps = append(f.Steps, when(product(f.Shape.Axes())+" == 0", all, nil)...)
	return nil
}
