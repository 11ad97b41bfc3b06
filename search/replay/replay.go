package replay

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/autotune-dev/autotune/search"
)

// Goal is how near to the best time a row must be, as a ratio, to end a replay.
const Goal = 1.05

// Settings says how to replay a search.
type Settings struct {
	Strategy search.Kind
	// A MinGain above 0 leaves the end of the search to the strategy, as on a card.
	search.Options
	// Trials bounds the rows, if it is not 0.
	Trials int
	// Ahead is the number of rows that are chosen beyond those whose times are known.
	Ahead int
	// Noise is the standard deviation of the logarithm of each time that the strategy sees.
	Noise float64
}

// Outcome is what a search did. Its times are the recorded ones, without noise.
type Outcome struct {
	Seed uint64 `json:"seed"`
	// Rows is those evaluated, in order.
	Rows []int `json:"rows"`
	// Reached reports whether one was within the [Goal].
	Reached bool `json:"reached"`
	// Ratio is the best of their times over the recording's best, or 0 if all failed.
	Ratio float64 `json:"ratio,omitzero"`
}

// Run searches the recording's [Recording.Space], which may have been given priors.
func (r *Recording) Run(space search.Space, s Settings) Outcome {
	strategy, noise := s.Strategy.New(space, s.Options), rand.New(rand.NewPCG(s.Seed, 1))
	o, best, found := Outcome{Seed: s.Seed}, slices.Min(r.Times), math.Inf(1)
	for waiting := []int(nil); s.Trials == 0 || len(o.Rows) < s.Trials; waiting = waiting[1:] {
		if waiting = append(waiting, strategy.Propose(1+s.Ahead-len(waiting))...); len(waiting) == 0 {
			break
		}
		row := waiting[0]
		o.Rows, found = append(o.Rows, row), min(found, r.Times[row])
		if o.Reached = found <= Goal*best; o.Reached && s.MinGain == 0 {
			break
		}
		strategy.Observe(row, r.Times[row]*math.Exp(s.Noise*noise.NormFloat64()))
	}
	if !math.IsInf(found, 1) {
		o.Ratio = found / best
	}
	return o
}

// MedianRows is the median number of rows that some searches evaluated.
func MedianRows(outcomes []Outcome) float64 {
	counts := make([]int, len(outcomes))
	for i, o := range outcomes {
		counts[i] = len(o.Rows)
	}
	slices.Sort(counts)
	return float64(counts[(len(counts)-1)/2]+counts[len(counts)/2]) / 2
}
