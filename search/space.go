package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/autotune-dev/autotune/search/gp"
)

// Space describes the points of a search. Each of its columns has a value for
// every point.
type Space struct {
	Size int
	// Ranked is every point, most promising first. Nil says that none is favoured.
	Ranked []int
	// Hints is points that the model tries early, such as the best of related spaces.
	Hints []int
	// Parameters is the choices that make a point, and Traits is any quantities
	// that follow from them and may bear on its cost.
	Parameters, Traits [][]float64
	// Priors are guesses at the costs, each in a unit of its own, such as the times
	// on another card. +Inf is a failure.
	Priors [][]float64
}

// inputs is the space as a model sees it, with no prior.
func (s Space) inputs() *gp.Inputs {
	in := gp.NewInputs(s.Size)
	for _, values := range s.Parameters {
		in.AddChoice(values)
	}
	for _, values := range s.Traits {
		in.AddQuantity(values)
	}
	return in
}

// inform adds the priors to the space's inputs.
func (s Space) inform(in *gp.Inputs) *gp.Inputs {
	in = in.Clone()
	// The costs are expected to follow the priors' consensus. How closely, and which
	// prior most, is learnt, so one that misleads is soon ignored or even reversed.
	consensus := make([]float64, s.Size)
	for _, prior := range s.Priors {
		targets := scaleOf(prior).targets(prior)
		floats.AddScaled(consensus, 1/float64(len(s.Priors)), targets)
		if len(s.Priors) > 1 {
			in.AddTrend(targets, 0, 0.5)
		}
	}
	if len(s.Priors) > 0 {
		in.AddTrend(consensus, 1, 1)
	}
	return in
}

// scale turns costs into a model's targets: logarithms with a mean of 0 and a
// spread of 1. Only the better half matters, so the rest, and the failures, all
// count as the median.
type scale struct{ ceiling, centre, spread float64 }

func scaleOf(costs []float64) scale {
	const leastSpan = 0.02 // keeps failures apart from the best, and noise from being magnified
	logs := make([]float64, len(costs))
	for i, cost := range costs {
		logs[i] = math.Log(cost)
	}
	slices.Sort(logs)
	passed, _ := slices.BinarySearch(logs, math.Inf(1))
	if passed == 0 {
		return scale{spread: 1}
	}
	s := scale{ceiling: max(stat.Quantile(0.5, stat.LinInterp, logs[:passed], nil), logs[0]+leastSpan)}
	for i := range logs {
		logs[i] = min(logs[i], s.ceiling)
	}
	s.centre, s.spread = stat.PopMeanStdDev(logs, nil)
	s.spread = max(s.spread, leastSpan/4)
	return s
}

func (s scale) target(cost float64) float64 {
	return (min(math.Log(cost), s.ceiling) - s.centre) / s.spread
}

func (s scale) targets(costs []float64) []float64 {
	targets := make([]float64, len(costs))
	for i, cost := range costs {
		targets[i] = s.target(cost)
	}
	return targets
}
