package scheduler

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// scheduleReference turns the configuration into the domain of one tensor that
// covers every axis. The two groups of axes become, outermost first:
//
//	kept:    [pass, blocks, unroll, threads]
//	reduced: [serial, blocks, unroll, warps, lanes]
//
// The vector is split off before anything is merged, so that it never joins two
// runs of memory that lie apart.
func scheduleReference(s *Schedule) {
	ref, c := s.chooseReference(), s.Config
	roots := s.splitVector(ref)
	group := func(axes fusion.Axes) (whole *Axis) {
		for axis := range axes.All() {
			whole = ref.merge(whole, roots[axis])
		}
		return whole
	}
	lanes, warps, rows := s.threadLevels()
	if kept := s.tiled(s.Kept, c); kept != 0 {
		blocks := ref.tile(group(kept), rows, level{"j", c.KeptUnroll, Unroll})
		if c.KeptBlocks > 0 {
			ref.parallelize(ref.tile(blocks, level{"block", c.KeptBlocks, s.RowBinding}).named("pass"), Pass)
		} else {
			ref.parallelize(blocks.named("block"), s.RowBinding)
		}
	}
	unroll, parts := level{"i", c.ReduceUnroll, Unroll}, level{"part", c.ReduceBlocks, s.PartBinding}
	if reduced := s.tiled(s.Reduced, c); reduced != 0 {
		var steps *Axis
		if c.Schedule3D {
			steps = ref.tileBoth(group(reduced&^reduced.Last()), group(reduced.Last()),
				share{c.OuterThreads, []level{lanes, warps}}, share{c.OuterUnroll, []level{unroll}}, share{c.OuterBlocks, []level{parts}})
		} else {
			steps = ref.tile(group(reduced), lanes, warps, unroll, parts)
		}
		if s.Step = steps.named("step"); c.OneStep() {
			steps.Size, steps.Dynamic = 1, false // by the guard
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

// splitVector returns what remains of each root.
func (s *Schedule) splitVector(ref *Tensor) []*Axis {
	c, roots, last := s.Config, slices.Clone(s.Roots), s.innermost()
	switch {
	case c.Flat:
		x := ref.split(roots[last-1], s.runs(c), "run")
		x.Ragged, roots[last-1] = false, x.Outer // the guard has it exact
		ref.parallelize(x.Inner, Vector)
		ref.parallelize(roots[last].named("v"), Vector)
	case c.Vector > 1:
		x := ref.split(roots[last], c.Vector, "v")
		x.Straddles, x.Lead = s.straddles(c), s.lead(c)
		x.Ragged = x.Straddles // otherwise the guard has it exact
		x.Outer.Size = CeilDiv(x.Whole.Size+x.Lead, x.Inner.Size)
		ref.parallelize(x.Inner, Vector)
		roots[last], s.vector = x.Outer, x.Inner
	}
	return roots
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
	lanes, warps = level{name: "lane", factor: s.tile.Lanes}, level{name: "warp", factor: s.tile.Warps}
	rows = level{name: "row", factor: s.Config.KeptThreads}
	order := []*level{&rows, &lanes, &warps}
	if s.Along(s.Config) {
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
