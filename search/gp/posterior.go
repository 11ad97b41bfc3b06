package gp

import (
	"math"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"
)

// Posterior is the belief about every point, given some of them. It is a Cholesky
// factorization that grows by a row at a time, so more points, and new targets for
// the old ones, together cost one pass over it.
type Posterior struct {
	// Points is those given, in order.
	Points []int
	// Mean has a value for every point.
	Mean []float32

	kernel   *Kernel
	variance []float32
	// factors is the lower triangle for the points given, and rows carries each of its
	// columns on to every point.
	factors [][]float64
	rows    [][]float32
}

// NewPosterior is given no point.
func NewPosterior(k *Kernel) *Posterior {
	p := &Posterior{kernel: k, Mean: make([]float32, k.size), variance: make([]float32, k.size)}
	p.Reset()
	return p
}

// Reset forgets the points, as it must when the kernel has been fitted again.
func (p *Posterior) Reset() {
	p.Points, p.factors = p.Points[:0], p.factors[:0]
	copy(p.Mean, p.kernel.mean)
	for point := range p.variance {
		p.variance[point] = float32(p.kernel.variance(point))
	}
}

// Update gives more points, and the targets of all. A target of NaN is not known yet:
// such a point narrows the variance round it, and leaves the mean alone.
func (p *Posterior) Update(more []int, target func(point int) float64) {
	old := len(p.Points)
	for _, point := range more {
		p.extend(point)
	}
	surprises := make([]float64, len(p.Points))
	for i, point := range p.Points {
		if y := target(point); !math.IsNaN(y) {
			surprises[i] = (y - float64(p.kernel.mean[point]) - floats.Dot(p.factors[i][:i], surprises[:i])) / p.factors[i][i]
		}
	}
	copy(p.Mean, p.kernel.mean)
	// The rows together are far larger than the cache, so they are taken a strip at a time.
	const strip = 4096
	for from := 0; from < len(p.Mean); from += strip {
		to := min(from+strip, len(p.Mean))
		for i, factors := range p.factors {
			row := p.rows[i][from:to]
			if i >= old {
				for j, factor := range factors[:i] {
					axpy(float32(-factor), p.rows[j][from:to], row)
				}
				scale, variance := float32(1/factors[i]), p.variance[from:to]
				for point := range row {
					row[point] *= scale
					variance[point] -= row[point] * row[point]
				}
			}
			axpy(float32(surprises[i]), row, p.Mean[from:to])
		}
	}
}

// extend adds a point to the triangle, and starts its row as its covariances.
func (p *Posterior) extend(point int) {
	n := len(p.Points)
	if n == len(p.rows) {
		p.rows = append(p.rows, make([]float32, p.kernel.size))
	}
	row, factors := p.rows[n], make([]float64, n+1)
	p.kernel.row(point, row)
	for j, other := range p.Points {
		factors[j] = (float64(row[other]) - floats.Dot(factors[:j], p.factors[j][:j])) / p.factors[j][j]
	}
	factors[n] = math.Sqrt(max(float64(row[point])-floats.Dot(factors, factors), 0) + p.kernel.noise + leastNoise)
	p.Points, p.factors = append(p.Points, point), append(p.factors, factors)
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
