package sim

import (
	"fmt"
	"math/bits"

	"github.com/autotune-dev/autotune/fusion"
)

// Use says how a kernel may use a buffer, and so what is checked beyond bounds
// and alignment.
type Use uint8

// The uses of a buffer.
const (
	ReadOnly  Use = iota
	WriteOnce     // each element is written once, and never read
	Exchange      // an element is read only after a write that is ordered before
	Counters      // only atomic and volatile accesses
	Unchecked
)

// Buffer is a range of memory.
type Buffer struct {
	Name  string
	Use   Use
	Bytes int64
	// Data may be nil for a launch that is only profiled.
	Data []byte
	// Skew is how many bytes it starts after an aligned address.
	Skew int64

	unitShift int // log2 of the size of the smallest access
	written   []bool
	shadow    []history
	releases  map[int64]*releases // by offset
}

// NewBuffer makes a buffer whose elements have unit bytes.
func NewBuffer(name string, use Use, data []byte, unit int) *Buffer {
	b := &Buffer{Name: name, Use: use, Bytes: int64(len(data)), Data: data, unitShift: bits.TrailingZeros(uint(unit))}
	switch use {
	case WriteOnce:
		b.written = make([]bool, len(data)/unit)
	case Exchange:
		b.shadow = make([]history, len(data)/unit)
	}
	return b
}

// settle puts all that earlier launches wrote before all that the next one does.
func (b *Buffer) settle() {
	for i, h := range b.shadow {
		if h.write.epoch != 0 {
			b.shadow[i] = history{write: event{epoch: earlierLaunch}}
		}
	}
}

// Extent is the bytes that a load, store or atomic covers in each lane.
func (in *Instr) Extent() int {
	if in.Kind == Store {
		return in.Size * (len(in.Src) - 1)
	}
	return in.Size * len(in.Dst)
}

// locate finds the buffer nearest an address, and the offset from its start.
func (w *warp) locate(in *Instr, address uint64) (*Buffer, int64) {
	buffers, shift := w.Buffers, globalShift
	if in.Shared {
		buffers, shift, address = w.sharedOf(address), sharedShift, address&(1<<remoteShift-1)
	}
	i := (address + 1<<(shift-1)) >> shift
	if i-1 >= uint64(len(buffers)) {
		return nil, 0
	}
	return buffers[i-1], int64(address - i<<shift)
}

func (w *warp) access(in *Instr, lanes mask) *Fault {
	addresses, extent := w.operand(in.Src[0]), int64(in.Extent())
	if w.sample != nil {
		// Shared memory is real even so: a flag in it tells a block that it is last.
		ready := w.countAccess(in, addresses, lanes)
		for _, r := range in.Dst {
			w.timing.ready[r] = ready
		}
		if !in.Shared {
			return nil
		}
	}
	for lane := range lanes.lanes() {
		data, fault := w.reach(in, addresses[lane]+uint64(in.Offset), extent, lane)
		if fault != nil {
			return fault
		}
		w.transfer(in, data, lane)
	}
	if in.Volatile {
		// Give way, so that what the warp waits for can happen.
		seen := w.regs[in.Dst[0]][lanes.first()] + 1
		w.moved = w.moved || seen != w.polled
		w.state, w.polled = spinning, seen
	}
	return nil
}

// reach checks one lane's access of so many bytes, and returns them.
func (w *warp) reach(in *Instr, address uint64, extent int64, lane int) ([]byte, *Fault) {
	b, offset := w.locate(in, address)
	if b == nil {
		return nil, &Fault{OutOfBounds, fmt.Sprintf("the address %#x is in no buffer, or in a block that has ended", address)}
	}
	kind, ok := OutOfBounds, offset >= 0 && offset+extent <= b.Bytes
	if ok {
		kind, ok = Misaligned, (b.Skew+offset)&int64(in.Extent()-1) == 0
	}
	if ok && (b.Use != ReadOnly || in.Kind != Load) {
		kind, ok = w.allowed(in, b, offset, extent, w.first+lane)
	}
	if !ok {
		return nil, accessFault(kind, in, b, offset)
	}
	return b.Data[offset : offset+extent], nil
}

func accessFault(kind FaultKind, in *Instr, b *Buffer, offset int64) *Fault {
	access := map[Kind]string{Load: "a read", Store: "a write", AtomicAdd: "an atomic"}[in.Kind]
	return &Fault{kind, fmt.Sprintf("%s of %d bytes at byte %d of %s, which has %d", access, in.Extent(), offset, b.Name, b.Bytes)}
}

func (w *warp) transfer(in *Instr, data []byte, lane int) {
	switch in.Kind {
	case Store:
		for i, r := range in.Src[1:] {
			fusion.WriteBits(data[i*in.Size:], in.Size, w.operand(r)[lane])
		}
	case AtomicAdd:
		old := fusion.ReadBits(data, in.Size)
		fusion.WriteBits(data, in.Size, old+w.operand(in.Src[1])[lane])
		w.regs[in.Dst[0]][lane], w.moved = old, true
	default:
		for i, r := range in.Dst {
			w.regs[r][lane] = fusion.ReadBits(data[i*in.Size:], in.Size)
		}
	}
}

// allowed holds an access to the buffer's use, and records it.
func (w *warp) allowed(in *Instr, b *Buffer, offset, extent int64, thread int) (FaultKind, bool) {
	first, end := offset>>b.unitShift, (offset+extent-1)>>b.unitShift+1
	if in.Cached && (b.Use == Exchange && b.shadow[first].write.epoch != earlierLaunch || b.Use == Counters) {
		return Race, false
	}
	switch b.Use {
	case ReadOnly:
		return ReadOnlyWrite, false
	case WriteOnce:
		if in.Kind != Store {
			return Unwritten, false
		}
		for i := first; i < end; i++ {
			if b.written[i] {
				return Race, false
			}
			b.written[i] = true
		}
	case Exchange:
		for i := first; i < end; i++ {
			if !w.order.record(&b.shadow[i], w.id, thread, in.Kind != Load, in.Shared) {
				return Race, false
			}
			if b.shadow[i].write.epoch == 0 && w.unwritten == nil {
				w.unwritten = accessFault(Unwritten, in, b, offset)
			}
		}
	case Counters:
		if in.Kind != AtomicAdd && !in.Volatile {
			return Race, false
		}
		if b.releases == nil {
			b.releases = map[int64]*releases{}
		}
		if b.releases[offset] == nil {
			b.releases[offset] = &releases{byBlock: map[int]release{}}
		}
		w.order.synchronize(b.releases[offset], w.id, thread, in.Kind == AtomicAdd)
	}
	return 0, true
}
