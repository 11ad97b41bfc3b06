package library

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// Step is a statement of a dispatcher: an offer of a Kernel, which takes the
// call if it can, or else a branch. Expressions are in C, over the array n of
// the family's extents.
type Step struct {
	Kernel     *Kernel
	If         string
	Then, Else []Step
}

func when(condition string, then, otherwise []Step) []Step {
	if slices.EqualFunc(then, otherwise, Step.equal) {
		return then
	}
	if len(then) == 1 && then[0].Kernel == nil && then[0].Else == nil && otherwise == nil {
		return []Step{{If: condition + " && " + then[0].If, Then: then[0].Then}}
	}
	return []Step{{If: condition, Then: then, Else: otherwise}}
}

func (s Step) equal(t Step) bool {
	return s.Kernel == t.Kernel && s.If == t.If && slices.EqualFunc(s.Then, t.Then, Step.equal) && slices.EqualFunc(s.Else, t.Else, Step.equal)
}

// productOf multiplies some elements of an array.
func productOf(array string, axes fusion.Axes) string {
	if axes == 0 {
		return "1"
	}
	var factors []string
	for axis := range axes.All() {
		factors = append(factors, fmt.Sprintf("%s[%d]", array, axis))
	}
	return strings.Join(factors, " * ")
}

func product(axes fusion.Axes) string { return productOf("n", axes) }

// region is the shapes from lo to hi, with what a dispatcher does at them.
type region struct {
	lo, hi fusion.Shape
	steps  []Step
}

// decide makes a search tree that takes the steps of the regions that have a
// shape, in their order. Its depth is the logarithm of their number.
func decide(extents []string, regions []region) []Step {
	rank := len(extents)
	return cell{extents, make(fusion.Shape, rank), slices.Repeat(fusion.Shape{math.MaxInt64}, rank)}.decide(regions)
}

// cell is the shapes that reach a branch.
type cell struct {
	extents []string
	lo, hi  fusion.Shape
}

func (c cell) misses(r region) bool {
	for axis := range c.lo {
		if r.hi[axis] < c.lo[axis] || c.hi[axis] < r.lo[axis] {
			return true
		}
	}
	return false
}

func (c cell) decide(all []region) (steps []Step) {
	regions := slices.DeleteFunc(slices.Clone(all), c.misses)
	// Inner extents come first, since they part the regions without cutting any.
	for axis := range slices.Backward(c.lo) {
		if cuts := c.cuts(axis, regions); cuts != nil {
			return c.branch(axis, cuts, regions)
		}
	}
	for _, r := range regions {
		steps = append(steps, r.steps...)
	}
	return steps
}

// part is the cell's shapes that have an extent from lo to hi.
func (c cell) part(axis int, lo, hi int64) cell {
	c.lo, c.hi = slices.Clone(c.lo), slices.Clone(c.hi)
	c.lo[axis], c.hi[axis] = lo, hi
	return c
}

func (c cell) branch(axis int, cuts []int64, regions []region) []Step {
	test := func(operator string, value int64) string {
		return fmt.Sprintf("%s %s %d", c.extents[axis], operator, value)
	}
	only := regions[0].lo[axis]
	if !slices.ContainsFunc(regions, func(r region) bool { return r.lo[axis] != only || r.hi[axis] != only }) {
		return when(test("==", only), c.part(axis, only, only).decide(regions), nil)
	}
	// A region of one extent has a cut on either side, and one test then finds it.
	middle := (len(cuts) - 1) / 2
	if middle+2 < len(cuts) && cuts[middle+1] == cuts[middle]+1 {
		middle++
	}
	cut := cuts[middle]
	then, otherwise := c.part(axis, c.lo[axis], cut).decide(regions), c.part(axis, cut+1, c.hi[axis]).decide(regions)
	if then == nil {
		return when(test(">", cut), otherwise, nil)
	}
	return when(test("<=", cut), then, otherwise)
}

// cuts lists the extents within the cell after which some region starts or ends.
func (c cell) cuts(axis int, regions []region) (cuts []int64) {
	for _, r := range regions {
		for _, cut := range [...]int64{r.lo[axis] - 1, r.hi[axis]} {
			if c.lo[axis] <= cut && cut < c.hi[axis] {
				cuts = append(cuts, cut)
			}
		}
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}
