package gp

import (
	"math"

	"gonum.org/v1/gonum/blas/blas32"
)

// Posterior is the belief about every point, given some of them. It is a
// Cholesky factorization that grows by a row at a time, so a point costs one
// pass over those before it, and a change of their targets costs no more.
type Posterior struct {
	// Points is those given, in order.
	Points []int
	// Mean has a value for every point.
	Mean []float32

	kernel   *Kernel
	variance []float32
	rows     [][]float32
	pivots   []float32
}

// NewPosterior is given no point.
func NewPosterior(k *Kernel) *Posterior {
	p := &Posterior{kernel: k, Mean: make([]float32, k.size), variance: make([]float32, k.size)}
	p.Reset()
	return p
}

// Reset forgets the points, as it must when the kernel has been fitted again.
func (p *Posterior) Reset() {
	p.Points, p.pivots = p.Points[:0], p.pivots[:0]
	copy(p.Mean, p.kernel.mean)
	for point := range p.variance {
		p.variance[point] = float32(p.kernel.variance(point))
	}
}

// Add gives a point whose target is not known yet. That narrows the variance
// round it, and leaves the mean alone.
func (p *Posterior) Add(point int) {
	n := len(p.Points)
	if n == len(p.rows) {
		p.rows = append(p.rows, make([]float32, p.kernel.size))
	}
	row := p.rows[n]
	p.kernel.row(point, row)
	for _, earlier := range p.rows[:n] {
		axpy(-earlier[point], earlier, row)
	}
	pivot := float32(math.Sqrt(max(float64(row[point]), 0) + p.kernel.noise + leastNoise))
	for other, scale := 0, 1/pivot; other < len(row); other++ {
		row[other] *= scale
		p.variance[other] -= row[other] * row[other]
	}
	p.Points, p.pivots = append(p.Points, point), append(p.pivots, pivot)
}

// Condition works out the mean. target gives NaN for a point not known yet.
func (p *Posterior) Condition(target func(point int) float64) {
	copy(p.Mean, p.kernel.mean)
	for i, point := range p.Points {
		if y := target(point); !math.IsNaN(y) {
			axpy((float32(y)-p.Mean[point])/p.pivots[i], p.rows[i], p.Mean)
		}
	}
}

// At is the mean and the standard deviation of a point's target.
func (p *Posterior) At(point int) (mean, deviation float64) {
	const least = 1e-6 // rounding can take the variance below 0
	if variance := p.variance[point]; variance > least {
		return float64(p.Mean[point]), math.Sqrt(float64(variance))
	}
	return float64(p.Mean[point]), math.Sqrt(least)
}

// axpy adds a times x to y.
func axpy(a float32, x, y []float32) { blas32.Implementation().Saxpy(len(y), a, x, 1, y, 1) }
