package sim

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

// mask is a set of lanes.
type mask uint32

const allLanes mask = math.MaxUint32

func (m mask) lanes() iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; m != 0 && yield(m.first()); m &= m - 1 {
		}
	}
}

func (m mask) first() int { return bits.TrailingZeros32(uint32(m)) }

// path is some lanes of a warp that are at one instruction.
type path struct {
	pc    int
	lanes mask
	// parked reports whether they wait there for the warp's other lanes.
	parked bool
}

type warpState uint8

const (
	running warpState = iota
	spinning
	atBarrier
	exited
	numStates
)

type warp struct {
	*block
	first int // the number, within the block, of lane 0's thread
	all   mask
	regs  []Lanes
	paths []path
	state warpState
	// polled is the value that a volatile load last gave, plus 1.
	polled uint64
	timing timing

	open      copyGroup
	committed []copyGroup
}

func (w *warp) start() {
	w.all = allLanes >> max(w.first+scheduler.WarpSize-w.threads(), 0)
	w.paths, w.state, w.polled = append(w.paths[:0], path{lanes: w.all}), running, 0
	w.open, w.committed = copyGroup{}, nil
	if w.sample != nil {
		w.timing = timing{weight: 1, ready: make([]float64, len(w.regs))}
	}
}

func (w *warp) operand(r Reg) *Lanes {
	if r < 0 {
		return w.Program.constant(r)
	}
	return &w.regs[r]
}

// assign writes some lanes of a register.
func (w *warp) assign(r Reg, value *Lanes, lanes mask) {
	for i := range lanes.lanes() {
		w.regs[r][i] = value[i]
	}
}

// join adds lanes that have come to an instruction.
func (w *warp) join(p path) {
	if p.lanes == 0 {
		return
	}
	i, found := slices.BinarySearchFunc(w.paths, p.pc, func(q path, pc int) int { return q.pc - pc })
	if found {
		w.paths[i] = path{pc: p.pc, lanes: p.lanes | w.paths[i].lanes}
	} else {
		w.paths = slices.Insert(w.paths, i, p)
	}
}

// run runs the warp until it ends or has to wait. The lanes that are furthest
// behind go first, so that lanes that took different branches meet again.
func (w *warp) run() *Fault {
	for w.state = running; w.state == running; {
		i := slices.IndexFunc(w.paths, func(p path) bool { return !p.parked })
		switch {
		case len(w.paths) == 0:
			w.state, w.moved = exited, true
			return nil
		case i < 0 && w.Program.Code[w.paths[0].pc].Kind == Barrier:
			return &Fault{DivergentBarrier, "only some lanes come to a barrier"}
		case i < 0:
			return &Fault{InactiveShuffle, "only some lanes come to a shuffle"}
		}
		p, until := w.paths[i], len(w.Program.Code)
		if w.paths = slices.Delete(w.paths, i, i+1); i < len(w.paths) {
			until = w.paths[i].pc
		}
		if fault := w.follow(p, until); fault != nil {
			return fault
		}
	}
	return nil
}

// follow runs a path until it branches, has to wait or reaches another.
func (w *warp) follow(p path, until int) *Fault {
	var result Lanes
	for ; p.pc < until && w.state == running; p.pc++ {
		in := &w.Program.Code[p.pc]
		lanes := p.lanes
		if in.Guard != 0 {
			lanes &= w.where(in)
		}
		if whole := in.Kind == Barrier || in.Kind == Shuffle; whole && lanes != 0 && lanes != w.all {
			p.parked = true
			break
		}
		if w.sample != nil {
			w.issue(in)
		}
		if lanes == 0 {
			continue
		}
		switch in.Kind {
		case Compute:
			var args [3]*Lanes
			for i, r := range in.Src {
				args[i] = w.operand(r)
			}
			if lanes == w.all {
				in.Function(&w.regs[in.Dst[0]], args[0], args[1], args[2])
			} else {
				in.Function(&w.regs[0], args[0], args[1], args[2])
				w.assign(in.Dst[0], &w.regs[0], lanes)
			}
		case Position:
			for i := range result {
				result[i] = uint64(w.position(in.Binding, i))
			}
			w.assign(in.Dst[0], &result, lanes)
		case Shuffle:
			from, flip := w.operand(in.Src[0]), w.operand(in.Src[1])
			for i := range lanes.lanes() {
				source := (i ^ int(flip[i])) % scheduler.WarpSize
				if lanes&(1<<source) == 0 {
					return &Fault{InactiveShuffle, "a shuffle reads a lane that the block does not have"}
				}
				result[i] = from[source]
			}
			w.regs[in.Dst[0]] = result
		case Load, Store, AtomicAdd:
			if fault := w.access(in, lanes); fault != nil {
				return fault
			}
		case Copy:
			if fault := w.startCopies(in, lanes); fault != nil {
				return fault
			}
		case Commit:
			w.commitCopies()
		case Await:
			if fault := w.awaitCopies(int(in.Trips)); fault != nil {
				return fault
			}
		case Fence:
			for i := range lanes.lanes() {
				w.order.fence(w.first + i)
			}
		case Barrier:
			w.state = atBarrier
			w.join(p)
			return nil
		case Loop:
			w.assign(in.Dst[0], new(Lanes), lanes)
		case Next:
			lanes = w.nextTrip(in, lanes)
			fallthrough
		case Branch:
			w.join(path{pc: in.Target, lanes: lanes})
			fallthrough
		case Exit:
			w.join(path{pc: p.pc + 1, lanes: p.lanes &^ lanes})
			return nil
		}
	}
	w.join(p)
	return nil
}

func (w *warp) where(in *Instr) (lanes mask) {
	for i, v := range w.operand(in.Guard) {
		lanes |= mask(v&1) << i
	}
	if in.Unless {
		return ^lanes
	}
	return lanes
}

// nextTrip advances a loop, and returns the lanes that go round again.
func (w *warp) nextTrip(in *Instr, lanes mask) mask {
	counter := &w.regs[in.Dst[0]]
	trip := int64(counter[lanes.first()]) + 1
	switch {
	case w.sample == nil:
	case in.Trips > 4 && (trip == 1 || trip == 2):
		w.timing.weight *= float64(in.Trips-2) / 2
		if trip == 2 {
			trip = in.Trips - 2
		}
	}
	for i := range lanes.lanes() {
		counter[i] = uint64(trip)
	}
	if trip < in.Trips {
		return lanes
	}
	if w.sample != nil {
		w.timing.loops = w.timing.loops[:len(w.timing.loops)-1]
	}
	return 0
}

func (w *warp) position(b scheduler.Binding, lane int) int {
	index, extents, axis := w.first+lane, w.Block, b-scheduler.ThreadX
	if b.IsBlock() {
		index, extents, axis = w.id, w.Grid, b-scheduler.BlockX
	}
	for _, extent := range extents[:axis] {
		index /= extent
	}
	return index % extents[axis]
}
