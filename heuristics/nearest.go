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
		// As a ratio, so that equal steps up and down tie exactly.
		if lo, hi := max(min(a[axis], b[axis]), 1), max(a[axis], b[axis], 1); lo < hi {
			distance += weight(axis, reduced) * math.Log(float64(hi)/float64(lo)) * math.Log2E
		}
	}
	return distance
}

func weight(axis int, reduced fusion.Axes) float64 {
	if reduced.Has(axis) {
		return 1
	}
	return keptWeight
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
