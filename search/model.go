package search

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// randomStarts open a search that has no prior.
	randomStarts = 4
	// trusted observations come before the priors have to take turns.
	trusted = 6

	// A search stops after patience trials with no gain, if the model gives its next
	// point less than smallChance of one. After mostPatience it stops in any case.
	patience, mostPatience = 48, 120
	smallChance            = 0.05
)

// model proposes the point with the most expected improvement, under a Gaussian
// process of the costs. A point that awaits its cost is taken to be as expected,
// which spreads a batch over several promising regions.
type model struct {
	minGain float64
	opening []int // to be proposed before the model has a say
	// The informed belief has the priors and the blind one does not. They take
	// turns, and both learn from every trial, so however cunningly a prior misleads,
	// it wastes only its own turns. Without priors they are one.
	informed, blind *belief

	proposed []bool
	order    []int     // of those proposed
	costs    []float64 // NaN until observed
	observed []int
	best     float64
	// mark is the best cost as of the last gain, and quiet the observations since.
	mark  float64
	quiet int
}

func newModel(space Space, options Options) *model {
	m := &model{
		minGain: options.MinGain, opening: slices.Concat(space.Ranked[:min(1, len(space.Ranked))], space.Hints),
		proposed: make([]bool, space.Size), costs: slices.Repeat([]float64{math.NaN()}, space.Size), best: math.Inf(1), mark: math.Inf(1),
	}
	inputs := space.inputs()
	if m.blind = newBelief(m, inputs); len(space.Priors) > 0 {
		m.informed = newBelief(m, space.inform(inputs))
		return m
	}
	m.informed = m.blind
	m.opening = append(m.opening, rand.New(rand.NewPCG(options.Seed, 0)).Perm(space.Size)[:min(randomStarts, space.Size)]...)
	return m
}

func (m *model) Observe(point int, cost float64) {
	if math.IsNaN(m.costs[point]) {
		m.observed = append(m.observed, point)
	}
	if !m.proposed[point] {
		m.take(point)
	}
	m.costs[point], m.best = cost, min(m.best, cost)
	if m.quiet++; cost < m.mark*(1-m.minGain) {
		m.mark, m.quiet = cost, 0
	}
}

func (m *model) take(point int) { m.proposed[point], m.order = true, append(m.order, point) }

func (m *model) Propose(n int) (points []int) {
	for len(points) < n && len(m.order) < len(m.proposed) {
		point, worthwhile := m.next()
		if !worthwhile {
			break
		}
		m.take(point)
		points = append(points, point)
	}
	return points
}

func (m *model) next() (point int, worthwhile bool) {
	for ; len(m.opening) > 0; m.opening = m.opening[1:] {
		if !m.proposed[m.opening[0]] {
			return m.opening[0], true
		}
	}
	b := m.informed
	if len(m.observed) >= trusted && len(m.order)%2 == 1 {
		b = m.blind
	}
	point = b.favourite()
	// A search that has found nothing that works never stops.
	if m.minGain == 0 || m.quiet < patience || math.IsInf(m.best, 1) {
		return point, true
	}
	return point, m.quiet < mostPatience && b.chance(point, m.best*(1-m.minGain)) >= smallChance
}

func pick(values []float64, points []int) []float64 {
	picked := make([]float64, len(points))
	for i, point := range points {
		picked[i] = values[point]
	}
	return picked
}
