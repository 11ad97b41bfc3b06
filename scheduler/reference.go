package scheduler

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// scheduleReference turns the configuration into the domain of one tensor that
// covers every axis. The two groups of axes become, outermost first:
//
//	kept:    [blockIdx.x, unroll, threads]
//	reduced: [serial, blockIdx.y, unroll, warps, lanes]
//
// The vector is split off the innermost axis before anything is merged, so that
// it never straddles two runs of memory.
func scheduleReference(s *Schedule) {
	ref, c, tile := s.chooseReference(), s.Config, s.Tile(s.Config)
	roots := slices.Clone(s.Roots)
	if last := s.innermost(); c.Vector > 1 {
		x := ref.split(roots[last], c.Vector, "v")
		x.Peeled, x.Lead = s.Peels(c.Vector), tile.lead
		x.Ragged = x.Peeled // otherwise the guard has it exact
		x.Outer.Size = CeilDiv(x.Whole.Size+x.Lead, x.Inner.Size)
		ref.parallelize(x.Inner, Vector)
		roots[last], s.vector = x.Outer, x.Inner
	}
	group := func(axes fusion.Axes) (whole *Axis) {
		for axis := range axes.All() {
			if whole == nil {
				whole = roots[axis]
			} else {
				whole = ref.merge(whole, roots[axis])
			}
		}
		return whole
	}
	lanes, warps, rows := s.threadLevels()
	if s.Kept != 0 {
		blocks := ref.tile(group(s.Kept), rows, level{"j", c.KeptUnroll, Unroll})
		blocks.Name = "block"
		ref.parallelize(blocks, BlockX)
	}
	if s.Reduced != 0 {
		steps := ref.tile(group(s.Reduced), lanes, warps, level{"i", c.ReduceUnroll, Unroll}, level{"part", c.ReduceBlocks, BlockY})
		steps.Name = "step"
		if c.Persistent {
			steps.Size, steps.Dynamic = tile.Steps, false // one step, by the guard
		}
	}
	ref.reorder(loopRank)
	for _, d := range ref.Domain {
		if d.Binding.IsParallel() && (d.Dynamic || d.Size > 1) {
			s.Launch[d.Binding] = d.Axis
		}
	}
	s.reference = ref
}

// chooseReference takes the first reduction. A fusion with none gets a tensor
// that nothing computes.
func (s *Schedule) chooseReference() *Tensor {
	if i := slices.IndexFunc(s.Ops, func(op *Op) bool { return op.Kind == Reduce }); i >= 0 {
		return s.Ops[i].Out[0]
	}
	return s.newTensor("reference", fusion.F32, s.Problem.Shape.Axes())
}

// threadLevels hands out threadIdx.x, y and z from the innermost axis outwards,
// so that neighbouring threads touch neighbouring memory.
func (s *Schedule) threadLevels() (lanes, warps, rows level) {
	tile := s.Tile(s.Config)
	lanes, warps = level{name: "lane", factor: tile.Lanes}, level{name: "warp", factor: tile.Warps}
	rows = level{name: "row", factor: s.Config.KeptThreads}
	order := []*level{&rows, &lanes, &warps}
	if s.Inner {
		order = []*level{&lanes, &warps, &rows}
	}
	next := ThreadX
	for _, l := range order {
		if l.factor > 1 {
			l.binding = next
			next++
		}
	}
	return lanes, warps, rows
}

// loopRank orders a domain: blocks, threads, the serial loop, and then the tile.
// Within the tile the reduced axis is outside, so that a value that only varies
// along it, such as a weight, is used for every row while it is at hand.
func loopRank(d Dim) int {
	switch {
	case d.Binding.IsParallel():
		return -int(d.Binding)
	case d.Binding == Serial:
		return 0
	case d.Binding == Vector:
		return 3
	case d.Reduced:
		return 1
	}
	return 2
}
