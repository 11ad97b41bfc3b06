package scheduler

import "slices"

// The sizes that a space is made of. Legality and waste are judged elsewhere.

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

func distinct(sizes []int) []int {
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func (s *Form) candidates(yield func(Config)) {
	alsoIn3D := func(c Config) {
		if yield(c); s.Reduced.Len() > 1 && !c.Flat {
			s.in3D(c, yield)
		}
	}
	for _, vector := range s.vectors() {
		for _, block := range s.blockShapes(vector) {
			s.tilings(block, alsoIn3D)
		}
	}
}

// vectors chooses how threads reach memory. Every other size is 1.
func (s *Form) vectors() (vectors []Config) {
	c := Config{ReduceThreads: 1, ReduceUnroll: 1, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1}
	aligned, widest, width := s.aligned, s.MaxVector(), s.width()
	// Narrow vectors pay when rows are few, or do not divide by wider ones.
	for _, c.Vector = range slices.Backward(distinct([]int{aligned, min(max(widest/2, 1), aligned), widest})) {
		if c.Vector < aligned && s.large() {
			continue
		}
		if !s.straddles(c) || width >= int64(4*c.Vector) && (s.Inner || s.footprint.stored == 0) {
			vectors = append(vectors, c)
		}
	}
	if aligned == widest {
		return vectors
	}
	const shortRun = 512 // elements
	if c.Vector, c.Staged = aligned, true; s.oneRun() && width < shortRun {
		vectors = append(vectors, c)
	}
	// Flat vectors are of 16 bytes, or of words if they come from shared memory.
	c.Flat = true
	for _, runs := range distinct([]int{widest / aligned, min(max(widest/4/aligned, 2), widest/aligned)}) {
		for _, c.Staged = range []bool{false, true} {
			if c.Vector = runs * int(min(width, maxFlat)); s.flattens() && c.Vector <= maxFlat && (c.Staged || runs*aligned == widest) {
				vectors = append(vectors, c)
			}
		}
	}
	return vectors
}

// blockShapes chooses the threads along the kept and the reduced axes.
func (s *Form) blockShapes(c Config) (shapes []Config) {
	// Vectors along the axis that neighbouring threads share, and runs across it.
	least := s.Tile(c)
	vectors, across := least.Steps, least.RowBlocks
	if !s.Along(c) {
		vectors, across = across, vectors
	}
	counts := covering(powersOfTwo(MaxThreadsPerBlock), max(vectors, WarpSize))
	for _, each := range []int64{1, 2, 3, 4, 6, 8} {
		// Counts that divide the axis, whether powers of two or not, and the same
		// padded to whole warps.
		n := CeilDiv(vectors, each)
		if vectors%each == 0 && n <= MaxThreadsPerBlock && (!s.Along(c) || n%4 == 0) {
			counts = append(counts, int(n))
		}
		if n = roundUp(n, WarpSize); s.Along(c) && n <= MaxThreadsPerBlock {
			counts = append(counts, int(n))
		}
	}
	for _, x := range distinct(counts) {
		whole := WarpSize / min(lowBit(x), WarpSize) // the fewest across that fill whole warps
		for _, y := range covering(powersOfTwo(MaxThreadsPerBlock/x), max(across, int64(whole))) {
			if c.ReduceThreads, c.KeptThreads = x, y; !s.Along(c) {
				c.ReduceThreads, c.KeptThreads = y, x
			}
			// One-warp blocks cannot fill a multiprocessor.
			if y >= whole && (x*y > WarpSize || vectors*across <= int64(s.Device.SMs*s.Device.BlocksPerSM*WarpSize)) {
				shapes = append(shapes, c)
			}
		}
	}
	return shapes
}

// tilings completes a block's shape with unrolling, the grid and persistence.
func (s *Form) tilings(c Config, yield func(Config)) {
	least := s.Tile(c)
	unrolls := []int{1, 2, 4}
	if s.straddles(c) {
		unrolls = unrolls[:1]
	} else if !s.Along(c) && least.Steps > 8 {
		unrolls = unrolls[:2] // it has loads enough along the row
	}
	for _, c.KeptUnroll = range covering(unrolls, least.RowBlocks) {
		rowBlocks := CeilDiv(least.RowBlocks, int64(c.KeptUnroll))
		if c.ReduceBlocks, c.Cluster = 1, false; c.Staged {
			s.inOneStep(c, least.Steps, rowBlocks, yield)
			continue
		}
		splits := s.gridSplits(c, rowBlocks, least.Steps)
		for _, c.ReduceBlocks = range splits {
			s.streaming(c, least.Steps, yield)
			s.inOneStep(c, least.Steps, rowBlocks, yield)
		}
		s.gridPersistent(c, least.Steps, rowBlocks, yield)
		// A cluster pays when blocks are few, or a row is too long for one.
		for _, c.ReduceBlocks = range []int{2, 4, 8, MaxCluster} {
			if c.Cluster = true; c.KeptUnroll > 1 || int64(c.ReduceBlocks) > least.Steps || s.Device.Arch < ClusterArch {
				break
			}
			few := slices.Contains(splits, c.ReduceBlocks)
			if few {
				s.streaming(c, least.Steps, yield)
			}
			if few || c.Threads() >= 128 && least.Steps >= int64(2*c.ReduceBlocks) && s.blockBytes(c, least.Steps) >= 16<<10 {
				s.inOneStep(c, least.Steps, rowBlocks, yield)
			}
		}
	}
}

// blockBytes is what a block loads, if it takes its share of a row in one step.
func (s *Form) blockBytes(c Config, steps int64) int64 {
	return steps / int64(c.ReduceBlocks) * int64(c.Threads()*c.Vector*c.KeptUnroll*s.footprint.loaded)
}

func (s *Form) streaming(c Config, steps int64, yield func(Config)) {
	// Short rows are sure to fit in registers.
	if s.combined || s.footprint.held > 0 && s.Inner && s.rowLength*int64(s.footprint.loaded) <= 16<<10 && s.order == nil {
		return
	}
	for _, c.ReduceUnroll = range covering([]int{1, 2, 4, 8}, CeilDiv(steps, int64(c.ReduceBlocks))) {
		yield(c)
	}
}

// holdings yields each way to hold a tile that covers its row: in registers,
// whole or as the inputs, or in shared memory.
func (s *Form) holdings(c Config, steps int64, yield func(Config)) {
	const mostHeld = 768 // bytes, by one thread
	if steps = CeilDiv(steps, int64(c.ReduceBlocks)); steps*int64(c.Vector*c.KeptUnroll*s.footprint.loaded) > mostHeld {
		return
	}
	c.ReduceUnroll = int(steps)
	held := c
	held.Persistent = true
	switch {
	case s.footprint.held == 0 && (c.Staged || s.combined):
		yield(c)
	case s.footprint.held > 0:
		yield(held)
		held.Project = true
		yield(held)
		if !c.Staged && c.Vector == s.Widest() && c.ReduceUnroll*c.KeptUnroll > 1 && s.large() {
			c.Staged = true
			yield(c)
		}
	}
}

// inOneStep yields the holdings with a block for each tile, and with a grid that
// stays resident and takes the tiles in passes.
func (s *Form) inOneStep(c Config, steps, rowBlocks int64, yield func(Config)) {
	s.holdings(c, steps, func(c Config) {
		if yield(c); s.Cooperative(c) || s.Regroups(c) || !s.combined && !c.Staged {
			return
		}
		c.KeptBlocks = maxSize
		t := s.Tile(c)
		needed, previous := s.registers(&c, &t), 0
		for _, c.MaxRegisters = range []int{64, 96, 128, MaxRegistersPerThread} {
			resident := s.Device.Resident(c.Threads(), c.MaxRegisters, s.sharedBytes(&c, &t))
			if c.MaxRegisters < needed || c.MaxRegisters > 3*needed || resident == 0 || resident == previous {
				continue
			}
			// As few blocks as need no more passes; and half, for half the partial results.
			full := int64(resident * s.Device.ClusteredSMs(c.ReduceBlocks) / c.ReduceBlocks)
			for _, most := range []int64{full, full / 2} {
				blocks := int(CeilDiv(rowBlocks, CeilDiv(rowBlocks, max(most, 1))))
				if blocks != c.KeptBlocks && (s.combined && (most == full || resident > 1) || most == full && rowBlocks > 2*full) {
					c.KeptBlocks = blocks
					yield(c)
				}
			}
			previous, c.KeptBlocks = resident, maxSize
		}
	})
}

// gridPersistent spreads a few rows at a time over the whole card, for rows that
// no cluster can hold.
func (s *Form) gridPersistent(c Config, steps, rowBlocks int64, yield func(Config)) {
	const longRow = 256 << 10 // bytes
	if !s.Normalizes || s.combined || c.Threads() < 256 || c.KeptUnroll > 1 || s.rowLength*int64(s.footprint.loaded) < longRow {
		return
	}
	for _, perSM := range []int{1, 2} {
		c.MaxRegisters = s.Device.RegisterLimit(c.Threads(), perSM)
		for _, c.KeptBlocks = range powersOfTwo(int(min(rowBlocks/2, int64(s.Device.SMs/MaxCluster)))) {
			if c.ReduceBlocks = perSM * s.Device.SMs / c.KeptBlocks; s.blockBytes(c, steps) >= 16<<10 {
				s.holdings(c, steps, yield)
			}
		}
	}
}

// gridSplits chooses how many blocks share a row: powers of two, and counts
// that give every multiprocessor the same number of blocks.
func (s *Form) gridSplits(c Config, rowBlocks, steps int64) []int {
	const mostPerSM = 8
	if c.KeptUnroll > 1 {
		return []int{1} // a block with fewer rows would need fewer partners
	}
	sms := int64(s.Device.SMs)
	most := int(min(max(mostPerSM*sms/rowBlocks, CeilDiv(2*steps, MaxChain/VectorBytes)), steps, maxSize))
	splits := powersOfTwo(most)
	for _, perSM := range []int64{1, 2, 4} {
		if even := int(perSM * sms / rowBlocks); 1 < even && even <= most {
			splits = append(splits, even)
		}
	}
	if s.large() { // it needs every multiprocessor
		splits = slices.DeleteFunc(splits, func(n int) bool { return 1 < n && n < most/2 && 3*int64(n)*rowBlocks < 2*sms })
	}
	return distinct(splits)
}

// in3D shares each size out between the two reduced axes: the inner takes as much
// as divides it, so that no position needs a division. A second choice gives the
// outer axis all the blocks.
func (s *Form) in3D(c Config, yield func(Config)) {
	left := s.run
	if s.Inner {
		left = CeilDiv(left+s.lead(c), int64(c.Vector))
	}
	share := func(size int) (outer int) {
		inner := gcd(left, int64(size))
		if padded := int64(ceilPower(left, 1, MaxThreadsPerBlock)); padded >= left && int64(size)%padded == 0 && 4*left > 3*padded {
			inner = padded
		}
		left = CeilDiv(left, inner)
		return size / int(inner)
	}
	if c.Schedule3D = true; left > 1 && c.KeptUnroll == 1 {
		c.OuterThreads = share(c.ReduceThreads)
		c.OuterUnroll = share(c.ReduceUnroll)
		c.OuterBlocks = share(c.ReduceBlocks)
		if yield(c); c.OuterBlocks != c.ReduceBlocks && !c.OneStep() {
			c.OuterBlocks = c.ReduceBlocks
			yield(c)
		}
	}
}
