package heuristics

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

const (
	// A prediction rests on up to Neighbours tuned shapes, within a [Distance] of Reach.
	Neighbours = 6
	Reach      = 3.0
	// keptWeight is how much a kept extent matters beside a reduced one, which shapes the whole tile.
	keptWeight = 0.5
)

// Distance says how unlike two canonical shapes of one rank are to tune. Each
// doubling adds 1 along a reduced axis, and a half along a kept one.
func Distance(a, b fusion.Shape, reduced fusion.Axes) (distance float64) {
	for axis := range a {
		distance += along(axis, a[axis], b[axis], reduced)
	}
	return distance
}

func along(axis int, a, b int64, reduced fusion.Axes) float64 {
	if a == b {
		return 0
	}
	doublings := math.Log(float64(max(a, b, 1))/float64(max(min(a, b), 1))) * math.Log2E
	if reduced.Has(axis) {
		return doublings
	}
	return keptWeight * doublings
}

// Shortlist keeps the [Neighbours] of a shape, out of those offered. A shape is
// not its own neighbour.
type Shortlist[T any] struct {
	Shape   fusion.Shape
	Reduced fusion.Axes
	// Nearest is in order of distance, and then of shape.
	Nearest []Neighbour[T]
}

// Neighbour is a shape, and whatever was offered with it.
type Neighbour[T any] struct {
	Shape    fusion.Shape
	Distance float64
	Value    T
}

// Limit is the distance beyond which an offer is in vain.
func (l *Shortlist[T]) Limit() float64 {
	if len(l.Nearest) < Neighbours {
		return Reach
	}
	return l.Nearest[Neighbours-1].Distance
}

// Offer puts a shape on the list, if it is near enough and not there yet.
func (l *Shortlist[T]) Offer(shape fusion.Shape, value T) {
	offered := Neighbour[T]{shape, Distance(l.Shape, shape, l.Reduced), value}
	if offered.Distance > l.Limit() || slices.Equal(shape, l.Shape) {
		return
	}
	place, listed := slices.BinarySearchFunc(l.Nearest, offered, func(a, b Neighbour[T]) int {
		return cmp.Or(cmp.Compare(a.Distance, b.Distance), slices.Compare(a.Shape, b.Shape))
	})
	if !listed {
		l.Nearest = slices.Insert(l.Nearest, place, offered)
		l.Nearest = l.Nearest[:min(len(l.Nearest), Neighbours)]
	}
}

// tree is a k-d tree in a slice: the middle of any part splits the rest of it.
type tree []node

type node struct {
	tunedShape
	// lo and hi bound the shapes of the node's part.
	lo, hi fusion.Shape
	axis   int
}

// leafSize shapes or fewer are not worth splitting.
const leafSize = 4

func newTree(shapes []tunedShape) tree {
	t := make(tree, len(shapes))
	t.split(shapes)
	return t
}

func (t tree) split(shapes []tunedShape) {
	if len(t) <= leafSize {
		for i := range t {
			t[i].tunedShape = shapes[i]
		}
		return
	}
	n, middle := node{lo: slices.Clone(shapes[0].shape), hi: slices.Clone(shapes[0].shape)}, len(t)/2
	for _, s := range shapes {
		for axis, extent := range s.shape {
			n.lo[axis], n.hi[axis] = min(n.lo[axis], extent), max(n.hi[axis], extent)
		}
	}
	for axis := range n.lo {
		if along(axis, n.lo[axis], n.hi[axis], 0) > along(n.axis, n.lo[n.axis], n.hi[n.axis], 0) {
			n.axis = axis
		}
	}
	slices.SortFunc(shapes, func(a, b tunedShape) int { return cmp.Compare(a.shape[n.axis], b.shape[n.axis]) })
	n.tunedShape = shapes[middle]
	t[middle] = n
	t[:middle].split(shapes[:middle])
	t[middle+1:].split(shapes[middle+1:])
}

// offer offers a list every shape that could get on it.
func (t tree) offer(list *Shortlist[[]leader]) {
	if len(t) <= leafSize {
		for i := range t {
			list.Offer(t[i].shape, t[i].leaders)
		}
		return
	}
	n, least := &t[len(t)/2], 0.0
	for axis, extent := range list.Shape {
		least += along(axis, extent, min(max(extent, n.lo[axis]), n.hi[axis]), list.Reduced)
	}
	if least > list.Limit() {
		return
	}
	near, far := t[:len(t)/2], t[len(t)/2+1:]
	if list.Shape[n.axis] > n.shape[n.axis] {
		near, far = far, near
	}
	near.offer(list)
	list.Offer(n.shape, n.leaders)
	far.offer(list)
}
