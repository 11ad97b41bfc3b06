package scheduler

import (
	"iter"
	"slices"
)

// Space lists the legal configurations that are worth a trial, in a fixed
// order. Each gives a different kernel.
func (s *Scheduler) Space() []Config {
	space := s.space(false)
	if s.online != nil {
		space = append(space, s.online.space(true)...)
	}
	return space
}

func (s *Scheduler) space(online bool) []Config {
	legal := func(anyway bool) (space []Config) {
		for c := range s.candidates() {
			if c.Online = online; (anyway || !s.wasteful(c)) && s.brokenRule(c) == nil {
				space = append(space, c)
			}
		}
		return space
	}
	if space := legal(false); space != nil || online {
		return space
	}
	return legal(true)
}

func powersOfTwo(upTo int) []int {
	var powers []int
	for n := 1; n <= upTo; n *= 2 {
		powers = append(powers, n)
	}
	return powers
}

// covering keeps the sizes, in rising order, as far as the first that reaches n.
func covering(sizes []int, n int64) []int {
	if i := slices.IndexFunc(sizes, func(size int) bool { return int64(size) >= n }); i >= 0 {
		return sizes[:i+1]
	}
	return sizes
}

func (s *Scheduler) candidates() iter.Seq[Config] {
	return func(yield func(Config) bool) {
		// Narrow vectors pay when rows are few; single elements always fit.
		widest := s.MaxVector()
		widths := []int{1, s.footprint.aligned, max(widest/2, 1), widest}
		slices.Sort(widths)
		for _, vector := range slices.Backward(slices.Compact(widths)) {
			for _, block := range s.blockShapes(vector) {
				for c := range s.tilings(block) {
					if !yield(c) {
						return
					}
				}
			}
		}
	}
}

// blockShapes chooses the threads along the kept and the reduced axes.
func (s *Scheduler) blockShapes(vector int) []Config {
	// Threads along the innermost axis, and across it.
	along, across := s.RowLength(), s.Rows()
	if !s.Inner {
		along, across = across, along
	}
	vectors := CeilDiv(along+s.lead(vector), int64(vector))
	counts := covering(powersOfTwo(MaxThreadsPerBlock), max(vectors, WarpSize))
	for _, each := range []int64{1, 2, 3, 4, 6, 8} {
		// Counts that divide the axis, or nearly, whether powers of two or not.
		n := int(CeilDiv(vectors, each))
		if s.Inner {
			n = CeilDiv(n, WarpSize) * WarpSize
		}
		if n <= MaxThreadsPerBlock && (s.Inner || vectors%each == 0) {
			counts = append(counts, n)
		}
	}
	slices.Sort(counts)
	var shapes []Config
	for _, x := range slices.Compact(counts) {
		whole := WarpSize / min(x&-x, WarpSize) // the fewest across that fill whole warps
		for _, y := range covering(powersOfTwo(MaxThreadsPerBlock/x), max(across, int64(whole))) {
			c := Config{Vector: vector, ReduceThreads: x, KeptThreads: y}
			if !s.Inner {
				c.ReduceThreads, c.KeptThreads = y, x
			}
			shapes = append(shapes, c)
		}
	}
	return shapes
}

// tilings completes a block's shape with unrolling, the grid split and persistence.
func (s *Scheduler) tilings(c Config) iter.Seq[Config] {
	return func(yield func(Config) bool) {
		c.ReduceUnroll, c.ReduceBlocks, c.KeptUnroll = 1, 1, 1
		least := s.Tile(c)
		for _, c.KeptUnroll = range covering([]int{1, 2, 4}, least.RowBlocks) {
			for _, c.ReduceBlocks = range s.gridSplits(CeilDiv(least.RowBlocks, int64(c.KeptUnroll)), least.Steps) {
				steps := CeilDiv(least.Steps, int64(c.ReduceBlocks))
				streaming, persistent := c, c
				for _, streaming.ReduceUnroll = range covering([]int{1, 2, 4, 8}, steps) {
					if !yield(streaming) {
						return
					}
				}
				if s.footprint.held == 0 || steps > maxUnrolled {
					continue
				}
				persistent.Persistent, persistent.ReduceUnroll = true, int(steps)
				for _, persistent.Project = range []bool{false, true} {
					if !yield(persistent) {
						return
					}
				}
			}
		}
	}
}

// gridSplits chooses how many blocks share a row: powers of two, and counts
// that give every multiprocessor the same number of blocks.
func (s *Scheduler) gridSplits(rowBlocks, steps int64) []int {
	const mostPerSM = 8
	sms := int64(s.Device.SMs)
	most := int(min(max(mostPerSM*sms/rowBlocks, CeilDiv(2*steps, MaxChain/VectorBytes)), steps, BlockY.MaxExtent()))
	splits := powersOfTwo(most)
	for _, perSM := range []int64{1, 2, 4} {
		if even := int(perSM * sms / rowBlocks); 1 < even && even <= most {
			splits = append(splits, even)
		}
	}
	slices.Sort(splits)
	return slices.Compact(splits)
}

// wasteful reports whether a configuration is bound to lose to another.
func (s *Scheduler) wasteful(c Config) bool {
	const (
		small     = 64 << 10 // elements: below this a launch costs more than the work
		sector    = 32
		leastPart = 16  // elements of a row, for a block that shares it
		mostBytes = 256 // in flight from one thread that streams
	)
	if c.Vector*2 < s.MaxVector() && c.Vector != s.footprint.aligned || s.Peels(c.Vector) && s.RowLength() < int64(4*c.Vector) {
		return true
	}
	t := s.Tile(c)
	elements := s.Rows() * s.RowLength()
	threads := t.RowBlocks * int64(c.ReduceBlocks*c.Threads())
	switch {
	case !c.Persistent && s.footprint.held > 0 && t.Steps == 1:
		return true // it reads again what it could have held
	case !c.Persistent && s.LoadedBytes(c) > mostBytes:
		return true
	case c.ReduceBlocks > 1 && s.RowLength() < int64(c.ReduceBlocks)*leastPart:
		return true // a partial result costs more than the elements that it stands for
	case elements < small:
		return false
	case s.Cooperative(c) && s.Rows()*int64(c.ReduceBlocks*c.ReduceBlocks*s.footprint.state) > 4<<20+s.Problem.Traffic()/16:
		return true // every block reads every other's partial results
	case s.Inner && c.ReduceBlocks > 1 && t.Rows > 1:
		return true // a block with fewer rows would need fewer partners
	case c.Threads() < 64 && threads > int64(s.Device.SMs*s.Device.BlocksPerSM*WarpSize):
		return true // one-warp blocks cannot fill a multiprocessor
	case elements/threads > 256 && threads < int64(s.Device.SMs)*128:
		return true // much work, on few threads
	}
	// Neighbouring threads must use whole sectors of memory.
	along, extent := c.KeptThreads, s.Rows()
	if s.Inner {
		along, extent = c.ReduceThreads, s.RowLength()
	}
	narrowest := s.footprint.narrowest
	return along*c.Vector*narrowest < sector && extent*int64(narrowest) > 2*sector
}
