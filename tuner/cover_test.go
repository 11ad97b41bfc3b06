package tuner

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/db"
)

func TestTheCoverIsTheSmallest(t *testing.T) {
	const kernels = 10
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		demands, options := make([]demand, 14), make([]uint, 14)
		for i := range demands {
			for range 3 {
				options[i] |= 1 << random.IntN(kernels)
			}
			demands[i].losses = map[kernel]float64{}
			for k := range kernels {
				demands[i].losses[kernel{hash: db.KernelHash{byte(k)}}] = 0.03 - 0.02*float64(options[i]>>k&1)
			}
		}
		meets := func(set uint) bool { return !slices.ContainsFunc(options, func(o uint) bool { return o&set == 0 }) }
		fewest := kernels
		for set := range uint(1 << kernels) {
			if meets(set) {
				fewest = min(fewest, bits.OnesCount(set))
			}
		}
		var got uint
		for _, k := range smallestCover(demands) {
			got |= 1 << k.hash[0]
		}
		if !meets(got) || bits.OnesCount(got) != fewest {
			t.Fatalf("seed %d: got %b, and %d kernels would do", seed, got, fewest)
		}
	}
}
