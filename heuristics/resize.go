package heuristics

import (
	"iter"
	"math"
	"math/bits"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// tile is the sizes of a configuration that depend on the shape. The rest is its style.
type tile struct{ vector, threads, unroll, blocks, rows int32 }

func tileOf(c *scheduler.Config) tile {
	return tile{int32(c.Vector), int32(c.ReduceThreads), int32(c.ReduceUnroll), int32(c.ReduceBlocks), int32(c.KeptThreads)}
}

func (t tile) apply(c scheduler.Config) scheduler.Config {
	c.Vector, c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks, c.KeptThreads = int(t.vector), int(t.threads), int(t.unroll), int(t.blocks), int(t.rows)
	return c
}

// resizing carries configurations from a tuned shape to a problem.
type resizing struct {
	*scheduler.Scheduler
	// longer and more are the problem's row length and its rows, over the tuned shape's.
	longer, more float64
	vector       int32 // the widest
}

func newResizing(s *scheduler.Scheduler, from fusion.Shape) resizing {
	ratio := func(axes fusion.Axes) float64 {
		return float64(s.Problem.Shape.Count(axes)) / float64(max(from.Count(axes), 1))
	}
	return resizing{s, ratio(s.Reduced), ratio(from.Axes() &^ s.Reduced), int32(s.MaxVector())}
}

// of yields the tiles that keep, each in its own way, what made a configuration
// good. They need not be legal.
func (r resizing) of(c *scheduler.Config) iter.Seq[tile] {
	return func(yield func(tile) bool) {
		same := tileOf(c)
		if c.Flat || c.Schedule3D { // their sizes are bound to the extents
			yield(same)
			return
		}
		same.vector = min(same.vector, r.vector)
		// The same block; then the same work for each thread; then the same work for
		// each block, or as many blocks.
		threads, blocks := same, same
		if r.Inner && r.longer != 1 {
			threads.threads = scaleThreads(same.threads, r.longer)
			threads.rows = powerOfTwo(same.rows * same.threads / threads.threads)
		}
		if c.OneStep() && same.blocks > 1 {
			blocks.blocks = int32(math.Ceil(float64(same.blocks) * r.longer))
		} else if same.blocks > 1 {
			blocks.blocks = max(int32(float64(same.blocks)/r.more), 1)
		}
		for i, t := range [...]tile{same, threads, blocks} {
			if (i == 0 || t != same) && !yield(r.cover(c, t)) {
				return
			}
		}
	}
}

// cover gives a tile the length of a row, if it must have that.
func (r resizing) cover(c *scheduler.Config, t tile) tile {
	if !c.OneStep() {
		return t
	}
	form := r.Form
	if c.Combined {
		form = r.For(*c)
	}
	vectors := form.RowLength()
	if vector := int64(t.vector); form.Inner {
		vectors = scheduler.CeilDiv(vectors, vector) + min(vectors%vector, 1) // an odd row can start inside one
	}
	t.unroll = int32(min(scheduler.CeilDiv(vectors, int64(t.threads)*int64(t.blocks)), math.MaxInt32))
	return t
}

// scaleThreads keeps to the counts that can share a row: whole warps, or a power of two.
func scaleThreads(threads int32, by float64) int32 {
	scaled := float64(threads) * by
	if scaled < scheduler.WarpSize {
		return powerOfTwo(int32(scaled * math.Sqrt2))
	}
	return int32(min(math.Ceil(scaled/scheduler.WarpSize)*scheduler.WarpSize, scheduler.MaxThreadsPerBlock))
}

// powerOfTwo is the greatest that is no more than n, or 1.
func powerOfTwo(n int32) int32 { return 1 << bits.Len32(uint32(n/2)) }
