package heuristics

import (
	"iter"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Range is a few kernels that serve many shapes of one fusion, and the rule
// that picks among them. Its shapes and axes are canonical.
type Range struct {
	Fusion fusion.Hash `json:"fusion"`
	// Lo and Hi bound each extent, and Dynamic is those that the kernels take at run time.
	Lo      fusion.Shape `json:"lo"`
	Hi      fusion.Shape `json:"hi"`
	Dynamic fusion.Axes  `json:"dynamic"`

	Kernels []Kernel `json:"kernels"`
	// Rules are tried in order, and the first that applies, and whose kernel's guard
	// admits the shape, picks the kernel.
	Rules []Rule `json:"rules"`
	// Faces is what its problems become where extents of 1 drop out of them.
	Faces []Face `json:"faces,omitzero"`
}

// Face is the fusion that a range's becomes without some of its axes.
type Face struct {
	Fusion  fusion.Hash `json:"fusion"`
	Without fusion.Axes `json:"without"`
}

// NewRange is a range from one shape of a problem to another, with no kernels yet.
func NewRange(least, largest *fusion.Problem) Range {
	r := Range{Fusion: largest.Key().Fusion, Lo: least.Shape, Hi: largest.Shape, Dynamic: largest.Dynamic}
	for without := fusion.Axes(1); without < r.Lo.Axes(); without++ {
		if r.Lo.Count(without) != 1 {
			continue
		}
		p, err := fusion.NewProblem(largest.Graph, r.unsqueeze(r.Hi.Select(r.Hi.Axes()&^without), without), 0, largest.Arguments)
		if err == nil && len(p.Shape) == len(r.Lo)-without.Len() { // else its other axes have merged
			r.Faces = append(r.Faces, Face{p.Key().Fusion, without})
		}
	}
	return r
}

// unsqueeze puts back the unit axes that a shape is without.
func (r *Range) unsqueeze(shape fusion.Shape, without fusion.Axes) fusion.Shape {
	for axis := range (without & r.Lo.Axes()).All() {
		shape = slices.Insert(slices.Clip(shape), axis, 1)
	}
	return shape
}

// Kernel is a configuration as it is lowered at a shape, which settles what the
// configuration leaves open, such as the width of its indices.
type Kernel struct {
	Config scheduler.Config `json:"config"`
	Shape  fusion.Shape     `json:"shape"`
}

// Rule applies to the shapes that have no extent above UpTo's, and whose
// innermost extent is a multiple of Multiple. Its kernel was timed at UpTo.
type Rule struct {
	UpTo     fusion.Shape `json:"up_to"`
	Multiple int64        `json:"multiple"`
	Kernel   int          `json:"kernel"` // an index of the range's Kernels
}

// Applies reports whether the rule takes a shape.
func (r Rule) Applies(shape fusion.Shape) bool {
	return within(shape, r.UpTo) && shape[len(shape)-1]%r.Multiple == 0
}

// Applying yields the rules that apply to a shape, and none if the range does not have it.
func (r *Range) Applying(shape fusion.Shape) iter.Seq[Rule] {
	return func(yield func(Rule) bool) {
		for _, rule := range r.Rules {
			if within(r.Lo, shape) && rule.Applies(shape) && !yield(rule) {
				return
			}
		}
	}
}

// Pick returns the first rule that applies to a shape, or false if none does.
func (r *Range) Pick(shape fusion.Shape) (Rule, bool) {
	for rule := range r.Applying(shape) {
		return rule, true
	}
	return Rule{}, false
}

func within(shape, bound fusion.Shape) bool {
	if len(shape) != len(bound) {
		return false
	}
	for axis, extent := range shape {
		if extent > bound[axis] {
			return false
		}
	}
	return true
}
