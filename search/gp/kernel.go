// Package gp is a Gaussian process over a finite set of points. Inputs that
// describe the points and targets for a few of them go in; a mean and a variance
// for every point come out.
//
// It imports no other package of this module.
package gp

import (
	"math"
	"slices"
	"sync"
)

// Kernel is the covariance of two points' targets: a Matérn 5/2 function of a
// weighted distance, plus the trends, plus a constant.
type Kernel struct {
	*Inputs
	// usual and logs are the logarithms of the hyperparameters, before and after
	// the evidence: amplitude, noise, each trend's variance, each aspect's weight.
	usual, logs []float64

	amplitude, noise float64
	slopes           []float64   // the variance of each trend's
	distances        [][]float64 // for each column, its aspects' weighted sum
}

const (
	// leastNoise keeps the covariance positive definite in float32.
	leastNoise = 1e-3
	// offsetVariance is that of the constant which all targets share.
	offsetVariance = 10
)

// NewKernel is the kernel to expect, before there is evidence. Its amplitude is
// large and its weights small, so it takes a slope that it has seen to go on to the
// edge of the space, where the best point often lies.
func NewKernel(in *Inputs) *Kernel {
	const amplitude, noise = 8, 0.03
	k := &Kernel{Inputs: in, usual: []float64{math.Log(amplitude), math.Log(noise)}, slopes: make([]float64, len(in.trends))}
	for _, t := range in.trends {
		k.usual = append(k.usual, math.Log(t.usual))
	}
	share := 2 / float64(max(len(in.columns), 8)) // more inputs must not put all points far apart
	for _, c := range in.columns {
		k.distances = append(k.distances, make([]float64, c.count*c.count))
		for _, a := range c.aspects {
			k.usual = append(k.usual, math.Log(share*a.usual))
		}
	}
	k.set(k.usual)
	return k
}

func (k *Kernel) set(logs []float64) {
	k.logs = slices.Clone(logs)
	next := func() float64 {
		v := math.Exp(logs[0])
		logs = logs[1:]
		return v
	}
	k.amplitude, k.noise = next(), next()
	for i := range k.slopes {
		k.slopes[i] = next()
	}
	for i, c := range k.columns {
		clear(k.distances[i])
		for _, a := range c.aspects {
			weight := next()
			for pair, d := range a.distances {
				k.distances[i][pair] += weight * d
			}
		}
	}
}

// matern is the correlation at a squared distance, and its derivative.
func matern(squared float64) (value, slope float64) {
	r := math.Sqrt(5 * squared)
	decay := math.Exp(-r)
	return (1 + r + r*r/3) * decay, -5.0 / 6 * (1 + r) * decay
}

// A whole row of covariances is read from a table, by distance, to spare an
// exponential for each point.
const tableSteps, tableReach = 256, 8

var maternTable = sync.OnceValue(func() []float32 {
	table := make([]float32, tableSteps*tableReach)
	for i := range table {
		value, _ := matern(square(float64(i) / tableSteps))
		table[i] = float32(value)
	}
	return table
})

// row writes the covariance of one point with every point.
func (k *Kernel) row(point int, row []float32) {
	clear(row)
	for _, g := range k.groups {
		from, size := [groupSize]float32{}, 1
		for _, i := range g.columns {
			c := k.columns[i]
			for level, d := range slices.Backward(k.distances[i][int(c.levels[point])*c.count:][:c.count]) {
				for code := range size {
					from[level*size+code] = from[code] + float32(d)
				}
			}
			size *= c.count
		}
		for other, code := range g.codes[:len(row)] {
			row[other] += from[code%groupSize]
		}
	}
	amplitude, offset, table := float32(k.amplitude), float32(offsetVariance), maternTable()
	for other, squared := range row {
		at := float32(math.Sqrt(float64(squared))) * tableSteps
		if step := int(at); step < len(table)-1 {
			row[other] = offset + amplitude*(table[step]+(at-float32(step))*(table[step+1]-table[step]))
		} else {
			row[other] = offset
		}
	}
	for i, t := range k.trends {
		axpy(float32(k.slopes[i])*t.values[point], t.values, row)
	}
}

// variance is a point's covariance with itself.
func (k *Kernel) variance(point int) float64 {
	total := offsetVariance + k.amplitude
	for i, t := range k.trends {
		total += k.slopes[i] * float64(t.values[point]*t.values[point])
	}
	return total
}
