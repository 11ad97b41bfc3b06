package scheduler

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
)

// maxUnrolled bounds the operations in an unrolled tile, and so the time that a
// kernel takes to compile.
const maxUnrolled = 4096

// fit is a configuration on a form.
type fit struct {
	*Form
	c Config
	t Tile // only for tileRules
}

// A rule is one condition on a configuration. Each may rely on those before it.
type rule struct {
	broken func(f *fit) bool
	reason func(f *fit) string
}

func because(text string) func(*fit) string { return func(*fit) string { return text } }

func within(least, most int, sizes ...int) bool {
	for _, size := range sizes {
		if size < least || size > most {
			return false
		}
	}
	return true
}

const maxSize = 65535

// parameterRules say which parameters apply to a form, and go together.
var parameterRules = []rule{{
	func(f *fit) bool {
		c := &f.c
		return !within(1, maxSize, c.Vector, c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks, c.KeptThreads, c.KeptUnroll) ||
			!within(0, maxSize, c.KeptBlocks, c.OuterThreads, c.OuterUnroll, c.OuterBlocks)
	},
	because(fmt.Sprintf("every size is from 1 to %d", maxSize)),
}, {
	func(f *fit) bool { return !f.c.Flat && f.MaxVector()%f.c.Vector != 0 },
	func(f *fit) string {
		return fmt.Sprintf("vector_width must divide %d, to fit in 16 bytes and suit the strides", f.MaxVector())
	},
}, {
	func(f *fit) bool { return f.straddles(f.c) && (f.c.KeptUnroll > 1 || f.c.Combined) },
	because("with a vector that does not divide the innermost extent, a thread takes one row, and none of a combined kernel"),
}, {
	func(f *fit) bool {
		return f.Shifts(f.c) && (f.rows*f.rowLength%int64(f.c.Vector) != 0 || 4*f.c.Vector < f.Widest())
	},
	because("a vector that does not divide a kept axis must divide the number of elements, and have 4 bytes or more"),
}, {
	func(f *fit) bool { return f.c.Flat && (!f.flattens() || f.c.Combined || f.c.Schedule3D) },
	because("flat_tile needs contiguous tensors, whose fixed innermost axis is reduced and the next kept, or the reverse, in a 2D schedule"),
}, {
	func(f *fit) bool {
		runs := f.runs(f.c)
		return f.c.Flat && (runs < 2 || lowBit(runs)*int(f.width()) != f.c.Vector || f.c.Vector > maxFlat || f.Problem.Shape[f.innermost()-1]%int64(runs) != 0)
	},
	because(fmt.Sprintf("flat_tile: vector_width is at most %d, and the innermost extent times a power of two that divides the next", maxFlat)),
}, {
	func(f *fit) bool { return f.c.Threads()%WarpSize != 0 || f.c.Threads() > MaxThreadsPerBlock },
	func(f *fit) string {
		return fmt.Sprintf("threads_reduction x threads_iter_dom is %d, not a multiple of 32 up to 1024", f.c.Threads())
	},
}, {
	func(f *fit) bool {
		return f.tiled(f.Reduced, f.c) == 0 && f.c.ReduceThreads*f.c.ReduceUnroll*f.c.ReduceBlocks > 1
	},
	because("nothing is reduced beyond a vector, so the sizes for the reduction are 1"),
}, {
	func(f *fit) bool {
		return f.tiled(f.Kept, f.c) == 0 && (f.c.KeptThreads*f.c.KeptUnroll > 1 || f.c.KeptBlocks > 0 || f.c.FlipGrid)
	},
	because("every axis is reduced or in a vector, so the sizes for iter_dom are 1, and the grid is neither split nor flipped"),
}, {
	func(f *fit) bool { return f.c.Schedule3D && f.Reduced.Len() < 2 },
	because("schedule_3d needs two reduced axes that cannot be merged"),
}, {
	func(f *fit) bool {
		c := &f.c
		if !c.Schedule3D {
			return c.OuterThreads|c.OuterUnroll|c.OuterBlocks != 0
		}
		return min(c.OuterThreads, c.OuterUnroll, c.OuterBlocks) < 1 ||
			c.ReduceThreads%c.OuterThreads|c.ReduceUnroll%c.OuterUnroll|c.ReduceBlocks%c.OuterBlocks != 0
	},
	because("the sizes for the outer reduction need schedule_3d, and divide those for the reduction"),
}, {
	func(f *fit) bool { return f.c.Combined != f.combined },
	because("combined_inner_outer needs a fusion that reduces both its rows and its columns, and is not batch-invariant"),
}, {
	func(f *fit) bool { return f.c.Combined && f.c.KeptBlocks == 0 },
	because("combined_inner_outer needs blocks_iter_dom, since each block leaves partial results"),
}, {
	func(f *fit) bool { return f.c.Online != f.online },
	because("online_reduction: the fusion has no softmax sum and no variance"),
}, {
	func(f *fit) bool { return f.c.Persistent && f.footprint.held == 0 },
	because("persistent_kernel: no value is needed by two sweeps"),
}, {
	func(f *fit) bool { return f.c.Project && (!f.c.Persistent || !f.footprint.projection) },
	because("project_persistent_buffers needs a persistent kernel that holds more than its inputs"),
}, {
	func(f *fit) bool {
		return f.c.Cluster && (f.Device.Arch < ClusterArch || !within(2, MaxCluster, f.c.ReduceBlocks))
	},
	because(fmt.Sprintf("cluster_reduction needs compute capability 9.0, and blocks_reduction from 2 to %d", MaxCluster)),
}, {
	func(f *fit) bool {
		return f.c.Staged && (f.footprint.loaded == 0 || f.Shifts(f.c) || f.Problem.Shape.Count(f.Problem.Shape.Axes()) == 0)
	},
	because("stage_in_shared_memory needs a full-size input, and vectors that are not shifted"),
}, {
	func(f *fit) bool {
		return f.Regroups(f.c) && (!f.oneRun() || f.straddles(f.c) || f.c.ReduceBlocks > 1 || f.c.KeptBlocks > 0)
	},
	because("stage_in_shared_memory, with a narrow or flat vector, needs whole rows of a fixed length in each block, and no split grid"),
}, {
	func(f *fit) bool {
		narrow := f.AccessWidth(f.c) < f.Widest() && !f.c.Staged
		return f.c.StreamLoads && (narrow || f.footprint.loaded == 0) || f.c.StreamStores && (narrow || f.Shifts(f.c) || f.footprint.stored == 0)
	},
	because("stream_loads and stream_stores need 16-byte accesses to full-size tensors"),
}, {
	func(f *fit) bool {
		return f.c.MaxRegisters != 0 && !within(24, MaxRegistersPerThread, f.c.MaxRegisters)
	},
	because("max_registers is 0, or from 24 to 255"),
}, {
	func(f *fit) bool { return f.order != nil && f.keepOrder(f.c) != f.c },
	func(f *fit) string {
		return fmt.Sprintf("a batch-invariant kernel reduces in the order of %v", *f.order)
	},
}, {
	func(f *fit) bool {
		return f.c.Elements() > 1 && f.c.Elements()*max(f.footprint.operations, 1) > maxUnrolled
	},
	because(fmt.Sprintf("the unrolled tile has more than %d operations", maxUnrolled)),
}}

// tileRules hold the geometry to the problem and the card.
var tileRules = []rule{{
	func(f *fit) bool { return f.c.Online && f.c.Elements() == f.t.RowsPerThread },
	because("online_reduction needs a tile with more than one element of a row"),
}, {
	func(f *fit) bool {
		z := f.t.Warps
		if f.Along(f.c) {
			z = f.c.KeptThreads
		}
		return min(f.t.Lanes, f.t.Warps, f.c.KeptThreads) > 1 && int64(z) > ThreadZ.MaxExtent()
	},
	because("the block has more than 64 threads along z"),
}, {
	func(f *fit) bool { return f.t.Steps > f.maxSteps(&f.c, &f.t) },
	func(f *fit) string {
		if f.c.OneStep() {
			return fmt.Sprintf("a persistent, staged or combined tile covers its row, and this holds %d of a row's %d elements", f.t.Length, f.rowLength)
		}
		return fmt.Sprintf("a thread would add up more than %d elements in turn, and lose precision", MaxChain)
	},
}, {
	func(f *fit) bool { return f.Regroups(f.c) && f.t.Rows*f.rowLength%int64(f.Widest()) != 0 },
	because("stage_in_shared_memory: a block's rows must be a multiple of 16 bytes"),
}, {
	func(f *fit) bool { return f.exchangeBytes(&f.c, &f.t) > MaxStaticShared },
	because("the warps' partial results need more than 48 KB of shared memory"),
}, {
	func(f *fit) bool { return f.sharedBytes(&f.c, &f.t) > f.Device.SharedPerSM-ReservedShared },
	because("the staged tile does not fit in shared memory"),
}, {
	func(f *fit) bool { return f.t.launchedRowBlocks(&f.c) > f.maxLaunched(&f.c, &f.t) },
	func(f *fit) string {
		if f.Cooperative(f.c) {
			return fmt.Sprintf("the %d blocks wait for each other, and cannot all be resident", f.Blocks(f.c))
		}
		return "the grid is too large"
	},
}, {
	func(f *fit) bool { return f.t.RowBlocks > f.maxRowBlocks(&f.c, &f.t) },
	because("a thread would add up too many rows of a column in turn, and lose precision"),
}, {
	func(f *fit) bool {
		return f.c.Elements() > 1 && f.registers(&f.c, &f.t) > f.Device.RegisterLimit(f.c.Threads(), f.minResident(&f.c, &f.t))
	},
	func(f *fit) string {
		return fmt.Sprintf("the tile needs about %d registers a thread, which do not fit", f.Registers(f.c))
	},
}}

// tiled is those of some axes that are spread over threads and loops.
func (s *Form) tiled(axes fusion.Axes, c Config) fusion.Axes {
	if c.Flat {
		return axes &^ fusion.Axis(s.innermost())
	}
	return axes
}

// brokenRule leaves the tile worked out, if it returns nil.
func (f *fit) brokenRule() *rule {
	for i := range parameterRules {
		if parameterRules[i].broken(f) {
			return &parameterRules[i]
		}
	}
	f.t = f.Tile(f.c)
	for i := range tileRules {
		if tileRules[i].broken(f) {
			return &tileRules[i]
		}
	}
	return nil
}

func (s *Form) legal(c Config) bool { return (&fit{Form: s, c: c}).brokenRule() == nil }

func (s *Form) check(c Config) error {
	f := &fit{Form: s, c: c}
	if r := f.brokenRule(); r != nil {
		return fmt.Errorf("illegal configuration: %s", r.reason(f))
	}
	return nil
}

// Check returns the reason why a configuration is not legal, or nil.
func (s *Scheduler) Check(c Config) error { return s.For(c).check(c) }
