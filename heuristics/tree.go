package heuristics

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// tree is a k-d tree in a slice: the middle shape of any part splits the rest of it.
type tree struct {
	shapes []tunedShape
	// spans has, for each shape and then each axis, all that a search looks at on its
	// way. Being small and in one piece, they stay in the cache.
	spans []span
}

// span is logarithms of extents: a shape's own, and the bounds of the part that it splits.
type span struct{ own, lo, hi float32 }

func octave(extent int64) float32 { return float32(math.Log2(float64(max(extent, 1)))) }

func newTree(shapes []tunedShape) tree {
	t := tree{shapes, make([]span, len(shapes)*len(shapes[0].shape))}
	t.split(0, len(shapes))
	return t
}

func (t tree) spansOf(i int) []span {
	rank := len(t.spans) / len(t.shapes)
	return t.spans[i*rank:][:rank]
}

// split arranges a part, along its widest axis.
func (t tree) split(from, to int) {
	if from == to {
		return
	}
	part, middle := t.shapes[from:to], (from+to)/2
	spans, widest := t.spansOf(middle), 0
	along := func(axis int) func(a, b tunedShape) int {
		return func(a, b tunedShape) int { return cmp.Compare(a.shape[axis], b.shape[axis]) }
	}
	for axis := range spans {
		s := &spans[axis]
		s.lo, s.hi = octave(slices.MinFunc(part, along(axis)).shape[axis]), octave(slices.MaxFunc(part, along(axis)).shape[axis])
		if s.hi-s.lo > spans[widest].hi-spans[widest].lo {
			widest = axis
		}
	}
	slices.SortFunc(part, along(widest))
	for axis, extent := range t.shapes[middle].shape {
		spans[axis].own = octave(extent)
	}
	t.split(from, middle)
	t.split(middle+1, to)
}

// walk is a search of a tree, for the shapes that can get on a list.
type walk struct {
	tree
	list             *Shortlist[[]leader]
	octaves, weights [fusion.MaxRank]float32
}

func (t tree) offer(list *Shortlist[[]leader]) {
	w := walk{tree: t, list: list}
	for axis, extent := range list.Shape {
		w.octaves[axis], w.weights[axis] = octave(extent), float32(weight(axis, list.Reduced))
	}
	w.visit(0, len(t.shapes), w.gap(0, len(t.shapes)))
}

// outside is how far x lies outside an interval.
func outside(x, lo, hi float32) float32 {
	if x < lo {
		return lo - x
	} else if x > hi {
		return x - hi
	}
	return 0
}

// gap is the least distance that a shape of a part can have.
func (w *walk) gap(from, to int) (gap float32) {
	if from == to {
		return math.MaxFloat32
	}
	for axis, s := range w.spansOf((from + to) / 2) {
		gap += w.weights[axis] * outside(w.octaves[axis], s.lo, s.hi)
	}
	return gap
}

func (w *walk) reaches(distance float32) bool {
	const rounding = 1e-4
	return float64(distance) <= w.list.Limit()+rounding
}

func (w *walk) visit(from, to int, gap float32) {
	if !w.reaches(gap) {
		return
	}
	middle := (from + to) / 2
	if below, above := w.gap(from, middle), w.gap(middle+1, to); below <= above {
		w.visit(from, middle, below)
		w.visit(middle+1, to, above)
	} else {
		w.visit(middle+1, to, above)
		w.visit(from, middle, below)
	}
	var own float32
	for axis, s := range w.spansOf(middle) {
		own += w.weights[axis] * outside(w.octaves[axis], s.own, s.own)
	}
	if w.reaches(own) {
		w.list.Offer(w.shapes[middle].shape, w.shapes[middle].leaders)
	}
}
