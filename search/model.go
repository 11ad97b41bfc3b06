package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/autotune-dev/autotune/search/gp"
)

const (
	// randomStarts open a search that has no prior.
	randomStarts = 4
	// remembered bounds the points that the model is fitted to, and so the time
	// and the memory that a proposal takes.
	remembered = 160

	// A search stops after patience trials with no gain, if the model gives its next
	// point less than smallChance of one. After mostPatience it stops in any case.
	patience, mostPatience = 48, 120
	smallChance            = 0.05
)

// model proposes the point with the most expected improvement, under a Gaussian
// process of the costs. A point that awaits its cost is taken to be as expected,
// which spreads a batch over several promising regions.
type model struct {
	minGain   float64
	opening   []int // to be proposed before the model has a say
	kernel    *gp.Kernel
	posterior *gp.Posterior
	scale     scale
	fitAt     int  // the number of observations at which to fit again
	stale     bool // whether the posterior lacks one

	proposed []bool
	costs    []float64 // NaN until observed
	observed []int
	best     float64
	// mark is the best cost as of the last gain, and quiet the observations since.
	mark  float64
	quiet int
}

func newModel(space Space, options Options) *model {
	m := &model{
		minGain: options.MinGain, kernel: gp.NewKernel(space.inputs()), fitAt: randomStarts + 1,
		proposed: make([]bool, space.Size), costs: slices.Repeat([]float64{math.NaN()}, space.Size), best: math.Inf(1), mark: math.Inf(1),
		opening: slices.Concat(space.Ranked[:min(1, len(space.Ranked))], space.Hints),
	}
	m.posterior = gp.NewPosterior(m.kernel)
	if len(space.Priors) == 0 {
		m.opening = append(m.opening, rand.New(rand.NewPCG(options.Seed, 0)).Perm(space.Size)[:min(randomStarts, space.Size)]...)
	}
	return m
}

func (m *model) Observe(point int, cost float64) {
	if math.IsNaN(m.costs[point]) {
		m.observed = append(m.observed, point)
	}
	if !m.proposed[point] { // so the posterior does not have it
		m.proposed[point], m.fitAt = true, 0
	}
	m.costs[point], m.best, m.stale = cost, min(m.best, cost), true
	if m.quiet++; cost < m.mark*(1-m.minGain) {
		m.mark, m.quiet = cost, 0
	}
}

func (m *model) Propose(n int) (points []int) {
	m.learn()
	for len(points) < n {
		point, ok := m.next()
		if !ok || m.futile(point) {
			break
		}
		m.proposed[point], points = true, append(points, point)
		m.posterior.Add(point)
	}
	return points
}

func (m *model) next() (point int, ok bool) {
	for ; len(m.opening) > 0; m.opening = m.opening[1:] {
		if !m.proposed[m.opening[0]] {
			return m.opening[0], true
		}
	}
	toBeat := m.scale.target(m.best)
	if math.IsInf(m.best, 1) {
		toBeat = float64(slices.Min(m.posterior.Mean))
	}
	most := math.Inf(-1)
	for candidate, proposed := range m.proposed {
		if proposed {
			continue
		}
		mean, deviation := m.posterior.At(candidate)
		gain := toBeat - mean
		// The very first point is the one that the priors favour, however doubtful the others.
		if len(m.posterior.Points) > 0 {
			z := gain / deviation
			if bound := max(gain, 0) + 0.4*deviation/(1+z*z*(1+z*z/2)); bound < most {
				continue // most are ruled out without an exponential
			}
			gain = deviation * (z*distuv.UnitNormal.CDF(z) + distuv.UnitNormal.Prob(z))
		}
		if gain > most {
			point, most, ok = candidate, gain, true
		}
	}
	return point, ok
}

// futile reports whether the search should stop, given its most promising point.
// A search that has found nothing that works never does.
func (m *model) futile(point int) bool {
	if m.minGain == 0 || m.quiet < patience || math.IsInf(m.best, 1) {
		return false
	}
	mean, deviation := m.posterior.At(point)
	chance := distuv.Normal{Mu: mean, Sigma: deviation}.CDF(m.scale.target(m.best * (1 - m.minGain)))
	return m.quiet >= mostPatience || chance < smallChance
}

// learn brings the posterior up to date with the observations.
func (m *model) learn() {
	if !m.stale {
		return
	}
	m.stale, m.scale = false, scaleOf(pick(m.costs, m.observed))
	if len(m.observed) >= m.fitAt {
		m.fit()
	}
	m.posterior.Condition(func(point int) float64 { return m.scale.target(m.costs[point]) })
}

// fit is the costly step, so it waits for the observations to grow by a third.
func (m *model) fit() {
	m.fitAt = len(m.observed) + min(1+len(m.observed)/3, remembered/2)
	points := slices.Clone(m.observed)
	if older := len(points) - remembered/2; len(points) > remembered { // keep the latest, and the best of the rest
		slices.SortStableFunc(points[:older], func(a, b int) int { return cmp.Compare(m.costs[a], m.costs[b]) })
		points = slices.Delete(points, remembered/2, older)
	}
	m.kernel.Fit(points, m.scale.targets(pick(m.costs, points)))
	for _, point := range m.posterior.Points {
		if math.IsNaN(m.costs[point]) {
			points = append(points, point)
		}
	}
	m.posterior.Reset()
	for _, point := range points {
		m.posterior.Add(point)
	}
}

func pick(values []float64, points []int) []float64 {
	picked := make([]float64, len(points))
	for i, point := range points {
		picked[i] = values[point]
	}
	return picked
}
