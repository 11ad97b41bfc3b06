package replay_test

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/search/replay"
)

var spacesDir = flag.String("spaces", testkit.Root("../shared/spaces"), "the folder of recordings, each named KERNEL-CARD.csv.gz")

// recorded is a recording, with those of the same kernel on other cards.
type recorded struct {
	*replay.Recording
	name   string
	others [][]float64
}

func readSpaces(b *testing.B) (spaces []recorded) {
	paths, err := filepath.Glob(filepath.Join(*spacesDir, "*.csv.gz"))
	if testkit.Must(b, err); paths == nil {
		b.Skip("no recordings in ", *spacesDir)
	}
	for _, path := range paths {
		r, err := replay.Read(path)
		testkit.Must(b, err)
		spaces = append(spaces, recorded{Recording: r, name: strings.TrimSuffix(filepath.Base(path), ".csv.gz")})
	}
	for i, s := range spaces {
		kernel, _, _ := strings.Cut(s.name, "-")
		for _, other := range spaces {
			if other.name != s.name && strings.HasPrefix(other.name, kernel+"-") {
				prior, err := s.Prior(other.Recording)
				testkit.Must(b, err)
				spaces[i].others = append(spaces[i].others, prior)
			}
		}
	}
	return spaces
}

// Each of these makes a search's priors.
func cold(recorded, uint64) [][]float64           { return nil }
func otherCards(s recorded, _ uint64) [][]float64 { return s.others }

func reversed(s recorded, _ uint64) [][]float64 {
	prior := slices.Clone(s.Times)
	for row, took := range prior {
		prior[row] = 1 / min(took, 1e9) // the failures look best of all
	}
	return [][]float64{prior}
}

func shuffled(s recorded, seed uint64) [][]float64 {
	prior := slices.Clone(s.Times)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(prior), func(i, j int) { prior[i], prior[j] = prior[j], prior[i] })
	return [][]float64{prior}
}

// decoy is the hardest to see through: it is right, but that the best twentieth look middling.
func decoy(s recorded, _ uint64) [][]float64 {
	prior, sorted := slices.Clone(s.Times), slices.Sorted(slices.Values(s.Times))
	for row, took := range prior {
		if took <= sorted[len(sorted)/20] {
			prior[row] = sorted[len(sorted)/2]
		}
	}
	return [][]float64{prior}
}

// BenchmarkSpaces reports the geometric mean, over the spaces, of the median over
// 15 seeds of the rows evaluated. It logs each space's.
func BenchmarkSpaces(b *testing.B) {
	spaces := readSpaces(b)
	stop := search.Options{MinGain: 0.01}
	for _, c := range []struct {
		name   string
		priors func(recorded, uint64) [][]float64
		replay.Settings
	}{
		{"cold", cold, replay.Settings{}},
		{"cold,noise", cold, replay.Settings{Noise: 0.02}},
		{"cold,ahead", cold, replay.Settings{Ahead: 11}},
		{"prior", otherCards, replay.Settings{}},
		{"prior,noise", otherCards, replay.Settings{Noise: 0.02}},
		{"prior,ahead", otherCards, replay.Settings{Ahead: 11}},
		{"reversed", reversed, replay.Settings{}},
		{"shuffled", shuffled, replay.Settings{}},
		{"decoy", decoy, replay.Settings{}},
		{"stop,cold", cold, replay.Settings{Options: stop, Ahead: 11}},
		{"stop,prior", otherCards, replay.Settings{Options: stop, Ahead: 11}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var medians, ratios []float64
			c.Strategy, c.Trials = search.Model, 1000
			for b.Loop() {
				medians, ratios = nil, nil
				for _, s := range spaces {
					outcomes := make([]replay.Outcome, 15)
					for seed := range outcomes {
						space := s.Space()
						c.Seed = uint64(seed)
						space.Priors = c.priors(s, c.Seed)
						outcomes[seed] = s.Run(space, c.Settings)
						ratios = append(ratios, outcomes[seed].Ratio)
					}
					medians = append(medians, replay.MedianRows(outcomes))
				}
			}
			b.Log(medians)
			b.ReportMetric(stat.GeometricMean(medians, nil), "evaluations")
			if c.MinGain > 0 {
				slices.Sort(ratios)
				b.ReportMetric(100*(stat.GeometricMean(ratios, nil)-1), "%over-best")
				b.ReportMetric(100*stat.CDF(1+c.MinGain, stat.Empirical, ratios, nil), "%within-1%")
			}
		})
	}
}
