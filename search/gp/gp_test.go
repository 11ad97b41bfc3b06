package gp

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
)

// sample has 5,000 points and the targets of the first 30, which follow only the first input.
func sample() (k *Kernel, points []int, targets []float64) {
	const size = 5000
	random, in := rand.New(rand.NewPCG(1, 2)), NewInputs(size)
	draw := func(levels int) []float64 {
		values := make([]float64, size)
		for i := range values {
			values[i] = float64(1 + random.IntN(levels))
		}
		return values
	}
	first := draw(9)
	in.AddChoice(first)
	in.AddChoice(draw(9))
	in.AddChoice(draw(2))
	in.AddChoice(draw(1))
	in.AddQuantity(draw(1000))
	in.AddTrend(draw(3), 0.1, 0.5)
	for point := range 30 {
		points, targets = append(points, point), append(targets, 2*math.Sin(first[point]/1.5))
	}
	return NewKernel(in), points, targets
}

func TestTheGradientIsTheLosses(t *testing.T) {
	k, points, targets := sample()
	e, at := k.newEvidence(points, targets), slices.Clone(k.usual)
	for i := range at {
		at[i] += math.Sin(float64(i))
	}
	want, got := fd.Gradient(nil, e.loss, at, &fd.Settings{Formula: fd.Central}), make([]float64, len(at))
	if e.gradient(got, at); !floats.EqualApprox(got, want, 1e-5) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFittingFindsTheInputThatMatters(t *testing.T) {
	k, points, targets := sample()
	k.Fit(points, targets)
	if matters, idle := floats.Sum(k.distances[0]), floats.Sum(k.distances[1]); matters < 5*idle {
		t.Errorf("their distances add up to %g and %g", matters, idle)
	}
}

// Predict solves in float64, and with no table.
func TestThePosteriorAgreesWithADirectSolution(t *testing.T) {
	k, points, targets := sample()
	const pending = 100
	p := NewPosterior(k)
	p.Update(points[:10], func(int) float64 { return 5 })
	p.Update(append(points[10:], pending), func(point int) float64 {
		if point == pending {
			return math.NaN()
		}
		return targets[point]
	})
	for point, want := range k.Predict(points, targets) {
		mean, deviation := p.At(point)
		if given := slices.Contains(p.Points, point); math.Abs(mean-float64(want)) > 0.01 || given && deviation > math.Sqrt(k.noise+leastNoise) {
			t.Errorf("point %d is %g ± %g, want %g", point, mean, deviation, want)
		}
	}
}
