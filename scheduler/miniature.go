package scheduler

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// MiniatureBlocks is the most blocks along the kept axes that a split grid needs
// for a miniature to take several passes.
const MiniatureBlocks = 2

// Miniature is a shape on which every block of a configuration can be simulated
// quickly. It keeps the tails of the tiles, the alignment and the grid split.
// Within about budget elements, it has two blocks of rows and two steps along
// them. Extents are cut outermost first, and no more of them than is needed.
//
// Only where odd extents allow no cut that keeps the tails does it have other tails.
func (s *Scheduler) Miniature(c Config, budget int64) fusion.Shape {
	const leeway = 8
	shape := s.miniature(c, budget, true)
	if tiledCount(shape, shape.Axes()) > leeway*budget {
		if rough := s.miniature(c, budget, false); 2*tiledCount(rough, rough.Axes()) < tiledCount(shape, shape.Axes()) {
			return rough
		}
	}
	return shape
}

func (s *Scheduler) miniature(c Config, budget int64, keepTails bool) fusion.Shape {
	const fewestRows = 4
	f, shape := s.For(c), slices.Clone(s.Problem.Shape)
	t, reduced := f.Tile(c), f.Segment.Whole(f.Reduced)
	rows, length, period := max(t.Rows+1, fewestRows), t.Length+1, t.Length
	if c.KeptBlocks > 0 {
		rows = int64(min(c.KeptBlocks, MiniatureBlocks))*t.Rows + 1
	} else if 4*t.Rows*t.Length > budget {
		rows = min(t.Rows, f.Rows())
	}
	if 2*rows*t.Length > budget {
		// The last blocks of a row get nothing to add, but still take part.
		period = t.Length / int64(c.ReduceBlocks)
		length = max(min(t.Length, budget/rows), period+1)
	}
	for axis, extent := range shape {
		if axis > 0 && tiledCount(shape, shape.Axes()) <= budget/4 {
			break
		}
		group, least, tile := shape.Axes()&^reduced, rows, t.Rows
		if reduced.Has(axis) {
			group, least, tile = reduced, length, period
		}
		others := tiledCount(shape, group&^fusion.Axis(axis))
		step := int64(1)
		if keepTails {
			step = tile / gcd(tile, others)
		}
		if axis >= len(shape)-2 && c.Flat || axis == len(shape)-1 || f.Shifts(c) {
			unit := int64(max(lowBit(c.Vector), f.Widest())) // alignment stays as it is
			step *= unit / gcd(step, unit)
		}
		if floor := max(CeilDiv(least, others), 2); extent > floor && (!c.Flat || axis < len(shape)-1) {
			shape[axis] -= (extent - floor) / step * step
		}
	}
	return shape
}
