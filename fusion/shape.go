package fusion

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
)

// Limits on a shape.
const (
	MaxRank     = 8
	MaxElements = 1 << 40
)

// Axes is a set of axes of the index space: bit i stands for axis i.
type Axes uint8

// Axis is the set that holds axis i alone.
func Axis(i int) Axes { return 1 << i }

// AllAxes is the set of every axis of a space of the given rank.
func AllAxes(rank int) Axes { return Axes(uint(1)<<rank - 1) }

// Has reports whether axis i is in the set.
func (a Axes) Has(i int) bool { return a&Axis(i) != 0 }

// Covers reports whether every axis of b is in a.
func (a Axes) Covers(b Axes) bool { return b&^a == 0 }

// Len is the number of axes in the set.
func (a Axes) Len() int { return bits.OnesCount8(uint8(a)) }

// All yields the axes, outermost first.
func (a Axes) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range MaxRank {
			if a.Has(i) && !yield(i) {
				return
			}
		}
	}
}

// String gives the form that [ParseAxes] reads, such as "0+2".
func (a Axes) String() string {
	var parts []string
	for i := range a.All() {
		parts = append(parts, strconv.Itoa(i))
	}
	return strings.Join(parts, "+")
}

// With adds axis i of a space of the given rank. A negative i counts from the
// innermost axis.
func (a Axes) With(i, rank int) (Axes, error) {
	if i < -rank || i >= rank {
		return 0, fmt.Errorf("axis %d is out of range for a shape of rank %d", i, rank)
	}
	if i = (i + rank) % rank; a.Has(i) {
		return 0, fmt.Errorf("axis %d is named twice", i)
	}
	return a | Axis(i), nil
}

// ParseAxes reads a list such as "-1", "0+2+3" or "0,2,3".
func ParseAxes(text string, rank int) (Axes, error) {
	var axes Axes
	for field := range strings.SplitSeq(strings.ReplaceAll(unbracket(text), "+", ","), ",") {
		i, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil {
			return 0, fmt.Errorf("%q is not a list of axes such as -1 or 0+2", text)
		}
		if axes, err = axes.With(i, rank); err != nil {
			return 0, err
		}
	}
	return axes, nil
}

// Shape is the extent of each axis, outermost first.
type Shape []int64

// capitalX is an X after a number, which parts extents as an x does. Any other is a letter.
var capitalX = regexp.MustCompile(`(\d\s*)X`)

// SplitShape gives the text of each extent of a shape.
func SplitShape(text string) []string {
	list := unbracket(text)
	separator := "x"
	if list != strings.TrimSpace(text) && strings.Contains(text, ",") {
		// Without brackets, "8,192" could as well be one number.
		separator = ","
	}
	return strings.Split(strings.ReplaceAll(capitalX.ReplaceAllString(list, "${1}x"), "×", "x"), separator)
}

// ParseShape reads a shape such as "8192x4096" or "[8192, 4096]".
func ParseShape(text string) (Shape, error) {
	if strings.Contains(text, "..") {
		return nil, fmt.Errorf("%q has a range, which only tune takes: give one size", text)
	}
	var shape Shape
	for _, field := range SplitShape(text) {
		extent, err := strconv.ParseUint(strings.TrimSpace(field), 10, 63)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return nil, fmt.Errorf("%q is not a shape such as 8192x4096", text)
		}
		shape = append(shape, int64(extent))
	}
	return shape, shape.Validate()
}

// unbracket strips the punctuation of a Python list or tuple.
func unbracket(text string) string {
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && (text[0] == '[' && text[n-1] == ']' || text[0] == '(' && text[n-1] == ')') {
		return strings.TrimSuffix(strings.TrimSpace(text[1:n-1]), ",")
	}
	return text
}

// Validate reports whether the shape is within the limits.
func (s Shape) Validate() error {
	if len(s) == 0 || len(s) > MaxRank {
		return fmt.Errorf("a shape has 1 to %d axes, not %d", MaxRank, len(s))
	}
	elements := 1.0
	for _, extent := range s {
		if extent < 0 {
			return fmt.Errorf("the extent %d is negative", extent)
		}
		elements *= float64(max(extent, 1))
	}
	if elements > MaxElements {
		return errors.New("the shape has more than 2^40 elements")
	}
	return nil
}

func (s Shape) String() string {
	parts := make([]string, len(s))
	for i, extent := range s {
		parts[i] = strconv.FormatInt(extent, 10)
	}
	return strings.Join(parts, "x")
}

// Axes is the set of all the shape's axes.
func (s Shape) Axes() Axes { return AllAxes(len(s)) }

// Count is the number of elements of a tensor that spans the given axes.
func (s Shape) Count(axes Axes) int64 {
	count := int64(1)
	for i := range axes.All() {
		count *= s[i]
	}
	return count
}

// Select is the shape of a tensor that spans the given axes.
func (s Shape) Select(axes Axes) Shape {
	selected := Shape{}
	for i := range axes.All() {
		selected = append(selected, s[i])
	}
	return selected
}

// Stride is the distance between neighbours along an axis, in a row-major
// tensor that spans the given axes. It is 0 along any other axis.
func (s Shape) Stride(axes Axes, axis int) int64 {
	if !axes.Has(axis) {
		return 0
	}
	return s.Count(axes &^ AllAxes(axis+1))
}
