package scheduler

// Space lists the legal configurations that are worth a trial, in a fixed
// order. Each gives a different kernel, and there is always one.
func (s *Scheduler) Space() []Config {
	tilings := s.Tilings()
	space := make([]Config, 0, 6*len(tilings))
	for _, c := range tilings {
		space = s.For(c).appendVariants(space, c)
	}
	return space
}

// Tilings is the part of the space that has no cache hint, no flipped grid, and
// no register cap that it can do without.
func (s *Scheduler) Tilings() (tilings []Config) {
	for _, anyway := range []bool{false, true} {
		// Combined forms come last, and are looked at first.
		var combined bool
		for i := range s.forms {
			form := s.forms[len(s.forms)-1-i]
			if combined && !form.combined && !form.small() {
				break // it would read everything twice
			}
			tilings = form.appendTilings(tilings, anyway)
			combined = combined || form.combined && tilings != nil
		}
		if tilings != nil {
			return tilings
		}
	}
	return []Config{s.Plain()}
}

func (s *Form) appendTilings(tilings []Config, anyway bool) []Config {
	f, seen := &fit{Form: s}, map[Config]bool{}
	s.candidates(func(c Config) {
		if c.Online, c.Combined = s.online, s.combined; s.order != nil {
			if c = s.keepOrder(c); seen[c] || s.online {
				return
			}
			seen[c] = true
		}
		if c.MaxRegisters == 0 && s.Cooperative(c) {
			if needed := s.Registers(c); needed > cooperativeRegisters {
				c.MaxRegisters = min(ceilPower(int64(needed), 1, 256), MaxRegistersPerThread)
			}
		}
		if f.c = c; f.brokenRule() == nil && (anyway || s.order != nil || !f.wasteful()) {
			tilings = append(tilings, c)
		}
	})
	return tilings
}

// appendVariants adds a tiling with each choice of the parameters that leave its
// geometry alone.
func (s *Form) appendVariants(space []Config, c Config) []Config {
	f := &fit{Form: s, c: c, t: s.Tile(c)}
	caps := []int{c.MaxRegisters}
	// Left alone, ptxas may take twice the registers that a tile needs.
	if needed := f.registers(&c, &f.t); c.MaxRegisters == 0 && !s.Cooperative(c) {
		for _, f.c.MaxRegisters = range []int{32, 48, 64, 96, 128} {
			if f.c.MaxRegisters >= needed+4 && f.minResident(&f.c, &f.t) > 1 {
				caps = append(caps, f.c.MaxRegisters)
				break
			}
		}
	}
	for _, c.FlipGrid = range []bool{false, true} {
		if c.FlipGrid && (c.ReduceBlocks == 1 || f.t.launchedRowBlocks(&c) == 1) {
			break
		}
		for _, c.MaxRegisters = range caps {
			for _, hints := range [][2]bool{{false, false}, {true, false}, {true, true}} {
				c.StreamLoads, c.StreamStores = hints[0], hints[1]
				if f.c = c; f.brokenRule() == nil {
					space = append(space, c)
				}
			}
		}
	}
	return space
}

// small reports whether a launch costs more than the work.
func (s *Form) small() bool { return s.rows*s.rowLength < 64<<10 }

// large reports whether it takes several loads from every thread of the card.
func (s *Form) large() bool { return s.rows*s.rowLength*int64(s.footprint.narrowest) >= 8<<20 }

// wasteful reports whether a legal configuration is bound to lose to another.
func (f *fit) wasteful() bool {
	const (
		sector    = 32
		leastPart = 16  // elements of a row, for a block that shares it
		mostBytes = 256 // in flight from one thread that streams
	)
	c, t, sms := &f.c, &f.t, int64(f.Device.SMs)
	elements := f.rows * f.rowLength
	threads := t.launchedRowBlocks(c) * int64(c.ReduceBlocks*c.Threads())
	switch {
	case !c.Persistent && !c.Staged && f.footprint.held > 0 && t.Steps == 1:
		return true // it reads again what it could have held
	case !c.OneStep() && !c.Flat && f.LoadedBytes(*c) > mostBytes:
		return true
	case c.ReduceBlocks > 1 && f.rowLength < int64(c.ReduceBlocks)*leastPart:
		return true // a partial result costs more than the elements that it stands for
	case c.KeptBlocks > 0 && (t.Passes < 2 && !c.Combined || t.RowBlocks < int64(c.KeptBlocks)):
		return true
	case c.Online && c.OneStep() && c.ReduceBlocks == 1 && t.Warps == 1:
		return true // more arithmetic, and not even a barrier less
	case f.small():
		return c.ReduceBlocks > 1 && (!c.Cluster && f.Device.Arch >= ClusterArch && f.Normalizes || c.KeptThreads*c.KeptUnroll > 1 && f.Inner)
	case 2*t.RowBlocks*t.Rows*t.Steps*t.Length > 3*elements && t.Length > WarpSize:
		return true // a third of the threads' work is padding
	case f.Cooperative(*c) && f.rows*int64(c.ReduceBlocks*c.ReduceBlocks*f.footprint.state) > 4<<20+elements*int64(f.footprint.loaded)/4:
		return true // every block reads every other's partial results
	case f.Inner && c.ReduceBlocks > 1 && c.KeptThreads*c.KeptUnroll > 1 && f.run*int64(f.footprint.narrowest) >= 8*sector:
		return true // a block with fewer rows would need fewer partners
	case threads*int64(c.Elements()*f.footprint.narrowest) < min(elements*int64(f.footprint.narrowest)/8, sms*8<<10):
		return true // too few loads in flight
	case elements/threads > 256 && threads < sms*128:
		return true // much work, on few threads
	case f.Regroups(*c) || c.Flat:
		return false
	}
	// Neighbouring threads must use whole sectors of memory.
	along, extent := c.KeptThreads, f.rows
	if f.Inner {
		along, extent = c.ReduceThreads/max(c.OuterThreads, 1), f.run
	}
	narrowest := f.footprint.narrowest
	return along*c.Vector*narrowest < sector && extent*int64(narrowest) > 2*sector
}
