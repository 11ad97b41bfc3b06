package scheduler

import (
	"cmp"
	"math"
)

// Tile is the geometry that a configuration gives a problem.
type Tile struct {
	RowsPerThread int
	// Rows is the rows of one block, and Length the elements of a row that all
	// of the row's blocks take in one step.
	Rows, Length int64
	// RowBlocks counts tiles along the kept axes, and Steps the steps of a sweep.
	RowBlocks, Steps int64
	// Passes is the number of tiles of rows that each block takes in turn.
	Passes int64
	// A row's threads are Lanes that share a warp, in each of Warps warps.
	Lanes, Warps int

	kept, reduced Padding
}

// Padding is how the positions of a group of axes are rounded up to whole tiles.
// The group's innermost axis may be rounded by itself first.
type Padding struct {
	OuterStep, InnerStep, Step int64
	// Lead positions come before the innermost axis's first.
	Lead int64
}

func (p Padding) apply(outer, inner int64) int64 {
	if p.OuterStep > 1 {
		outer = roundUp(outer, p.OuterStep)
	}
	if p.InnerStep > 1 {
		inner = roundUp(inner+p.Lead, p.InnerStep)
	}
	return roundUp(outer*inner, p.Step)
}

// Tile works out the geometry of a configuration whose sizes are positive.
func (s *Form) Tile(c Config) Tile {
	t := Tile{RowsPerThread: c.KeptUnroll, Lanes: 1, Passes: 1}
	along, across := c.Vector, 1 // a vector's extent along the innermost axis, and the next
	if c.Flat {
		along, across = int(s.width()), max(s.runs(c), 1)
	}
	if !s.Inner {
		along, across = across, along
	}
	t.RowsPerThread *= across
	t.Length = int64(along) * int64(c.ReduceThreads) * int64(c.ReduceUnroll) * int64(c.ReduceBlocks)
	t.Rows = int64(t.RowsPerThread) * int64(c.KeptThreads)
	if s.Along(c) {
		t.Lanes = min(lowBit(c.ReduceThreads), WarpSize)
	} else if WarpSize%c.KeptThreads == 0 {
		t.Lanes = min(lowBit(c.ReduceThreads), WarpSize/c.KeptThreads)
	}
	t.Warps = c.ReduceThreads / t.Lanes

	t.kept, t.reduced = Padding{1, 1, t.Rows, 0}, Padding{1, 1, t.Length, s.lead(c)}
	switch {
	case c.Schedule3D:
		t.reduced.OuterStep = int64(c.OuterThreads * c.OuterUnroll * c.OuterBlocks)
		t.reduced.InnerStep = t.Length / t.reduced.OuterStep
	case s.Peels(c):
		t.reduced.InnerStep = int64(c.Vector)
	}
	if s.Shifts(c) {
		t.kept.InnerStep = int64(c.Vector)
	}
	run := s.run
	t.Steps = t.reduced.apply(s.rowLength/run, run) / t.Length
	if t.RowBlocks = CeilDiv(s.rows, t.Rows); s.Shifts(c) {
		t.RowBlocks = t.kept.apply(s.rows/s.width(), s.width()) / t.Rows
	}
	if c.KeptBlocks > 0 {
		t.Passes = CeilDiv(t.RowBlocks, int64(c.KeptBlocks))
	}
	return t
}

// launchedRowBlocks is the launch's extent along the kept axes.
func (t *Tile) launchedRowBlocks(c *Config) int64 { return cmp.Or(int64(c.KeptBlocks), t.RowBlocks) }

// Blocks is the number of blocks in the launch.
func (s *Form) Blocks(c Config) int64 {
	t := s.Tile(c)
	return t.launchedRowBlocks(&c) * int64(c.ReduceBlocks)
}

// Cooperative reports whether blocks wait for each other through global memory,
// and so must all be resident.
func (s *Form) Cooperative(c Config) bool {
	return c.ReduceBlocks > 1 && !c.Cluster && (s.Normalizes || c.KeptBlocks > 0)
}

// exchangeBytes is an upper bound on the shared memory for partial results.
func (s *Form) exchangeBytes(c *Config, t *Tile) int {
	const slack = 256 // for alignment and flags
	slots := 0
	if t.Warps > 1 {
		slots = t.Warps + 1 // a partial result from each warp, and their total
	}
	if c.ReduceBlocks > 1 {
		slots *= 2
	}
	if c.Cluster {
		slots++
	}
	if c.KeptBlocks > 0 { // for odd passes and even
		slots *= 2
	}
	return slack + slots*int(t.Rows)*s.footprint.state
}

// stagedBytes is the shared memory that holds a block's tile.
func (s *Form) stagedBytes(c *Config, t *Tile) int {
	switch {
	case !c.Staged:
		return 0
	case s.Regroups(*c):
		return int(t.Rows*s.rowLength) * (s.footprint.loaded + s.footprint.stored)
	case c.KeptBlocks > 0: // the next pass's tile too
		return 2 * c.Threads() * c.Elements() * s.footprint.loaded
	}
	return c.Threads() * c.Elements() * s.footprint.loaded
}

func (s *Form) sharedBytes(c *Config, t *Tile) int {
	return s.exchangeBytes(c, t) + s.stagedBytes(c, t)
}

// SharedBytes is an upper bound on a block's shared memory.
func (s *Form) SharedBytes(c Config) int { return s.sharedBytes(&c, new(s.Tile(c))) }

// cooperativeRegisters is the cap of a cooperative kernel that has no other.
const cooperativeRegisters = 64

// minResident is the number of blocks that the kernel promises will fit on a
// multiprocessor, which the compiler honours by limiting registers.
func (s *Form) minResident(c *Config, t *Tile) int {
	if c.MaxRegisters == 0 && !s.Cooperative(*c) {
		return 1
	}
	return max(s.Device.Resident(c.Threads(), cmp.Or(c.MaxRegisters, cooperativeRegisters), s.sharedBytes(c, t)), 1)
}

// grid gives the bindings of the blocks along the kept and the reduced axes.
func (c *Config) grid() (kept, reduced Binding) {
	if c.FlipGrid {
		return BlockY, BlockX
	}
	return BlockX, BlockY
}

// maxLaunched is the most blocks that a launch can have along the kept axes.
func (s *Form) maxLaunched(c *Config, t *Tile) int64 {
	if s.Cooperative(*c) {
		return int64(s.minResident(c, t) * s.Device.SMs / c.ReduceBlocks)
	}
	kept, _ := c.grid()
	return kept.MaxExtent()
}

// maxRowBlocks is the most tiles that there can be along the kept axes.
func (s *Form) maxRowBlocks(c *Config, t *Tile) int64 {
	switch {
	case c.Combined:
		return int64(c.KeptBlocks) * int64((MaxChain-plainChain)/c.KeptUnroll)
	case c.KeptBlocks > 0:
		return math.MaxInt64 / 2 / t.Rows
	}
	return s.maxLaunched(c, t)
}

// MaxChain is the most elements that one accumulator takes in turn. It bounds
// the rounding error of a long sum.
const MaxChain = 1024

// Chain is the most elements that any legal kernel adds in turn, in a row of
// the given length.
func Chain(length int64) int64 {
	return min(length, max(MaxChain, CeilDiv(length, MaxThreadsPerBlock)+VectorBytes))
}

// maxSteps is the most steps that a sweep may take.
func (s *Form) maxSteps(c *Config, t *Tile) int64 {
	if c.OneStep() {
		return 1
	}
	// More blocks might not be resident, or not fit the grid, so this has to do.
	if c.ReduceThreads == MaxThreadsPerBlock && !c.Schedule3D && (s.Normalizes || int64(c.ReduceBlocks) == BlockY.MaxExtent()) {
		return math.MaxInt32
	}
	each := c.Elements() / t.RowsPerThread
	if c.Online { // a tile is added up by itself first
		return int64(MaxChain - each)
	}
	return int64(MaxChain / each)
}
