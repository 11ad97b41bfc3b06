package scheduler

import "fmt"

// maxUnrolled bounds the operations in an unrolled tile, and so the time that a
// kernel takes to compile.
const maxUnrolled = 4096

// A rule is one condition on a configuration. Each may rely on those before it.
type rule struct {
	broken func(s *Scheduler, c Config) bool
	reason func(s *Scheduler, c Config) string
}

func because(text string) func(*Scheduler, Config) string {
	return func(*Scheduler, Config) string { return text }
}

var rules = []rule{{
	func(_ *Scheduler, c Config) bool {
		sizes := [...]int{c.Vector, c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks, c.KeptThreads, c.KeptUnroll}
		for _, size := range sizes {
			if size < 1 || int64(size) > BlockY.MaxExtent() {
				return true
			}
		}
		return false
	},
	because(fmt.Sprintf("every size is from 1 to %d", BlockY.MaxExtent())),
}, {
	func(s *Scheduler, c Config) bool { return s.MaxVector()%c.Vector != 0 },
	func(s *Scheduler, _ Config) string {
		return fmt.Sprintf("vector_width must divide %d, to fit in 16 bytes and, unless it is the one reduced axis, divide the innermost extent", s.MaxVector())
	},
}, {
	func(s *Scheduler, c Config) bool { return s.Peels(c.Vector) && c.KeptUnroll > 1 },
	because("with a vector that does not divide the row, a thread takes one row"),
}, {
	func(_ *Scheduler, c Config) bool {
		return c.Threads()%WarpSize != 0 || c.Threads() > MaxThreadsPerBlock
	},
	func(_ *Scheduler, c Config) string {
		return fmt.Sprintf("threads_reduction x threads_iter_dom is %d, not a multiple of 32 up to 1024", c.Threads())
	},
}, {
	func(s *Scheduler, c Config) bool {
		return s.Inner && c.ReduceThreads%WarpSize != 0 && !isPowerOfTwo(c.ReduceThreads)
	},
	because("threads_reduction along the innermost axis is a power of two or a multiple of 32, for the shuffles"),
}, {
	func(s *Scheduler, c Config) bool {
		return s.Reduced == 0 && c.ReduceThreads*c.ReduceUnroll*c.ReduceBlocks > 1
	},
	because("nothing is reduced, so the sizes for the reduction are 1"),
}, {
	func(s *Scheduler, c Config) bool { return s.Kept == 0 && c.KeptThreads*c.KeptUnroll > 1 },
	because("every axis is reduced, so the sizes for iter_dom are 1"),
}, {
	func(s *Scheduler, c Config) bool { return c.Online && s.online == nil },
	because("online_reduction: the fusion has no softmax sum and no variance"),
}, {
	func(s *Scheduler, c Config) bool { return c.Online && c.Elements() == s.Tile(c).RowsPerThread },
	because("online_reduction needs a tile with more than one element of a row"),
}, {
	func(s *Scheduler, c Config) bool { return c.Persistent && s.footprint.held == 0 },
	because("persistent_kernel: no value is needed by two sweeps"),
}, {
	func(s *Scheduler, c Config) bool { return c.Project && (!c.Persistent || !s.footprint.projection) },
	because("project_persistent_buffers needs a persistent kernel that holds more than its inputs"),
}, {
	func(s *Scheduler, c Config) bool {
		return c.Elements() > 1 && c.Elements()*max(s.footprint.operations, 1) > maxUnrolled
	},
	because(fmt.Sprintf("the unrolled tile has more than %d operations", maxUnrolled)),
}, {
	func(s *Scheduler, c Config) bool { return s.Tile(c).Steps > s.maxSteps(c) },
	func(s *Scheduler, c Config) string {
		if c.Persistent {
			return fmt.Sprintf("persistent_kernel: the tile holds %d of a row's %d elements", s.Tile(c).Length, s.RowLength())
		}
		return fmt.Sprintf("a thread would add up more than %d elements in turn, and lose precision", MaxChain)
	},
}, {
	func(s *Scheduler, c Config) bool { return s.sharedBytes(c) > MaxStaticShared },
	because("the warps' partial results need more than 48 KB of shared memory"),
}, {
	func(s *Scheduler, c Config) bool { return s.Tile(c).RowBlocks > s.maxRowBlocks(c) },
	func(s *Scheduler, c Config) string {
		if s.Cooperative(c) {
			return fmt.Sprintf("the %d blocks wait for each other, and cannot all be resident", s.Blocks(c))
		}
		return "the grid is too large"
	},
}, {
	func(s *Scheduler, c Config) bool {
		return c.Elements() > 1 && s.Registers(c) > s.Device.RegisterLimit(c.Threads(), s.minResident(c))
	},
	func(s *Scheduler, c Config) string {
		return fmt.Sprintf("the tile needs about %d registers a thread, which do not fit", s.Registers(c))
	},
}}

func (s *Scheduler) brokenRule(c Config) *rule {
	for i := range rules {
		if rules[i].broken(s, c) {
			return &rules[i]
		}
	}
	return nil
}

// Check returns the reason why a configuration is not legal, or nil.
func (s *Scheduler) Check(c Config) error {
	s = s.For(c)
	if r := s.brokenRule(c); r != nil {
		return fmt.Errorf("illegal configuration: %s", r.reason(s, c))
	}
	return nil
}
