package sim

import (
	"math/bits"
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

const (
	sectorBytes = 32
	lineBytes   = 128
	banks       = 32
)

// sample is the counts of one block that is run without data. A serial loop
// runs its first two trips and its last two. The inner ones stand for all between.
type sample struct {
	// arrived is what the block finds in a counter.
	arrived uint64

	instructions, barriers float64
	// A wavefront is one cycle of the load and store unit.
	wavefronts, sharedAccesses, conflicts float64
	l2Bytes                               float64
	// firstBytes is, for each buffer, the sectors that the block touches for the
	// first time; rereadBytes those that L2 has lost by the time they come again.
	firstBytes  map[*Buffer]float64
	rereadBytes float64
	now         touch
	lastTouch   map[uint64]touch // by sector

	// readBytes is what is loaded from DRAM, in so many batches of one warp.
	readBytes, batches float64
	cycles             float64
	narrowBytes        float64
	// pipelined reports whether copies were under way while it computed.
	pipelined bool
}

// touch is a moment in the filling of L2: the bytes that a block has brought in,
// those that its sampled trips have, and which of its outermost loops it is in.
type touch struct {
	all, sampled float64
	loop         int
}

// since is the bytes that came in after an earlier moment. Within a loop, what one
// trip touches again the trip before it touched last.
func (t touch) since(earlier touch) float64 {
	if t.loop == earlier.loop {
		return t.sampled - earlier.sampled
	}
	return t.all - earlier.all
}

// timing is one warp's time, if nothing else were running.
type timing struct {
	weight float64
	clock  float64
	ready  []float64 // by register
	// start is when the current stretch of straight code began. The compiler
	// issues a stretch's loads from global memory at its start.
	start     float64
	loads     int
	drams     bool   // whether the stretch has loaded from DRAM
	loops     []trip // the innermost last
	outermost int    // how many outermost loops it has come to
}

// trip is the weight round a loop, and when its current trip began.
type trip struct{ weight, start float64 }

func (t *timing) newStretch() { t.start, t.loads, t.drams = t.clock, 0, false }

// issue counts an instruction, and advances the warp's clock past it.
func (w *warp) issue(in *Instr) {
	t := &w.timing
	for _, r := range in.Src {
		if r > 0 {
			t.clock = max(t.clock, t.ready[r])
		}
	}
	t.clock += float64(in.Cost) * issueCycles
	w.sample.instructions += float64(in.Cost) * t.weight
	switch in.Kind {
	case Compute, Position:
		t.ready[in.Dst[0]] = 0
	case Shuffle:
		t.ready[in.Dst[0]] = t.clock + sharedCycles
		w.sample.wavefronts += t.weight
	case Fence:
		t.clock += l2Cycles
	case Loop:
		if t.loops = append(t.loops, trip{t.weight, t.clock}); len(t.loops) == 1 {
			t.outermost++
		}
		t.newStretch()
	case Next:
		loop := &t.loops[len(t.loops)-1]
		skipped := (t.clock - loop.start) * (t.weight/loop.weight - 1)
		for i := range w.committed {
			w.committed[i].ready += skipped
		}
		t.clock += skipped
		t.weight, loop.start = loop.weight, t.clock
		t.newStretch()
	case Exit:
		w.sample.cycles = max(w.sample.cycles, t.clock)
	}
}

func (b *block) meetAtBarrier(in *Instr) {
	b.sample.barriers += b.warps[0].timing.weight
	latest, cycles := 0.0, float64(sharedCycles)
	if in.Cluster {
		cycles = clusterCycles
	}
	for _, w := range b.warps {
		latest = max(latest, w.timing.clock)
	}
	for _, w := range b.warps {
		w.timing.clock = latest + cycles
		w.timing.newStretch()
	}
}

// distinct lists the aligned runs of so many bytes that an access touches.
func distinct(in *Instr, addresses *Lanes, lanes mask, run uint64, into []uint64) []uint64 {
	for lane := range lanes.lanes() {
		address := addresses[lane] + uint64(in.Offset)
		for r := address / run; r <= (address+uint64(in.Extent())-1)/run; r++ {
			if len(into) == 0 || into[len(into)-1] != r {
				into = append(into, r)
			}
		}
	}
	slices.Sort(into)
	return slices.Compact(into)
}

// countAccess returns when what is loaded is ready.
func (w *warp) countAccess(in *Instr, addresses *Lanes, lanes mask) (ready float64) {
	t, s := &w.timing, w.sample
	var room [4 * scheduler.WarpSize]uint64
	ready = t.clock + l2Cycles
	switch {
	case in.Shared && addresses[lanes.first()]>>remoteShift != 0:
		// Each block that is read takes a request of its own, over the cluster's network.
		s.wavefronts += float64(len(distinct(in, addresses, lanes, lineBytes, room[:0]))) * remoteWavefronts * t.weight
		ready = t.start + clusterCycles
	case in.Shared:
		words := distinct(in, addresses, lanes, 4, room[:0])
		var perBank [banks]int
		for _, word := range words {
			perBank[word%banks]++
		}
		passes := slices.Max(perBank[:])
		s.sharedAccesses += t.weight
		s.wavefronts += float64(passes) * t.weight
		s.conflicts += float64(passes-scheduler.CeilDiv(len(words), banks)) * t.weight
		ready = t.start + sharedCycles
	case in.Kind == AtomicAdd || in.Volatile:
		w.regs[in.Dst[0]][lanes.first()] = s.arrived
	default:
		b, _ := w.locate(in, addresses[lanes.first()]+uint64(in.Offset))
		s.wavefronts += float64(len(distinct(in, addresses, lanes, lineBytes, room[:0]))) * t.weight
		latency := w.countSectors(in, b, distinct(in, addresses, lanes, sectorBytes, room[:0]))
		if t.loads++; in.Extent() < scheduler.VectorBytes && !w.minor(b) {
			s.narrowBytes += float64(in.Extent()*bits.OnesCount32(uint32(lanes))) * t.weight
		}
		ready = t.start + float64(t.loads)*2*issueCycles + latency
	}
	return ready
}

// countSectors counts an access to global memory, and returns its latency.
func (w *warp) countSectors(in *Instr, b *Buffer, sectors []uint64) (cycles float64) {
	t, s := &w.timing, w.sample
	bytes := sectorBytes * t.weight
	// All the resident blocks fill L2 together. Each half of it caches all of
	// memory for its own multiprocessors.
	capacity := float64(w.Device.L2Bytes) / 2 / float64(min(w.blocks(), w.resident()*w.Device.SMs))
	var missed float64
	s.now.loop = t.outermost
	for _, sector := range sectors {
		last, seen := s.lastTouch[sector]
		switch {
		case !seen:
			s.firstBytes[b] += bytes
			missed += bytes
		case s.now.since(last) > capacity && in.Kind == Load:
			s.rereadBytes += bytes
			missed += bytes
		}
		if !seen || in.Kind == Store || s.now.since(last) > l1Bytes/float64(w.resident()) {
			if s.l2Bytes += bytes; !in.Streaming {
				s.now.all, s.now.sampled = s.now.all+bytes, s.now.sampled+sectorBytes
			}
		}
		s.lastTouch[sector] = s.now
	}
	if missed == 0 || w.minor(b) || b.Use != ReadOnly {
		return l2Cycles
	}
	if s.readBytes += missed; !t.drams {
		s.batches, t.drams = s.batches+t.weight, true
	}
	return dramCycles
}

// minor reports whether a buffer is small beside the others: a reduced output, or
// an operand that many blocks read.
func (m *Machine) minor(b *Buffer) bool {
	return b.Use == Exchange || slices.ContainsFunc(m.Buffers, func(other *Buffer) bool { return other.Use != Exchange && other.Bytes > 2*b.Bytes })
}
