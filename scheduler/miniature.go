package scheduler

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// Miniature is a shape on which every block of a configuration can be simulated
// quickly. It keeps the tails of the tiles, the alignment and the grid split.
// Within about budget elements, it has two blocks of rows and two steps along
// them. Extents are cut outermost first, and no more of them than is needed.
func (s *Scheduler) Miniature(c Config, budget int64) fusion.Shape {
	const fewestRows = 4
	t, shape := s.Tile(c), slices.Clone(s.Problem.Shape)
	rows, length, period := max(t.Rows+1, fewestRows), t.Length+1, t.Length
	if 4*t.Rows*t.Length > budget {
		rows = min(t.Rows, s.Rows())
	}
	if 2*rows*t.Length > budget && !c.Persistent {
		// The last blocks of a row get nothing to add, but still take part.
		period = t.Length / int64(c.ReduceBlocks)
		length = max(min(t.Length, budget/rows), period+1)
	}
	for axis, extent := range shape {
		if axis > 0 && tiledCount(shape, shape.Axes()) <= budget/4 {
			break
		}
		group, least, tile := s.Kept, rows, t.Rows
		if s.Reduced.Has(axis) {
			group, least, tile = s.Reduced, length, period
		}
		others := tiledCount(shape, group&^fusion.Axis(axis))
		step := tile / gcd(tile, others)
		if axis == s.innermost() {
			step *= int64(c.Vector) / gcd(step, int64(c.Vector))
		}
		if floor := max(CeilDiv(least, others), 2); extent > floor {
			shape[axis] -= (extent - floor) / step * step
		}
	}
	return shape
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
