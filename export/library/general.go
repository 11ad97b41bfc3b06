package library

import (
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
			kind := ladder{Family: f, library: l, purpose: "For any number of rows of " + row, aligned: true}
			steps, err := kind.grow(1, mostElements/w.shape.Count(reduced), w.shape.Axes()&^reduced, func(rows int64) fusion.Shape {
				shape := slices.Clone(w.shape)
				for axis := range (shape.Axes() &^ reduced).First().All() {
					shape[axis] = max(shape[axis], rows)
				}
				return shape
			})
			if err != nil {
				return err
			}
			f.Steps = append(f.Steps, steps...)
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
