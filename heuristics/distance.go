package heuristics

import (
	"math"

	"github.com/autotune-dev/autotune/fusion"
)

// keptWeight is how much a kept extent matters beside a reduced one, which
// shapes the whole tile.
const keptWeight = 0.5

// Distance says how unlike two canonical shapes of one rank are to tune. A
// reduced extent that doubles adds 1.
func Distance(a, b fusion.Shape, reduced fusion.Axes) (distance float64) {
	for axis := range a {
		distance += weight(axis, reduced) * math.Abs(octave(a[axis])-octave(b[axis]))
	}
	return distance
}

func weight(axis int, reduced fusion.Axes) float64 {
	if reduced.Has(axis) {
		return 1
	}
	return keptWeight
}

func octave(extent int64) float64 { return math.Log2(float64(max(extent, 1))) }
