package export

import (
	"cmp"

	"github.com/autotune-dev/autotune/scheduler"
)

// parallelType is a member of nvFuser's ParallelType, by its name in Python.
type parallelType string

const (
	serial parallelType = "serial"
	blockX parallelType = "block_x"
	blockY parallelType = "block_y"
	blockZ parallelType = "block_z"
	gridX  parallelType = "grid_x"
	gridY  parallelType = "grid_y"
	gridZ  parallelType = "grid_z"
)

// reductionParams is the fields of nvFuser's ReductionParams that Python can set.
type reductionParams struct {
	FastestDim bool `json:"fastest_dim"`
	Persistent bool `json:"persistent_kernel"`
	Project    bool `json:"project_persistent_buffers"`
	Schedule3D bool `json:"schedule_3d"`
	FlipGrid   bool `json:"flip_grid"`
	Combined   bool `json:"combined_inner_outer"`

	InnerCrossBlock bool         `json:"cross_block_inner_reduction"`
	InnerCrossGrid  bool         `json:"cross_grid_inner_reduction"`
	InnerUnroll     int          `json:"unroll_factor_inner_reduction"`
	UnrollOnTop     int          `json:"unroll_factor_top_of_vectorization"`
	InnerVectorize  bool         `json:"vectorize_inner_reduction"`
	InnerSplitGrid  bool         `json:"split_grid_dim_inner_reduction"`
	PadToWarp       bool         `json:"pad_inner_reduction_to_warp"`
	InnerBatches    int          `json:"batches_per_block_inner_reduction"`
	InnerBlockDim   parallelType `json:"block_dim_inner_reduction"`
	InnerGridDim    parallelType `json:"grid_dim_inner_reduction"`

	MultipleReds       bool         `json:"multiple_reds_per_blk"`
	IterUnroll         int          `json:"unroll_factor_iter_dom"`
	IterVectorize      bool         `json:"vectorize_iter_dom"`
	IterSplitGridInner bool         `json:"split_grid_dim_iter_dom_inner"`
	IterSplitGridOuter bool         `json:"split_grid_dim_iter_dom_outer"`
	IterBlockDim       parallelType `json:"block_dim_iter_dom"`
	IterGridDim        parallelType `json:"grid_dim_iter_dom"`

	OuterCrossBlock bool         `json:"cross_block_outer_reduction"`
	OuterCrossGrid  bool         `json:"cross_grid_outer_reduction"`
	OuterBatches    int          `json:"batches_per_block_outer_reduction"`
	OuterUnroll     int          `json:"unroll_factor_outer_reduction"`
	OuterBlockDim   parallelType `json:"block_dim_outer_reduction"`
	OuterGridDim    parallelType `json:"grid_dim_outer_reduction"`

	StaticBlockX bool `json:"static_bdimx"`
	StaticBlockY bool `json:"static_bdimy"`

	Launch  launchParams `json:"lparams"`
	Compile struct {
		MaxRegisters int `json:"maxrregcount"`
	} `json:"cparams"`
}

type launchParams struct {
	BlockX int64 `json:"bdimx"`
	BlockY int64 `json:"bdimy"`
	BlockZ int64 `json:"bdimz"`
	GridX  int64 `json:"gdimx"`
	GridY  int64 `json:"gdimy"`
	GridZ  int64 `json:"gdimz"`
}

// bind sets the launch's extent along a type, which is serial for an extent of 1.
func (l *launchParams) bind(t parallelType, extent int64) parallelType {
	*map[parallelType]*int64{blockX: &l.BlockX, blockY: &l.BlockY, blockZ: &l.BlockZ, gridX: &l.GridX, gridY: &l.GridY, gridZ: &l.GridZ}[t] = extent
	if extent == 1 {
		return serial
	}
	return t
}

// paramsOf translates a configuration that nvFuser can express.
func paramsOf(f *scheduler.Form, c scheduler.Config) *reductionParams {
	// Our sizes for the reduction include those for its outer axes. nvFuser's do not.
	outerThreads, outerUnroll, outerBlocks := max(c.OuterThreads, 1), max(c.OuterUnroll, 1), max(c.OuterBlocks, 1)
	threads, unroll, blocks := c.ReduceThreads/outerThreads, c.ReduceUnroll/outerUnroll, c.ReduceBlocks/outerBlocks
	p := &reductionParams{
		FastestDim: f.Inner, Persistent: c.Persistent || c.Combined, Project: c.Project,
		Schedule3D: c.Schedule3D, FlipGrid: c.FlipGrid, Combined: c.Combined,
		InnerCrossBlock: threads > 1, InnerCrossGrid: blocks > 1, InnerSplitGrid: blocks > 1,
		PadToWarp:    f.Inner && threads%scheduler.WarpSize == 0,
		MultipleReds: c.KeptThreads > 1, IterSplitGridOuter: c.KeptBlocks > 0,
		OuterCrossBlock: outerThreads > 1, OuterCrossGrid: outerBlocks > 1,
		InnerUnroll: 1, UnrollOnTop: 1, InnerBatches: 1, IterUnroll: c.KeptUnroll, OuterUnroll: 1, OuterBatches: 1,
	}
	p.Compile.MaxRegisters = cmp.Or(c.MaxRegisters, scheduler.MaxRegistersPerThread)

	// A vector takes the place of the unroll factor along its axis.
	innerUnroll := &p.InnerUnroll
	if c.Vector > 1 && f.Inner {
		p.InnerVectorize, p.InnerUnroll, innerUnroll = true, c.Vector, &p.UnrollOnTop
	} else if c.Vector > 1 {
		p.IterVectorize, p.IterUnroll = true, c.Vector
	}
	if p.Persistent {
		p.InnerBatches, p.OuterBatches = unroll, outerUnroll
	} else {
		*innerUnroll, p.OuterUnroll = unroll, outerUnroll
	}

	reducedThreads, keptThreads, reducedBlocks, keptBlocks := blockX, blockY, gridY, gridX
	if !f.Inner {
		reducedThreads, keptThreads = keptThreads, reducedThreads
	}
	if c.FlipGrid || c.Combined { // nvFuser splits a combined kernel's rows by gdimy
		reducedBlocks, keptBlocks = keptBlocks, reducedBlocks
	}
	l := &p.Launch
	p.InnerBlockDim, p.InnerGridDim = l.bind(reducedThreads, int64(threads)), l.bind(reducedBlocks, int64(blocks))
	p.OuterBlockDim, p.OuterGridDim = l.bind(blockZ, int64(outerThreads)), l.bind(gridZ, int64(outerBlocks))
	p.IterBlockDim, p.IterGridDim = l.bind(keptThreads, int64(c.KeptThreads)), l.bind(keptBlocks, f.Blocks(c)/int64(c.ReduceBlocks))

	// What nvFuser's scheduleReductionTV asks of these two kinds of kernel.
	p.StaticBlockX = c.Combined || p.Persistent && p.InnerCrossGrid && !f.Inner
	p.StaticBlockY = p.StaticBlockX
	return p
}
