package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// grid is every combination of the given numbers of levels, counted from 1.
func grid(levels ...int) Space {
	space := Space{Size: 1}
	for _, n := range levels {
		space.Size *= n
	}
	for stride := space.Size; len(levels) > 0; levels = levels[1:] {
		stride /= levels[0]
		column := make([]float64, space.Size)
		for point := range column {
			column[point] = float64(point/stride%levels[0] + 1)
		}
		space.Parameters = append(space.Parameters, column)
	}
	return space
}

// bowl has its least cost of 1 at a centre, which leaves any later parameters idle.
func bowl(space Space, centre ...float64) []float64 {
	costs := slices.Repeat([]float64{1}, space.Size)
	for point := range costs {
		for i, at := range centre {
			costs[point] *= math.Exp(math.Abs(space.Parameters[i][point]-at) / 8)
		}
	}
	return costs
}

// drive runs a strategy in batches, until it stops or finds a cost that will do.
func drive(s Strategy, costs []float64, batch int, enough float64, noise func() float64) (tried []int) {
	for points := s.Propose(batch); len(points) > 0; points = s.Propose(batch) {
		for _, point := range points {
			if tried = append(tried, point); costs[point] <= enough {
				return tried
			}
			s.Observe(point, costs[point]*math.Exp(noise()))
		}
	}
	return tried
}

func exact() float64 { return 0 }

func TestTheModelFindsOnePointInThousands(t *testing.T) {
	space := grid(12, 12, 6, 2, 3)
	costs := bowl(space, 4, 9, 2, 2, 1)
	failing := slices.Clone(costs)
	for point := range failing {
		if space.Parameters[0][point]*space.Parameters[1][point] > 36 { // 60% of them, right up to the best
			failing[point] = math.Inf(1)
		}
	}
	inverse, decoy := make([]float64, space.Size), slices.Clone(costs)
	for point, cost := range costs {
		if inverse[point] = 1 / cost; cost < 1.7 {
			decoy[point] = 4
		}
	}
	for name, c := range map[string]struct {
		costs, prior []float64
		batch, most  int
		noise        float64
	}{
		"cold":           {costs, nil, 1, 45, 0},
		"noisy":          {costs, nil, 1, 45, 0.02},
		"in batches":     {costs, nil, 8, 64, 0},
		"among failures": {failing, nil, 1, 90, 0},
		"near prior":     {costs, bowl(space, 5, 9, 2, 2, 1), 1, 12, 0},
		"inverse prior":  {costs, inverse, 1, 90, 0},
		"decoy prior":    {costs, decoy, 1, 90, 0},
	} {
		var counts []int
		for seed := range uint64(5) {
			informed, random := space, rand.New(rand.NewPCG(seed, 1))
			if c.prior != nil {
				informed.Priors = [][]float64{c.prior}
			}
			tried := drive(Model.New(informed, Options{Seed: seed}), c.costs, c.batch, 1, func() float64 { return c.noise * random.NormFloat64() })
			counts = append(counts, len(tried))
		}
		if slices.Sort(counts); counts[2] > c.most {
			t.Errorf("%s: %v trials, want a median of at most %d", name, counts, c.most)
		}
	}
}

func TestTheModelTakesEveryPointOnce(t *testing.T) {
	space := grid(5, 7, 6) // more than it remembers
	for name, costs := range map[string][]float64{
		"smooth": bowl(space, 2, 2), "flat": bowl(space), "all failing": slices.Repeat([]float64{math.Inf(1)}, space.Size),
	} {
		space.Ranked, space.Hints, space.Priors = indices(space.Size), []int{0, 9, 17, 9}, [][]float64{costs}
		s := Model.New(space, Options{})
		s.Observe(17, costs[17])
		tried := drive(s, costs, 7, 0, exact)
		if tried[0] != 0 || tried[1] != 9 || !slices.Equal(slices.Sorted(slices.Values(append(tried, 17))), space.Ranked) {
			t.Errorf("%s: it takes %v", name, tried)
		}
	}
}

func TestTheModelStopsOnlyWhenGainsDo(t *testing.T) {
	space := grid(12, 12, 6)
	costs := bowl(space, 4, 9, 2)
	tried := drive(Model.New(space, Options{MinGain: 0.01}), costs, 4, 0, exact)
	if best := slices.Index(pick(costs, tried), 1); best < 0 || len(tried)-best < patience || len(tried)-best > mostPatience {
		t.Errorf("the best was trial %d of %d", best, len(tried))
	}
	s, cost := Model.New(space, Options{MinGain: 0.01}), 1.0
	for trial := range 2 * mostPatience {
		points := s.Propose(1)
		if cost *= 0.999; points == nil { // small gains add up
			t.Fatalf("it stopped at trial %d", trial)
		}
		s.Observe(points[0], cost)
	}
}

func TestTransferNeedsNoPointInCommon(t *testing.T) {
	space, other := grid(12, 12), grid(12, 12)
	for _, column := range other.Parameters {
		for point := range column {
			column[point] += 0.5
		}
	}
	costs := bowl(other, 4, 9)
	for point := range costs {
		costs[point] *= 1000
	}
	prior := Transfer(space, Sample{other, costs})
	if got := bowl(space, 4, 9)[slices.Index(prior, slices.Min(prior))]; got > 1.14 {
		t.Errorf("the prior's favourite costs %g times the best", got)
	}
	if Transfer(space) != nil || Transfer(space, Sample{other, slices.Repeat([]float64{math.Inf(1)}, other.Size)}) != nil {
		t.Error("a prior came of nothing")
	}
}

// BenchmarkPropose makes searches of 200 trials in a space of 20,480, with all
// that they cost: the start, the fits, and two priors.
func BenchmarkPropose(b *testing.B) {
	const trials = 200
	space := grid(10, 8, 4, 4, 2, 2, 2, 2)
	for i := range 7 {
		space.Traits = append(space.Traits, bowl(space, float64(i), 3, 2))
	}
	costs, informed := bowl(space, 4, 7, 2, 3, 1), space
	informed.Priors = [][]float64{bowl(space, 6, 6), bowl(space, 2, 8, 1)}
	for name, space := range map[string]Space{"cold": space, "priors": informed} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := Model.New(space, Options{})
				for range trials {
					point := s.Propose(1)[0]
					s.Observe(point, costs[point])
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(trials*b.N), "ms/candidate")
		})
	}
}
