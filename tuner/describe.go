package tuner

import (
	"math"
	"slices"

	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
)

// describe is what the model knows of some legal configurations before any trial:
// their parameters, what those make of the kernel, and the default rule's opinion.
// The traits mean the same on every problem and card, so they carry what is learnt
// from one to another.
func describe(s *scheduler.Scheduler, configs []scheduler.Config) search.Space {
	space := search.Space{Size: len(configs), Parameters: make([][]float64, len(scheduler.Parameters))}
	for i, p := range scheduler.Parameters {
		space.Parameters[i] = make([]float64, len(configs))
		for point := range configs {
			space.Parameters[i][point] = float64(p.Get(&configs[point]))
		}
	}
	byRule := make([]float64, len(configs))
	for point, c := range configs {
		f := s.For(c)
		tile, perSM := f.Tile(c), float64(f.Blocks(c))/float64(s.Device.SMs)
		resident := float64(max(s.Device.Resident(c.Threads(), f.Registers(c), f.SharedBytes(c)), 1))
		traits := [...]float64{
			float64(c.Threads()), float64(f.Registers(c)), float64(f.LoadedBytes(c)), float64(tile.Steps * tile.Passes), perSM,
			min(resident, perSM) * float64(c.Threads()*f.LoadedBytes(c)),                                          // bytes in flight
			float64(tile.RowBlocks*tile.Rows) * float64(tile.Steps*tile.Length) / float64(f.Rows()*f.RowLength()), // padding
		}
		for len(space.Traits) < len(traits) {
			space.Traits = append(space.Traits, make([]float64, len(configs)))
		}
		for i, trait := range traits {
			space.Traits[i][point] = math.Round(4 * math.Log2(trait)) // finer steps would tell nothing
		}
		byRule[point] = heuristics.Penalty(s, c)
	}
	least := slices.Min(byRule)
	for point, penalty := range byRule {
		byRule[point] = math.Exp(penalty - least)
	}
	space.Priors = [][]float64{byRule}
	return space
}
