package scheduler

import "math"

// Tile is the geometry that a configuration gives a problem.
type Tile struct {
	RowsPerThread int
	// Rows is the rows of one block, and Length the elements of a row that all
	// of the row's blocks take in one step.
	Rows, Length int64
	// RowBlocks counts blocks along the kept axes, and Steps the steps of a sweep.
	RowBlocks, Steps int64
	// A row's threads are Lanes that share a warp, in each of Warps warps.
	Lanes, Warps int

	lead int64
}

// Tile works out the geometry of a configuration whose sizes are positive.
func (s *Scheduler) Tile(c Config) Tile {
	t := Tile{RowsPerThread: c.KeptUnroll, Lanes: 1, lead: s.lead(c.Vector)}
	t.Length = int64(c.ReduceThreads) * int64(c.ReduceUnroll) * int64(c.ReduceBlocks)
	if s.Inner {
		t.Length *= int64(c.Vector)
		t.Lanes = min(c.ReduceThreads, WarpSize)
	} else {
		t.RowsPerThread *= c.Vector
		if WarpSize%c.KeptThreads == 0 {
			t.Lanes = min(c.ReduceThreads, WarpSize/c.KeptThreads)
		}
	}
	t.Warps = c.ReduceThreads / t.Lanes
	t.Rows = int64(t.RowsPerThread) * int64(c.KeptThreads)
	t.RowBlocks, t.Steps = CeilDiv(s.Rows(), t.Rows), CeilDiv(s.RowLength()+t.lead, t.Length)
	return t
}

// Blocks is the number of blocks in the launch.
func (s *Scheduler) Blocks(c Config) int64 { return s.Tile(c).RowBlocks * int64(c.ReduceBlocks) }

// Cooperative reports whether blocks wait for each other, and so must all be resident.
func (s *Scheduler) Cooperative(c Config) bool { return s.Normalizes && c.ReduceBlocks > 1 }

// sharedBytes is an upper bound on a block's shared memory.
func (s *Scheduler) sharedBytes(c Config) int {
	const slack = 256 // for alignment and flags
	t := s.Tile(c)
	if t.Warps == 1 {
		return slack
	}
	slots := t.Warps + 1 // a partial result from each warp, and their total
	if c.ReduceBlocks > 1 {
		slots *= 2
	}
	return slack + slots*int(t.Rows)*s.footprint.state
}

// minResident is the number of blocks that the kernel promises will fit on a
// multiprocessor, which the compiler honours by limiting registers.
func (s *Scheduler) minResident(c Config) int {
	const registers = 64
	if !s.Cooperative(c) {
		return 1
	}
	return max(s.Device.Resident(c.Threads(), registers, s.sharedBytes(c)), 1)
}

// maxRowBlocks is the most blocks that a launch can have along the kept axes.
func (s *Scheduler) maxRowBlocks(c Config) int64 {
	if s.Cooperative(c) {
		return int64(s.minResident(c) * s.Device.SMs / c.ReduceBlocks)
	}
	return BlockX.MaxExtent()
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
func (s *Scheduler) maxSteps(c Config) int64 {
	if c.Persistent {
		return 1
	}
	if s.Normalizes && c.ReduceThreads == MaxThreadsPerBlock {
		return math.MaxInt32 // more blocks might not be resident, so this has to do
	}
	each := c.Elements() / s.Tile(c).RowsPerThread
	if c.Online { // a tile is added up by itself first
		return int64(MaxChain - each)
	}
	return int64(MaxChain / each)
}

// fitsInt32 reports whether every position in so many whole tiles does.
func (t Tile) fitsInt32(rows, length int64) bool {
	return float64(CeilDiv(rows, t.Rows)*t.Rows)*float64(CeilDiv(length+t.lead, t.Length)*t.Length) <= math.MaxInt32
}
