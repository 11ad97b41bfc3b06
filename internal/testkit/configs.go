package testkit

import (
	"math/rand/v2"

	"github.com/autotune-dev/autotune/scheduler"
)

// RandomConfig walks from a configuration of the space to a legal one that need
// not be in it: a small problem's space has few of the regimes that large ones do.
func RandomConfig(s *scheduler.Scheduler, tilings []scheduler.Config, random *rand.Rand) scheduler.Config {
	c := tilings[random.IntN(len(tilings))]
	divisor := func(n int) int {
		for d := 1 + random.IntN(n); ; d-- {
			if n%d == 0 {
				return d
			}
		}
	}
	cover := func(c *scheduler.Config) {
		c.ReduceUnroll = max(c.OuterUnroll, 1)
		c.ReduceUnroll *= int(min(s.For(*c).Tile(*c).Steps, 1<<10))
	}
	changes := []func(*scheduler.Config){
		func(c *scheduler.Config) { c.Vector = s.For(*c).MaxVector(); c.Flat, c.KeptUnroll = false, 1 },
		func(c *scheduler.Config) { c.KeptBlocks = 1 + random.IntN(3) },
		func(c *scheduler.Config) { c.KeptUnroll = 1 + random.IntN(3) },
		func(c *scheduler.Config) { c.ReduceUnroll = 1 + random.IntN(5) },
		func(c *scheduler.Config) { c.ReduceBlocks, c.Cluster = 2+random.IntN(4), random.IntN(2) == 0 },
		func(c *scheduler.Config) { c.Staged = true; cover(c) },
		func(c *scheduler.Config) { c.Persistent = true; cover(c) },
		func(c *scheduler.Config) { c.Combined, c.KeptBlocks = true, 1+random.IntN(3); cover(c) },
		func(c *scheduler.Config) { c.FlipGrid = !c.FlipGrid },
		func(c *scheduler.Config) { c.StreamLoads = true },
		func(c *scheduler.Config) { c.StreamStores = true },
		func(c *scheduler.Config) {
			c.Schedule3D, c.OuterThreads, c.OuterUnroll, c.OuterBlocks = true, divisor(c.ReduceThreads), divisor(c.ReduceUnroll), divisor(c.ReduceBlocks)
		},
	}
	for range random.IntN(len(changes)) {
		next := c
		if changes[random.IntN(len(changes))](&next); s.Check(next) == nil {
			c = next
		}
	}
	return c
}
