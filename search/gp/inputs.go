package gp

import (
	"math"
	"math/bits"
	"slices"
)

// maxLevels bounds the values of a column that the process tells apart, and so
// the size of its tables. Beyond it, neighbours share a level.
const maxLevels = 64

// column is one input, as a level for each point.
type column struct {
	levels []uint8
	count  int
	// Each aspect is a way in which two levels can differ: a square table of
	// squared distances, with a weight of its own to learn.
	aspects []aspect
}

type aspect struct {
	distances []float64
	usual     float64 // the weight to expect, before there is evidence
}

// Inputs is what a process knows of every point, apart from its target.
type Inputs struct {
	size    int
	columns []column
	groups  []group
	trends  []trend
	// mean is the target to expect at each point, before there is evidence.
	mean []float32
}

// group packs the levels of some columns into one code for each point, so that one
// look at a table gives the sum of their distances.
type group struct {
	columns []int
	codes   []uint16
	size    int // the product of their counts
}

const groupSize = 2048

// trend is an input that the target follows, with a slope to learn.
type trend struct {
	values []float32
	usual  float64 // the slope's variance
}

// NewInputs describes so many points, which nothing yet tells apart.
func NewInputs(size int) *Inputs { return &Inputs{size: size, mean: make([]float32, size)} }

// Clone returns inputs that can be added to without changing these.
func (in *Inputs) Clone() *Inputs {
	return &Inputs{in.size, slices.Clone(in.columns), slices.Clone(in.groups), slices.Clone(in.trends), slices.Clone(in.mean)}
}

// AddChoice adds an input whose values are a program's choices. Two may differ in
// their order, in their alignment, or just in not being the same.
func (in *Inputs) AddChoice(values []float64) {
	c, distinct := newColumn(values)
	if c.count < 3 {
		in.AddQuantity(values)
		return
	}
	c.addAspect(1, c.apart)
	c.addAspect(0.07, func(a, b int) float64 { return indicator(a != b) })
	if c.count == len(distinct) {
		c.addAspect(0.15, func(a, b int) float64 { return indicator(isPowerOfTwo(distinct[a]) != isPowerOfTwo(distinct[b])) })
		c.addAspect(0.02, func(a, b int) float64 { return square(alignment(distinct[a]) - alignment(distinct[b])) })
	}
	in.add(c)
}

// AddQuantity adds an input of which only the order matters.
func (in *Inputs) AddQuantity(values []float64) {
	if c, _ := newColumn(values); c.count > 1 {
		c.addAspect(0.5, c.apart)
		in.add(c)
	}
}

// AddTrend adds an input that the target may follow, with a slope that is
// expected to within a standard deviation of doubt.
func (in *Inputs) AddTrend(values []float64, slope, doubt float64) {
	t := trend{make([]float32, in.size), doubt * doubt}
	for point, v := range values {
		t.values[point] = float32(v)
		in.mean[point] += float32(slope * v)
	}
	in.trends = append(in.trends, t)
}

func (in *Inputs) add(c column) {
	i := slices.IndexFunc(in.groups, func(g group) bool { return g.size*c.count <= groupSize })
	if i < 0 {
		i, in.groups = len(in.groups), append(in.groups, group{codes: make([]uint16, in.size), size: 1})
	}
	old := in.groups[i] // a clone may share it
	g := group{append(slices.Clip(old.columns), len(in.columns)), make([]uint16, in.size), old.size * c.count}
	for point, level := range c.levels {
		g.codes[point] = old.codes[point] + uint16(int(level)*old.size)
	}
	in.groups[i], in.columns = g, append(in.columns, c)
}

func newColumn(values []float64) (c column, distinct []float64) {
	distinct = slices.Compact(slices.Clone(values)) // spaces are enumerated in runs, so few are left to sort
	slices.Sort(distinct)
	distinct = slices.Compact(distinct)
	c = column{levels: make([]uint8, len(values)), count: min(len(distinct), maxLevels)}
	for point, v := range values {
		rank, _ := slices.BinarySearch(distinct, v)
		c.levels[point] = uint8(rank * c.count / len(distinct))
	}
	return c, distinct
}

// apart is the squared distance between two levels, if all lie evenly from 0 to 1.
func (c *column) apart(a, b int) float64 { return square(float64(a-b) / float64(c.count-1)) }

// addAspect passes over an aspect in which no two levels differ.
func (c *column) addAspect(usual float64, distance func(a, b int) float64) {
	distances := make([]float64, c.count*c.count)
	for i := range distances {
		distances[i] = distance(i/c.count, i%c.count)
	}
	if slices.Max(distances) > 0 {
		c.aspects = append(c.aspects, aspect{distances, usual})
	}
}

func isPowerOfTwo(v float64) bool {
	fraction, _ := math.Frexp(v)
	return fraction == 0.5
}

// alignment is the number of times that 2 divides a value, up to 12.
func alignment(v float64) float64 {
	return float64(bits.TrailingZeros32(uint32(math.Mod(math.Abs(v), 1<<12)) | 1<<12))
}

func square(x float64) float64 { return x * x }

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
