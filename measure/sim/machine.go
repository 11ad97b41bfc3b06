package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/autotune-dev/autotune/lowering/kir"

	"github.com/autotune-dev/autotune/scheduler"
)

// Machine is one launch of a program.
type Machine struct {
	Device  scheduler.Device
	Program *Program
	kir.Geometry
	// Buffers are at their [GlobalAddress].
	Buffers []*Buffer

	stopped atomic.Bool // whether to give up at the next block
	random  *rand.Rand
	spare   []*block
	// moved reports whether any warp has done more than wait, in this round.
	moved bool
	// unwritten is the first read of what nothing had written. It is reported at
	// the end: if the write comes after all, the truth is a race.
	unwritten *Fault
	sample    *sample // set when blocks are run for their counts alone
}

func (m *Machine) threads() int { return m.Block[0] * m.Block[1] * m.Block[2] }
func (m *Machine) blocks() int  { return m.Grid[0] * m.Grid[1] * m.Grid[2] }

// registers is what each thread gets: the compiler spills rather than break the
// kernel's promise.
func (m *Machine) registers() int {
	return min(m.Program.Registers, m.Device.RegisterLimit(m.threads(), max(m.MinResident, 1)))
}

// resident is the number of blocks that a multiprocessor holds at a time.
func (m *Machine) resident() int {
	return m.Device.Resident(m.threads(), m.registers(), m.Program.SharedBytes())
}

// Run runs every block, in an order that the seed shuffles. An error is a [*Fault].
func (m *Machine) Run(seed uint64) error {
	order := rand.New(rand.NewPCG(seed, 1)).Perm(m.blocks())
	if m.clusterSize() > 1 {
		order = slices.DeleteFunc(order, func(id int) bool { return m.members(id)[0] != id })
	}
	return m.RunBlocks(seed, order...)
}

// RunBlocks runs only the given blocks, numbered with x fastest, and the rest of
// their clusters.
func (m *Machine) RunBlocks(seed uint64, ids ...int) error {
	m.random = rand.New(rand.NewPCG(seed, 0))
	if fault := m.runBlocks(ids); fault != nil {
		return fault
	}
	return nil
}

// runBlocks runs each block until it ends or waits for another. As on the card,
// a block that waits keeps its place, and there are only so many places.
func (m *Machine) runBlocks(queue []int) *Fault {
	var waiting []*block
	advance := func(b *block) *Fault {
		if m.stopped.Load() {
			return &Fault{MissingOutput, "the run was stopped"}
		}
		done, fault := b.run()
		if done {
			m.spare, b.cluster.shared[b.rank] = append(m.spare, b), nil
		} else {
			waiting = append(waiting, b)
		}
		return fault
	}
	for places := m.resident() * m.Device.SMs; len(queue)+len(waiting) > 0; {
		m.moved = false
		for ; len(queue) > 0 && len(waiting)+m.clusterSize() <= places; queue = queue[1:] {
			blocks := m.startCluster(queue[0])
			m.random.Shuffle(len(blocks), func(i, j int) { blocks[i], blocks[j] = blocks[j], blocks[i] })
			for _, b := range blocks {
				if fault := advance(b); fault != nil {
					return fault
				}
			}
		}
		again := waiting
		waiting = nil
		for _, b := range again {
			if fault := advance(b); fault != nil {
				return fault
			}
		}
		if !m.moved {
			return &Fault{Deadlock, fmt.Sprintf("%d blocks wait, and %d more cannot start", len(waiting), len(queue))}
		}
	}
	return m.unwritten
}

// block is a block that is resident.
type block struct {
	*Machine
	id     int
	warps  []*warp
	shared []*Buffer
	order  ordering

	cluster      *cluster
	rank, passed int // passed counts the cluster's barriers
}

func (m *Machine) startBlock(id int) *block {
	var b *block
	if n := len(m.spare); n > 0 {
		b, m.spare = m.spare[n-1], m.spare[:n-1]
	} else {
		b = &block{Machine: m}
		for _, a := range m.Program.Shared {
			use := Exchange
			if m.sample != nil {
				use = Unchecked // its loops skip trips
			}
			b.shared = append(b.shared, NewBuffer(a.Name, use, make([]byte, a.Bytes), a.Unit))
		}
		for first := 0; first < m.threads(); first += scheduler.WarpSize {
			b.warps = append(b.warps, &warp{block: b, first: first, regs: make([]Lanes, m.Program.slots+1)})
		}
	}
	b.id, b.order, m.moved = id, ordering{}, true
	for _, array := range b.shared {
		clear(array.shadow)
	}
	for _, w := range b.warps {
		w.start()
	}
	return b
}

// run runs the block's warps from barrier to barrier.
func (b *block) run() (done bool, fault *Fault) {
	for {
		b.random.Shuffle(len(b.warps), func(i, j int) { b.warps[i], b.warps[j] = b.warps[j], b.warps[i] })
		var count [numStates]int
		for _, w := range b.warps {
			if w.state == running || w.state == spinning {
				if fault := w.run(); fault != nil {
					fault.Detail += fmt.Sprintf(" (block %d, warp %d)", b.id, w.first/scheduler.WarpSize)
					return false, fault
				}
			}
			count[w.state]++
		}
		switch {
		case count[exited] == len(b.warps):
			return true, nil
		case count[spinning] > 0:
			return false, nil
		}
		for _, w := range b.warps {
			if w.state != atBarrier || w.paths[0].pc != b.warps[0].paths[0].pc {
				return false, &Fault{DivergentBarrier, fmt.Sprintf("not all the warps of block %d come to one barrier", b.id)}
			}
		}
		in := &b.Program.Code[b.warps[0].paths[0].pc]
		if in.Cluster && !b.meetCluster(!in.Relaxed) {
			return false, nil
		}
		b.order.epoch++
		b.moved = true
		if b.sample != nil {
			b.meetAtBarrier(in)
		}
		for _, w := range b.warps {
			w.state = running
			w.paths[0].pc++
		}
	}
}
