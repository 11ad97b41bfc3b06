package sim

import (
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

// An asynchronous copy may land at any time until its thread waits for it. So it
// spoils its target when it starts, fills it at the wait, and is a write at both.

// copyGroup is the copies between two commits.
type copyGroup struct {
	copies []pendingCopy
	ready  float64 // on the warp's clock
}

type pendingCopy struct {
	lane    int
	address uint64
	data    [scheduler.VectorBytes]byte
}

var (
	copyRead  = Instr{Kind: Load, Size: scheduler.VectorBytes, Dst: []Reg{0}}
	copyWrite = Instr{Kind: Store, Size: scheduler.VectorBytes, Src: []Reg{0, 0}, Shared: true}
	spoilt    = slices.Repeat([]byte{0xff}, scheduler.VectorBytes)
)

func (w *warp) startCopies(in *Instr, lanes mask) *Fault {
	from, to, sizes := w.operand(in.Src[0]), w.operand(in.Src[1]), w.operand(in.Src[2])
	if w.sample != nil {
		w.countCopies(in, lanes)
		return nil
	}
	for lane := range lanes.lanes() {
		c := pendingCopy{lane: lane, address: to[lane]}
		if sizes[lane] > scheduler.VectorBytes {
			return &Fault{OutOfBounds, "a copy of more than 16 bytes"}
		}
		if sizes[lane] > 0 {
			data, fault := w.reach(&copyRead, from[lane]+uint64(in.Offset), int64(sizes[lane]), lane)
			if fault != nil {
				return fault
			}
			copy(c.data[:], data)
		}
		if fault := w.land(c, spoilt); fault != nil {
			return fault
		}
		w.open.copies = append(w.open.copies, c)
	}
	return nil
}

func (w *warp) land(c pendingCopy, data []byte) *Fault {
	target, fault := w.reach(&copyWrite, c.address, scheduler.VectorBytes, c.lane)
	copy(target, data)
	return fault
}

func (w *warp) commitCopies() { w.committed, w.open = append(w.committed, w.open), copyGroup{} }

func (w *warp) awaitCopies(pending int) *Fault {
	if pending > 0 && w.sample != nil {
		w.sample.pipelined = true
	}
	for ; len(w.committed) > pending; w.committed = w.committed[1:] {
		w.timing.clock = max(w.timing.clock, w.committed[0].ready)
		for _, c := range w.committed[0].copies {
			if fault := w.land(c, c.data[:]); fault != nil {
				return fault
			}
		}
	}
	return nil
}

func (w *warp) countCopies(in *Instr, lanes mask) {
	for lane := range lanes.lanes() {
		if w.operand(in.Src[2])[lane] == 0 {
			lanes &^= 1 << lane
		}
	}
	if read := copyRead; lanes != 0 {
		read.Offset, read.Streaming = in.Offset, in.Streaming
		w.open.ready = max(w.open.ready, w.countAccess(&read, w.operand(in.Src[0]), lanes))
	}
}
