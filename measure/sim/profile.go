package sim

import (
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

// Profile is what sets a launch's speed. Totals are for the whole grid.
type Profile struct {
	DRAMBytes, L2Bytes            float64
	Instructions                  float64 // of warps
	SharedAccesses, BankConflicts float64
	Barriers                      float64 // that each block passes

	Registers, Spilled int // of each thread
	SharedBytes        int
	Resident           int     // blocks on each multiprocessor
	Occupancy          float64 // the share of a multiprocessor's threads that those are
	Waves              float64
	// BytesInFlight is what a multiprocessor has asked of DRAM at a time.
	BytesInFlight float64

	// NarrowBytes is what accesses of under 16 bytes move of the full-size tensors.
	NarrowBytes float64

	// Micros is the time that the fitted model makes of Launches.
	Launches []Work
	Micros   float64
}

// sampleBlock runs one block for its counts.
func (m *Machine) sampleBlock(id, arrived int) (*sample, error) {
	m.sample = &sample{arrived: uint64(arrived), firstBytes: map[*Buffer]float64{}, lastTouch: map[uint64]touch{}}
	m.spare = nil
	defer func() { m.sample, m.spare = nil, nil }()
	return m.sample, m.RunBlocks(0, id)
}

// Profile counts a launch of any size from a few of its blocks. No kernel's
// path depends on its data, so the buffers need none.
func (m *Machine) Profile() (Profile, error) {
	parts, arrived := m.Parts, 0
	if m.clusterSize() > 1 {
		parts = 1 // they need no counter
	}
	if m.Cooperative {
		arrived = math.MaxInt32
	}
	typical, err := m.sampleBlock(0, arrived)
	if err != nil {
		return Profile{}, err
	}
	// The last block to arrive does more than the others, and after them.
	var finish float64
	if parts > 1 && !m.Cooperative {
		last, err := m.sampleBlock(0, parts-1)
		if err != nil {
			return Profile{}, err
		}
		finish = max(last.cycles-typical.cycles, last.wavefronts-typical.wavefronts)
		for b, bytes := range last.firstBytes {
			typical.firstBytes[b] = max(typical.firstBytes[b], bytes/float64(parts))
		}
	}
	p := m.total(typical)
	work := m.work(p, typical)
	work.after, work.zeroes = finish, parts > 1
	p.Launches = []Work{work}
	p.Micros = Fitted.Micros(m.Device, p.Launches)
	return p, nil
}

func (m *Machine) total(s *sample) Profile {
	blocks, resident := float64(m.blocks()), m.resident()
	p := Profile{
		DRAMBytes: s.rereadBytes * blocks, L2Bytes: s.l2Bytes * blocks,
		Instructions: s.instructions * blocks, Barriers: s.barriers, NarrowBytes: s.narrowBytes * blocks,
		SharedAccesses: s.sharedAccesses * blocks, BankConflicts: s.conflicts * blocks,
		Registers: m.registers(), Spilled: m.Program.Registers - m.registers(), SharedBytes: m.Program.SharedBytes(),
		Resident: resident, Occupancy: float64(resident*m.threads()) / float64(m.Device.ThreadsPerSM),
		Waves: blocks / float64(resident*m.Device.ClusteredSMs(m.clusterSize())),
	}
	for _, b := range m.Buffers {
		// Blocks that share a sector run together, and the workspace stays in L2.
		if b.Use == ReadOnly || b.Use == WriteOnce {
			p.DRAMBytes += min(s.firstBytes[b]*blocks, float64(b.Bytes))
		}
	}
	if s.batches > 0 {
		together := min(resident, scheduler.CeilDiv(m.blocks(), m.Device.SMs))
		p.BytesInFlight = s.readBytes / s.batches * float64(together*scheduler.CeilDiv(m.threads(), scheduler.WarpSize))
	}
	return p
}

func (m *Machine) work(p Profile, s *sample) Work {
	busiest := float64(scheduler.CeilDiv(m.blocks(), m.Device.ClusteredSMs(m.clusterSize()))) // blocks on one multiprocessor
	spills := float64(p.Spilled*spillInstruction*scheduler.CeilDiv(m.threads(), scheduler.WarpSize)) * max(s.batches, 1)
	w := Work{
		instructions: busiest * s.instructions, fromL2: busiest * s.l2Bytes / l2BytesPerCycle, accesses: busiest * (s.wavefronts + spills),
		narrow: min(p.NarrowBytes, p.DRAMBytes), latency: math.Ceil(p.Waves) * (s.cycles + cyclesPerWarp*float64(m.threads()/scheduler.WarpSize)), handing: float64(m.blocks()) * cyclesPerBlock,
	}
	for _, b := range m.Buffers {
		if b.Use == WriteOnce {
			w.written += min(s.firstBytes[b]*float64(m.blocks()), float64(b.Bytes))
		}
	}
	// While a block computes it loads nothing, and only other blocks fill the gap.
	if w.read = p.DRAMBytes - w.written; !s.pipelined {
		w.exposure = 1 / float64(2*p.Resident*p.Resident)
	}
	return w
}

// then is the profile of two launches in a row. What cannot be added up is that of
// the longer one.
func (p Profile) then(next Profile) Profile {
	if next.Micros > p.Micros {
		p, next = next, p
	}
	p.DRAMBytes += next.DRAMBytes
	p.L2Bytes += next.L2Bytes
	p.Instructions += next.Instructions
	p.SharedAccesses += next.SharedAccesses
	p.BankConflicts += next.BankConflicts
	p.NarrowBytes += next.NarrowBytes
	p.Launches = slices.Concat(p.Launches, next.Launches)
	p.Micros += next.Micros
	return p
}

func (p Profile) String() string {
	return fmt.Sprintf(`simulated time   %.2f us
DRAM             %.0f bytes, %.0f in flight on each multiprocessor
L2               %.0f bytes
instructions     %.0f, of warps
shared memory    %d bytes a block, %.0f accesses, %.0f bank conflicts
barriers         %.0f a block
registers        %d a thread, %d spilled
occupancy        %.0f%%, %d blocks on each multiprocessor
waves            %.2f
`, p.Micros, p.DRAMBytes, p.BytesInFlight, p.L2Bytes, p.Instructions, p.SharedBytes, p.SharedAccesses, p.BankConflicts,
		p.Barriers, p.Registers, p.Spilled, 100*p.Occupancy, p.Resident, p.Waves)
}
