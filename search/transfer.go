package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/search/gp"
)

// Sample is the costs of some points of a related space. It has the same
// columns as the space that it informs.
type Sample struct {
	Space
	Costs []float64
}

// Transfer makes a prior for a space out of samples of related ones, which need
// have no point in common with it. It returns nil if they tell nothing.
func Transfer(to Space, samples ...Sample) []float64 {
	joint := Space{Size: to.Size, Parameters: slices.Clone(to.Parameters), Traits: slices.Clone(to.Traits), Priors: slices.Clone(to.Priors)}
	var points []int
	var targets []float64
	for _, sample := range samples {
		chosen := telling(sample.Costs, remembered/len(samples))
		costs := pick(sample.Costs, chosen)
		if len(costs) < 2 || math.IsInf(slices.Min(costs), 1) {
			continue
		}
		// Each sample is judged against its own best, so that its unit and the
		// thoroughness of its search drop out.
		const slow = 0.4 // in the logarithm: beyond it, how slow no longer matters
		for _, cost := range costs {
			points = append(points, joint.Size)
			targets = append(targets, 3*math.Sqrt(min(math.Log(cost/slices.Min(costs))/slow, 1))-3)
			joint.Size++
		}
		extend := func(columns, from [][]float64) {
			for i := range columns {
				columns[i] = slices.Concat(columns[i], pick(from[i], chosen))
			}
		}
		extend(joint.Parameters, sample.Parameters)
		extend(joint.Traits, sample.Traits)
		extend(joint.Priors, sample.Priors)
	}
	if points == nil {
		return nil
	}
	kernel := gp.NewKernel(joint.inform(joint.inputs()))
	kernel.Fit(points, targets)
	prior := make([]float64, to.Size)
	for point, mean := range kernel.Predict(points, targets)[:to.Size] {
		prior[point] = math.Exp(float64(mean) / 8)
	}
	return prior
}

// telling picks at most n points: the best, and an even spread of the rest.
func telling(costs []float64, n int) []int {
	order := indices(len(costs))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[a], costs[b]) })
	if len(order) <= n {
		return order
	}
	chosen, rest := order[:n/2:n/2], order[n/2:]
	for i := range n - n/2 {
		chosen = append(chosen, rest[(i+1)*len(rest)/(n-n/2)-1])
	}
	return chosen
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
