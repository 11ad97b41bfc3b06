package search

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/autotune-dev/autotune/search/gp"
)

// remembered bounds the points that a process is fitted to, and so the time and
// the memory that a proposal takes.
const remembered = 128

// belief is a Gaussian process of a model's costs. It catches up only when asked.
type belief struct {
	*model
	kernel    *gp.Kernel
	posterior *gp.Posterior
	scale     scale
	// given and heard count the model's points and observations that it has taken in.
	given, heard int
	fitAt        int // the number of observations at which to fit again
}

func newBelief(m *model, inputs *gp.Inputs) *belief {
	kernel := gp.NewKernel(inputs)
	return &belief{model: m, kernel: kernel, posterior: gp.NewPosterior(kernel), fitAt: randomStarts + 1}
}

// favourite is the point, of those not yet proposed, with the most expected improvement.
func (b *belief) favourite() (point int) {
	b.catchUp()
	toBeat := b.scale.target(b.best)
	if math.IsInf(b.best, 1) {
		toBeat = float64(slices.Min(b.posterior.Mean))
	}
	most, table := math.Inf(-1), improvements()
	for candidate, proposed := range b.proposed {
		if proposed {
			continue
		}
		mean, deviation := b.posterior.At(candidate)
		gain := toBeat - mean
		// The very first point is the one that the priors favour, however doubtful the others.
		if b.given > 0 {
			gain = deviation * improvement(table, gain/deviation)
		}
		if gain > most || math.IsInf(most, -1) {
			point, most = candidate, gain
		}
	}
	return point
}

// The improvement of every point is wanted at every proposal, so it is tabulated.
const tableSteps, tableReach = 128, 8

var improvements = sync.OnceValue(func() (table []float64) {
	for i := range 2*tableSteps*tableReach + 1 {
		z := float64(i)/tableSteps - tableReach
		table = append(table, z*distuv.UnitNormal.CDF(z)+distuv.UnitNormal.Prob(z))
	}
	return table
})

// improvement is the mean of max(z-x, 0), for a standard normal x. Far out, where
// that is next to nothing, it only keeps the order.
func improvement(table []float64, z float64) float64 {
	at := (z + tableReach) * tableSteps
	switch step := int(at); {
	case !(at >= 0):
		return table[0] / (1 - at)
	case at < float64(len(table)-1):
		return table[step] + (at-float64(step))*(table[step+1]-table[step])
	}
	return z
}

// chance is that of a point's cost being under some other.
func (b *belief) chance(point int, cost float64) float64 {
	mean, deviation := b.posterior.At(point)
	return distuv.Normal{Mu: mean, Sigma: deviation}.CDF(b.scale.target(cost))
}

func (b *belief) catchUp() {
	if b.heard < len(b.observed) {
		b.heard, b.scale = len(b.observed), scaleOf(pick(b.costs, b.observed))
	}
	more := b.order[b.given:]
	if b.given = len(b.order); b.heard >= b.fitAt {
		more = b.fit()
	}
	b.posterior.Update(more, func(point int) float64 { return b.scale.target(b.costs[point]) })
}

// fit is the costly step, so it waits for the observations to grow: by a third at
// first, and later by more. It returns the points to give the posterior anew.
func (b *belief) fit() (points []int) {
	b.fitAt = b.heard + min(max(1+b.heard/3, b.heard-remembered/4), remembered*3/4)
	points = slices.Clone(b.observed)
	if older := len(points) - remembered/2; len(points) > remembered { // keep the latest, and the best of the rest
		slices.SortStableFunc(points[:older], func(p, q int) int { return cmp.Compare(b.costs[p], b.costs[q]) })
		points = slices.Delete(points, remembered/2, older)
	}
	b.kernel.Fit(points, b.scale.targets(pick(b.costs, points)))
	b.posterior.Reset()
	for _, point := range b.order {
		if math.IsNaN(b.costs[point]) {
			points = append(points, point)
		}
	}
	return points
}
