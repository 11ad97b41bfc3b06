package scheduler

import (
	"cmp"
	"slices"
)

// inline orders the ops, and has each share as many loops with its consumers as
// it can, so that few values are alive at a time.
func inline(s *Schedule) {
	placed := map[*Op]bool{}
	s.Ops = s.Ops[:0]
	for _, step := range s.steps {
		var ops []*Op
		var place func(op *Op)
		place = func(op *Op) {
			if !placed[op] {
				placed[op] = true
				for _, t := range op.In {
					place(t.Def)
				}
				ops = append(ops, op)
			}
		}
		for _, op := range step {
			place(op)
		}
		members := make([]*member, len(ops))
		for i, op := range ops {
			members[i] = &member{op: op, loops: op.Loops()}
		}
		s.fuse(members, 0, 0)
	}
}

type member struct {
	op    *Op
	loops []Dim
	level int // how many loop nests must follow the op's own
}

// loop is the op's loop at a depth, or the zero Dim if it has none.
func (m *member) loop(depth int) Dim {
	if depth >= len(m.loops) {
		return Dim{}
	}
	return Dim{Axis: m.loops[depth].Axis, Binding: m.loops[depth].Binding}
}

// fuse appends ops that share depth loops, grouped by their next. They come in
// dependency order, and the first shares loops with the op before it.
//
// Each op goes in the latest nest that its consumers allow. One that is needed
// on both sides of a nest that it cannot share ends up before it, whole: that is
// how a persistent buffer comes about.
func (s *Schedule) fuse(members []*member, depth, shares int) {
	byOp := make(map[*Op]*member, len(members))
	for _, m := range members {
		m.level, byOp[m.op] = 0, m
	}
	for _, consumer := range slices.Backward(members) {
		for _, t := range consumer.op.In {
			if producer := byOp[t.Def]; producer != nil {
				level := consumer.level
				if !s.canShare(producer, consumer, depth) {
					level++
				}
				producer.level = max(producer.level, level)
			}
		}
	}
	slices.SortStableFunc(members, func(a, b *member) int { return cmp.Compare(b.level, a.level) })
	for len(members) > 0 {
		level, loop := members[0].level, members[0].loop(depth)
		var nest, rest []*member
		for _, m := range members {
			// A vector loop becomes one access, so no two ops share one.
			if m.level == level && m.loop(depth) == loop && (loop.Binding != Vector || nest == nil) {
				nest = append(nest, m)
			} else {
				rest = append(rest, m)
			}
		}
		if loop.Axis != nil {
			s.fuse(nest, depth+1, shares)
		} else {
			for _, m := range nest {
				m.op.Shared, shares = shares, depth
				s.Ops = append(s.Ops, m.op)
			}
		}
		members, shares = rest, depth
	}
}

func (s *Schedule) canShare(producer, consumer *member, depth int) bool {
	loop := producer.loop(depth)
	switch {
	case loop != consumer.loop(depth):
		return false
	case loop.Axis == nil:
		return true
	case producer.loops[depth].Reduce:
		return false // its result is not ready until the loop ends
	case producer.op.Kind == Load && s.Config.Staged:
		return true // it comes from shared memory, or from the cache
	case producer.op.Kind == Load && loop.Binding == Unroll:
		// A tile's loads are all issued before the first is used. The exception
		// is an operand that comes from the cache, when registers are scarce.
		return s.Config.OneStep() && !s.Full(producer.op.Node)
	}
	return true
}
