package scheduler

import (
	"cmp"
	"slices"
)

// fewReads is as many partial results as it pays for each thread to read and
// combine by itself, rather than to share the work out again.
const fewReads = 8

// factorReductions splits each reduction into stages: within a thread, a warp,
// a block and the grid. Only the warp's stage is parallel along what it reduces.
// Between the others, partial results are published, and read back by threads
// that are bound differently; lowering finds the memory and barriers for that.
func factorReductions(s *Schedule) {
	s.tree = nil
	sweeps := s.steps
	s.steps = nil
	for _, step := range sweeps {
		last := len(step) - 1
		if last < 0 || step[last].Kind != Reduce {
			s.steps = append(s.steps, step)
			continue
		}
		s.steps = append(s.steps, step[:last])
		s.factorTile(step[last])
		s.factorGrid(step[last])
	}
}

// factorGrid factors a reduction whose first stage belongs in the latest step.
func (s *Schedule) factorGrid(op *Op) {
	part, split := op.Out[0].BoundTo(s.PartBinding)
	if !split {
		s.factorBlock(op, true)
		return
	}
	block := s.rfactor(op, "block", func(d Dim) bool { return d != part })
	s.factorBlock(block, true)
	s.publish(op, "grid")

	lanes, warps, _ := s.threadLevels()
	var levels []level
	reads, rows := int(part.Size), s.tile.RowsPerThread
	if s.order != nil {
		rows = 1 // the order may not depend on it
	}
	for _, l := range []level{lanes, warps} {
		if reads > 1 && reads*rows > fewReads {
			levels, reads = append(levels, l), CeilDiv(reads, l.factor)
		}
	}
	rest := Unroll
	if reads > fewReads {
		levels, rest = append(levels, level{"k", fewReads, Unroll}), Serial
	}
	op.reschedule(func(t *Tensor) {
		t.parallelize(t.tile(part.Axis, levels...), rest)
	})
	s.factorBlock(op, false)
}

// factorBlock factors a reduction over loops and threads.
func (s *Schedule) factorBlock(op *Op, sweeps bool) {
	lanes, warps, _ := s.threadLevels()
	first := s.rfactor(op, "thread", func(d Dim) bool { return !d.Binding.IsParallel() })
	if sweeps {
		s.steps[len(s.steps)-1] = append(s.steps[len(s.steps)-1], cmp.Or(first, op)) // a flat tile may leave nothing to reduce
	}
	warp, ok := op.Out[0].BoundTo(warps.binding)
	if warps.factor == 1 || !ok {
		return
	}
	s.rfactor(op, "warp", func(d Dim) bool { return d != warp })
	s.publish(op, "shared")
	op.reschedule(func(t *Tensor) { t.parallelize(warp.Axis, Unroll) })

	switch vector := s.vector; {
	case s.Along(s.Config) && warps.factor > fewReads && lanes.factor > 1:
		// Each lane takes one warp's result, and the warp shuffles again.
		op.reschedule(func(t *Tensor) { t.parallelize(t.tile(warp.Axis, lanes), Unroll) })
		s.factorBlock(op, false)
	case !s.Inner && vector != nil && vector.Size <= warp.Size && vector.Size*warp.Size > 2*fewReads:
		// Each warp totals one element of the vector, for all to read.
		total := s.rfactor(op, "total", nil)
		total.reschedule(func(t *Tensor) { t.parallelize(vector, warps.binding) })
		s.publish(op, "shared")
	}
}

// reschedule changes the domain of all an op's tensors alike.
func (op *Op) reschedule(change func(*Tensor)) {
	change(op.Out[0])
	for _, sibling := range op.Out[1:] {
		sibling.Domain, sibling.History = slices.Clone(op.Out[0].Domain), slices.Clone(op.Out[0].History)
	}
}

// rfactor moves the reduction of some dims to a new op, whose partial results
// op then reduces, and returns the op that reduces them. That is op itself if
// they are all its dims, and nil if they are none. A nil choice moves every dim,
// and leaves op a copy.
func (s *Schedule) rfactor(op *Op, suffix string, chosen func(Dim) bool) *Op {
	moves := func(d Dim) bool { return d.Reduce && (chosen == nil || chosen(d)) }
	stays := func(d Dim) bool { return d.Reduce && !moves(d) }
	switch {
	case !slices.ContainsFunc(op.Domain(), moves):
		return nil
	case chosen != nil && !slices.ContainsFunc(op.Domain(), stays):
		return op
	}
	first := s.interpose(op, &Op{Kind: Reduce, Reducers: op.Reducers}, suffix, func(i int) *Tensor { return op.Out[i] })
	first.reschedule(func(t *Tensor) {
		for i, d := range t.Domain {
			t.Domain[i].Reduce = moves(d)
		}
	})
	op.reschedule(func(t *Tensor) { t.Domain, t.History = slices.DeleteFunc(t.Domain, moves), nil })
	return first
}

// publish copies the partial results that op reads, in a step of their own.
func (s *Schedule) publish(op *Op, suffix string) {
	operands := op.In
	copies := s.interpose(op, &Op{Kind: Publish}, suffix, func(i int) *Tensor { return operands[i] })
	copies.reschedule(func(t *Tensor) { t.Domain, t.History = t.Stored(), nil })
	s.steps = append(s.steps, []*Op{copies})
}

// interpose puts a new op between op and its operands. The new tensors start
// with the domains of the tensors that like gives.
func (s *Schedule) interpose(op, between *Op, suffix string, like func(i int) *Tensor) *Op {
	var results []*Tensor
	for i, in := range op.In {
		t := s.newTensor(op.Out[i].stem+"_"+suffix, in.Type, like(i).Roots)
		t.stem, t.Domain, t.History = op.Out[i].stem, slices.Clone(like(i).Domain), slices.Clone(like(i).History)
		results = append(results, t)
	}
	between.In = op.In
	s.insert(between, op, results...)
	op.readInstead(results)
	return between
}

// insert adds an op just before another, and in its sweep.
func (s *Schedule) insert(op, before *Op, out ...*Tensor) {
	op.Sweep = before.Sweep
	s.add(op, out...)
	s.Ops = slices.Insert(s.Ops[:len(s.Ops)-1], slices.Index(s.Ops, before), op)
}

// readInstead replaces an op's operands.
func (op *Op) readInstead(operands []*Tensor) {
	for _, in := range op.In {
		in.Uses = slices.DeleteFunc(in.Uses, func(use *Op) bool { return use == op })
	}
	for _, in := range operands {
		in.Uses = append(in.Uses, op)
	}
	op.In = operands
}
