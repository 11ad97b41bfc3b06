package workload

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
)

// MaxVariables is the most ranges in a shape, not counting those tied to another.
const MaxVariables = 3

// Size is a value for each of a range's variables.
type Size []int64

// Range is a problem whose shape has variables, as in 1..16384x4096 or 32xS=1..8192xS.
type Range struct {
	Lo, Hi Size
	// Least is the problem at Lo.
	Least *script.Program

	spec    script.Spec
	extents []extent
}

// extent is a constant, or one of the variables.
type extent struct {
	text     string
	constant int64
	variable int // -1 for a constant
}

var extentSyntax = regexp.MustCompile(`^(?:(\d+)|([A-Z])|(?:([A-Z])=)?(\d+)\.\.(\d+))$`)

func parseRange(spec script.Spec) (*Range, error) {
	r, letters := &Range{spec: spec}, map[string]int{}
	for _, field := range fusion.SplitShape(spec.Shape) {
		e := extent{text: aroundPunctuation.ReplaceAllString(strings.TrimSpace(field), "$1"), variable: -1}
		parts := extentSyntax.FindStringSubmatch(e.text)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a shape such as 1..16384x4096 or 32xS=1..8192xS", spec.Shape)
		}
		// A number that is too large comes out as the largest, which the shape's limit then refuses.
		number := func(part int) int64 { n, _ := strconv.ParseInt(parts[part], 10, 64); return n }
		if e.constant = number(1); parts[4] != "" {
			lo, hi := number(4), number(5)
			if lo < 1 || hi < lo {
				return nil, fmt.Errorf("the range %s must start at 1 or more, and end no lower", e.text)
			}
			if _, twice := letters[parts[3]]; twice && parts[3] != "" {
				return nil, fmt.Errorf("%s is given a range twice: write it bare to tie an extent to the first", parts[3])
			}
			e.variable, letters[parts[3]] = len(r.Lo), len(r.Lo)
			r.Lo, r.Hi = append(r.Lo, lo), append(r.Hi, hi)
		} else if parts[1] != "" && e.constant == 0 {
			return nil, errors.New("a shape with a range cannot have an empty axis")
		}
		r.extents = append(r.extents, e)
	}
	if len(r.Lo) > MaxVariables {
		return nil, fmt.Errorf("a shape has at most %d ranges, not counting those tied by a letter", MaxVariables)
	}
	for i, e := range r.extents {
		if e.variable < 0 && e.constant == 0 {
			variable, ok := letters[e.text]
			if !ok {
				return nil, fmt.Errorf("%s has no range: give it one, as in %[1]s=1..8192", e.text)
			}
			r.extents[i].variable = variable
		}
	}
	return r, r.Shape(r.Hi).Validate()
}

func (r *Range) String() string {
	texts := make([]string, len(r.extents))
	for i, e := range r.extents {
		texts[i] = e.text
	}
	return strings.Join(texts, "x")
}

// Shape is the shape at a size, as written.
func (r *Range) Shape(size Size) fusion.Shape {
	shape := make(fusion.Shape, len(r.extents))
	for axis, e := range r.extents {
		if shape[axis] = e.constant; e.variable >= 0 {
			shape[axis] = size[e.variable]
		}
	}
	return shape
}

// Axes is the written axes that have a variable.
func (r *Range) Axes() (axes fusion.Axes) {
	for axis, e := range r.extents {
		if e.variable >= 0 {
			axes |= fusion.Axis(axis)
		}
	}
	return axes
}

// At is the problem at a size, for kernels that take the variables at run time.
func (r *Range) At(size Size) (*script.Program, error) {
	spec := r.spec
	spec.Shape, spec.Dynamic = r.Shape(size).String(), r.Axes().String()
	return Load(spec)
}

// Squeezed is the problem that a size is by itself, if that is another than [Range.At]'s
// because an extent of 1 drops out of it. Otherwise it is nil.
func (r *Range) Squeezed(size Size) (*script.Program, error) {
	if !slices.Contains(size, 1) {
		return nil, nil
	}
	spec := r.spec
	spec.Shape = r.Shape(size).String()
	program, err := Load(spec)
	if err != nil || program.Problem.Key().Fusion == r.Least.Problem.Key().Fusion {
		return nil, err
	}
	return program, nil
}
