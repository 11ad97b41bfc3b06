package scheduler

import (
	"fmt"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// Guard is the shapes and the alignment for which a kernel is right.
type Guard struct {
	// Shape gives the extents that are not Dynamic. The others are at least 1.
	Shape   fusion.Shape
	Dynamic fusion.Axes
	// Each tensor is aligned to Vector of its elements, or to 16 bytes if that is
	// less. Unless Peeled, Vector also divides the innermost extent.
	Vector int
	Peeled bool
	// MaxRows and MaxLength bound the products of the kept and reduced extents.
	MaxRows, MaxLength int64
	// Wide reports whether indices have 64 bits. If not, the shape has fewer
	// than 2^31 elements when it is rounded up to whole tiles.
	Wide bool

	reduced fusion.Axes
	tile    Tile
}

func (s *Scheduler) guard(c Config) Guard {
	t := s.Tile(c)
	return Guard{
		Shape: s.Problem.Shape, Dynamic: s.Problem.Dynamic, Vector: c.Vector, Peeled: s.Peels(c.Vector),
		MaxRows: s.maxRowBlocks(c) * t.Rows, MaxLength: s.maxSteps(c)*t.Length - t.lead,
		Wide:    !t.fitsInt32(s.Rows(), s.RowLength()),
		reduced: s.Reduced, tile: t,
	}
}

// Admits reports whether the kernel is right for a canonical shape.
func (g Guard) Admits(shape fusion.Shape) bool {
	if len(shape) != len(g.Shape) || !g.Peeled && shape[len(shape)-1]%int64(g.Vector) != 0 {
		return false
	}
	for axis, extent := range shape {
		if dynamic := g.Dynamic.Has(axis); dynamic && extent < 1 || !dynamic && extent != g.Shape[axis] {
			return false
		}
	}
	rows, length := tiledCount(shape, shape.Axes()&^g.reduced), tiledCount(shape, g.reduced)
	return rows <= g.MaxRows && length <= g.MaxLength && (g.Wide || g.tile.fitsInt32(rows, length))
}

// ExtentName is what kernels and guards call the run-time extent of an axis.
func ExtentName(axis int) string { return fmt.Sprintf("n%d", axis) }

func (g Guard) String() string {
	product := func(axes fusion.Axes) string {
		var factors []string
		for axis := range axes.All() {
			if g.Dynamic.Has(axis) {
				factors = append(factors, ExtentName(axis))
			} else {
				factors = append(factors, fmt.Sprint(g.Shape[axis]))
			}
		}
		return strings.Join(factors, " x ")
	}
	all := g.Shape.Axes()
	terms := []string{"shape " + product(all)}
	if g.Dynamic&^g.reduced != 0 {
		terms = append(terms, fmt.Sprintf("%s <= %d", product(all&^g.reduced), g.MaxRows))
	}
	if g.Dynamic&g.reduced != 0 {
		terms = append(terms, fmt.Sprintf("%s <= %d", product(g.reduced), g.MaxLength))
	}
	if last := len(g.Shape) - 1; g.Vector > 1 && !g.Peeled && g.Dynamic.Has(last) {
		terms = append(terms, fmt.Sprintf("%s %% %d == 0", ExtentName(last), g.Vector))
	}
	if !g.Wide {
		terms = append(terms, "under 2^31 elements in whole tiles")
	}
	if g.Vector > 1 {
		terms = append(terms, fmt.Sprintf("tensors aligned to %d elements or 16 bytes", g.Vector))
	}
	return strings.Join(terms, ", ")
}
