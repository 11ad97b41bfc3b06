package scheduler

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// Guard is the shapes, strides and alignment for which a kernel is right.
type Guard struct {
	// Shape gives the extents that are not Dynamic. The others are at least 1.
	Shape   fusion.Shape
	Dynamic fusion.Axes
	// Each tensor, and each stride, is aligned to Vector of its elements, or to 16
	// bytes if that is less.
	Vector int
	// Wide reports whether indices have 64 bits. If not, the shape has fewer
	// than 2^31 elements when it is rounded up to whole tiles.
	Wide bool

	tilings []tiling       // one for each launch
	strided []*fusion.Node // inputs
}

// tiling is what one launch asks of the whole problem's shape.
type tiling struct {
	kept, reduced span
	// The product of the extents of the axes divided is a multiple of divisor.
	divided fusion.Axes
	divisor int64
}

// span is a group of axes, of which there may be at most limit positions in
// whole tiles. It has constant positions for each of theirs.
type span struct {
	Padding
	outer, inner    fusion.Axes
	constant, limit int64
}

func (s span) padded(shape fusion.Shape) int64 {
	return s.apply(tiledCount(shape, s.outer), s.constant*tiledCount(shape, s.inner))
}

func guard(p *fusion.Problem, launches []*Schedule) Guard {
	g := Guard{Shape: p.Shape, Dynamic: p.Dynamic, Vector: 1}
	for _, s := range launches {
		g.tilings, g.Vector = append(g.tilings, s.tiling()), max(g.Vector, lowBit(s.Config.Vector))
		if s.Regroups(s.Config) {
			g.Vector = max(g.Vector, s.Widest())
		}
	}
	g.strided = slices.DeleteFunc(slices.Clone(p.Inputs), func(in *fusion.Node) bool { return in.Pitch == 0 })
	g.Wide = p.Wide || !g.Admits(p.Shape) || !g.AdmitsStrides(p) || slices.ContainsFunc(p.Outputs, func(out fusion.Output) bool { return out.Pitch > 0 })
	return g
}

func (s *Schedule) tiling() tiling {
	c, t, whole := &s.Config, &s.tile, s.Segment.Whole
	group := func(axes fusion.Axes, p Padding, limit int64) span {
		sp := span{p, whole(axes &^ axes.Last()), whole(axes.Last()), 1, limit}
		if axes != 0 && whole(axes) == 0 {
			sp.constant = tiledCount(s.Problem.Shape, axes) // partial results
		}
		return sp
	}
	result := tiling{
		kept:    group(s.Kept, t.kept, s.maxRowBlocks(c, t)*t.Rows),
		reduced: group(s.Reduced, t.reduced, min(s.maxSteps(c, t), math.MaxInt64/t.Length)*t.Length),
		divided: whole(fusion.Axis(s.innermost())), divisor: int64(c.Vector),
	}
	result.kept.Step *= int64(max(c.KeptBlocks, 1)) // the grid goes on to the end of the last pass
	switch {
	case c.Flat:
		result.divided, result.divisor = whole(fusion.Axis(s.innermost()-1)), int64(s.runs(*c))
	case s.Shifts(*c):
		result.divided = whole(s.Problem.Shape.Axes())
	case s.Peels(*c) || result.divided == 0:
		result.divisor = 1
	}
	return result
}

// Admits reports whether the kernel is right for a canonical shape.
func (g Guard) Admits(shape fusion.Shape) bool {
	if len(shape) != len(g.Shape) {
		return false
	}
	for axis, extent := range shape {
		if dynamic := g.Dynamic.Has(axis); dynamic && extent < 1 || !dynamic && extent != g.Shape[axis] {
			return false
		}
	}
	for _, t := range g.tilings {
		rows, length := t.kept.padded(shape), t.reduced.padded(shape)
		if shape.Count(t.divided)%t.divisor != 0 || rows > t.kept.limit || length > t.reduced.limit || !g.Wide && rows > math.MaxInt32/length {
			return false
		}
	}
	return true
}

// Alignment is the bytes to which a tensor of a type must be aligned.
func (g Guard) Alignment(t fusion.DType) int { return min(g.Vector*t.Size(), VectorBytes) }

// multiple is what divides an input's strides.
func (g Guard) multiple(in *fusion.Node) int64 {
	return int64(min(g.Alignment(in.Type)/in.Type.Size(), in.Pitch))
}

// AdmitsStrides reports whether the kernel is right for a problem's strides.
func (g Guard) AdmitsStrides(p *fusion.Problem) bool {
	for _, in := range g.strided {
		strides, reach := p.InputLayout(in).Strides, tiledCount(p.Shape, in.Axes.Last())
		for axis := range (in.Axes &^ in.Axes.Last()).All() {
			if reach += strides[axis] * p.Shape[axis]; p.Shape[axis] > 1 && strides[axis]%g.multiple(in) != 0 {
				return false
			}
		}
		if !g.Wide && reach > math.MaxInt32 {
			return false
		}
	}
	return true
}

// ExtentName is what kernels and guards call the run-time extent of an axis.
func ExtentName(axis int) string { return fmt.Sprintf("n%d", axis) }

// StrideName is what they call a tensor's stride along an axis.
func StrideName(tensor string, axis int) string { return fmt.Sprintf("stride%d_%s", axis, tensor) }

// Conditions is what Admits and AdmitsStrides ask of the run-time extents and
// strides, as C expressions in 64-bit variables, to be tested in order.
func (g Guard) Conditions() (conditions []string) {
	require := func(axes fusion.Axes, format string, operands ...string) {
		condition := strings.NewReplacer("A", operands[0], "B", operands[1]).Replace(format)
		if axes&g.Dynamic != 0 && !slices.Contains(conditions, condition) {
			conditions = append(conditions, condition)
		}
	}
	for _, t := range g.tilings {
		if t.divisor > 1 {
			require(t.divided, "A % B == 0", g.product(t.divided), fmt.Sprint(t.divisor))
		}
		for _, s := range []span{t.kept, t.reduced} {
			if s.limit < 2*fusion.MaxElements {
				require(s.outer|s.inner, "A <= B", g.padded(s), fmt.Sprint(s.limit))
			}
		}
		if !g.Wide {
			require(t.kept.outer|t.kept.inner|t.reduced.outer|t.reduced.inner, "A <= 2147483647 / (B)", g.padded(t.kept), g.padded(t.reduced))
		}
	}
	for _, in := range g.strided {
		reach := []string{g.product(in.Axes.Last())}
		for axis := range (in.Axes &^ in.Axes.Last()).All() {
			stride, extent := StrideName(in.Name, axis), g.product(fusion.Axis(axis))
			if reach = append(reach, stride+" * "+extent); g.multiple(in) > 1 {
				conditions = append(conditions, fmt.Sprintf("(%s %% %d == 0 || %s == 1)", stride, g.multiple(in), extent))
			}
		}
		if !g.Wide {
			conditions = append(conditions, strings.Join(reach, " + ")+" <= 2147483647")
		}
	}
	return conditions
}

func (g Guard) product(axes fusion.Axes) string {
	var factors []string
	for axis := range (axes & g.Dynamic).All() {
		factors = append(factors, ExtentName(axis))
	}
	if fixed := tiledCount(g.Shape, axes&^g.Dynamic); fixed > 1 || factors == nil {
		factors = append(factors, fmt.Sprint(fixed))
	}
	return strings.Join(factors, " * ")
}

func (g Guard) padded(s span) string {
	if (s.outer|s.inner)&g.Dynamic == 0 {
		return fmt.Sprint(s.padded(g.Shape))
	}
	rounded := func(text string, lead, step int64) string {
		if step == 1 {
			return text
		}
		return fmt.Sprintf("(%s + %d) / %d * %d", text, lead+step-1, step, step)
	}
	text := rounded(g.product(s.inner), s.Lead, s.InnerStep)
	if s.outer != 0 {
		text = fmt.Sprintf("%s * (%s)", rounded(g.product(s.outer), 0, s.OuterStep), text)
	}
	return rounded(text, 0, s.Step)
}

func (g Guard) String() string {
	extents := make([]string, len(g.Shape))
	for axis, extent := range g.Shape {
		if extents[axis] = fmt.Sprint(extent); g.Dynamic.Has(axis) {
			extents[axis] = ExtentName(axis)
		}
	}
	terms := append([]string{"shape " + strings.Join(extents, " x ")}, g.Conditions()...)
	if g.Vector > 1 {
		terms = append(terms, fmt.Sprintf("tensors aligned to %d elements or 16 bytes", g.Vector))
	}
	return strings.Join(terms, ", ")
}
