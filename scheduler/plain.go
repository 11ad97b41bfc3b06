package scheduler

import "math/bits"

// plainChain is the most elements that a plain kernel adds in turn, unless it has
// to. What finishes a column leaves the rest of MaxChain to the kernel before it.
const plainChain = 256

// Plain is a configuration that needs no search and few registers. Every
// problem has one.
func (s *Scheduler) Plain() Config { return s.plain() }

// plain takes the first that is legal of ever more modest configurations. For a
// batch-invariant problem it does not look at the kept extents.
func (s *Form) plain() (c Config) {
	if s.order != nil {
		return *s.order
	}
	vector, unroll := s.aligned, 4
	if s.Problem.BatchInvariant && !s.Inner {
		vector = 1
	}
	if s.footprint.operations > 32 || s.Reduced == 0 {
		unroll = 1
	}
	for _, tile := range [][2]int{{vector, unroll}, {vector, 1}, {1, 1}} {
		for _, threads := range []int{0, MaxThreadsPerBlock, WarpSize} {
			if c = s.plainWith(tile[0], tile[1], threads); s.legal(c) {
				return c
			}
		}
	}
	return c
}

// ceilPower is the least power of two that reaches n, within limits.
func ceilPower(n int64, least, most int) int {
	return min(max(1<<bits.Len64(uint64(n-1)), least), most)
}

// plainWith completes a tile. If threads is not 0, so many share each row.
func (s *Form) plainWith(vector, unroll, threads int) Config {
	const blockThreads, line = 128, 8 // vectors
	c := Config{Vector: vector, ReduceThreads: 1, ReduceUnroll: 1, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1}
	least, sms := s.Tile(c), int64(s.Device.SMs)
	if s.Problem.BatchInvariant {
		least.RowBlocks = line * sms
	}
	switch each := CeilDiv(least.Steps, int64(unroll)); {
	case s.Reduced == 0:
		c.KeptThreads = blockThreads
	case threads > 0:
		c.ReduceThreads = threads
	case s.Kept == 0:
		c.ReduceThreads = ceilPower(each, WarpSize, 2*blockThreads)
	case s.Inner:
		c.ReduceThreads = ceilPower(each, ceilPower(least.Steps, 1, 4), 4*blockThreads)
		c.KeptThreads = max(blockThreads/c.ReduceThreads, 1)
	default:
		c.ReduceThreads = ceilPower(each, 1, 64)
		c.KeptThreads = max(ceilPower(least.RowBlocks/sms, min(int(least.RowBlocks), line/2), line), blockThreads/c.ReduceThreads)
		c.KeptThreads = ceilPower(int64(c.KeptThreads), 1, MaxThreadsPerBlock)
	}
	steps := CeilDiv(least.Steps, int64(c.ReduceThreads))
	c.ReduceUnroll = int(min(steps, int64(unroll)))
	if s.Tile(c).RowBlocks > BlockX.MaxExtent() {
		c.KeptBlocks = maxSize
	}
	if s.Normalizes {
		c.Persistent = steps <= int64(unroll) && s.footprint.held > 0
		return c
	}
	// Enough blocks for precision, and to fill the card if the rows are long.
	const worthSplitting = 16 // steps
	blocks := CeilDiv(steps*least.Length, plainChain)
	spare := CeilDiv(4*sms, CeilDiv(least.RowBlocks, int64(c.KeptThreads)))
	c.ReduceBlocks = int(min(max(blocks, min(spare, steps/int64(c.ReduceUnroll)/worthSplitting), 1), maxSize))
	return c
}

// keepOrder sets all that decides the order of reduction, as a batch-invariant
// problem needs it.
func (s *Form) keepOrder(c Config) Config {
	o := s.order
	c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks = o.ReduceThreads, o.ReduceUnroll, o.ReduceBlocks
	c.Online, c.Flat, c.Schedule3D, c.OuterThreads, c.OuterUnroll, c.OuterBlocks = false, false, false, 0, 0, 0
	if s.Inner {
		c.Vector = o.Vector
	} else if s.Reduced != 0 {
		c.KeptThreads = o.KeptThreads // it decides which rows meet in a warp
	}
	return c
}
