package heuristics

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

// ErrNoSchedule says that a problem has no legal configuration.
var ErrNoSchedule = errors.New("no schedule of this fusion fits the card")

// Default chooses a configuration by rule, with no timings.
func Default(s *scheduler.Scheduler) (scheduler.Config, error) {
	tilings := s.Tilings()
	best := tilings[Rank(s, tilings)[0]]
	if s.Check(best) != nil {
		return best, ErrNoSchedule
	}
	return best, nil
}

// Rank orders the indices of some legal configurations, most promising first.
func Rank(s *scheduler.Scheduler, space []scheduler.Config) []int {
	penalties, order := make([]float64, len(space)), make([]int, len(space))
	for i, c := range space {
		penalties[i], order[i] = Penalty(s, c), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(penalties[a], penalties[b]) })
	// The first is used untried, and not every card can place a large cluster.
	first := slices.IndexFunc(order, func(i int) bool { return !space[i].Cluster || space[i].ReduceBlocks <= scheduler.PortableCluster })
	if first > 0 {
		portable := order[first]
		order = slices.Insert(slices.Delete(order, first, first+1), 0, portable)
	}
	return order
}

// octaves is how many doublings x lies outside the range from lo to hi.
func octaves(x, lo, hi float64) float64 { return max(math.Log2(lo/x), math.Log2(x/hi), 0) }

// Penalty says how far a legal configuration is from what usually wins. Each
// term is roughly the logarithm of the slowdown that its fault causes.
func Penalty(s *scheduler.Scheduler, c scheduler.Config) float64 {
	f := s.For(c)
	k := kernel{Form: f, c: c, tile: f.Tile(c), bytes: max(float64(s.Traffic), 1), sms: float64(s.Device.SMs), threads: float64(c.Threads())}
	k.blocks, k.large = float64(f.Blocks(c)), min(k.bytes/(k.sms*inFlight), 1)
	k.registers = f.Registers(c)
	if c.KeptBlocks > 0 {
		k.registers = max(k.registers, c.MaxRegisters)
	}
	k.resident = float64(max(s.Device.Resident(c.Threads(), k.registers, f.SharedBytes(c)), 1))
	penalty := k.accesses() + k.holding() + k.filling() + k.communication()
	// Only a trial can tell whether these help.
	for _, doubtful := range [...]bool{c.FlipGrid, c.StreamLoads, c.StreamStores, c.MaxRegisters > 0 && c.KeptBlocks == 0 && !f.Cooperative(c)} {
		if doubtful {
			penalty += 0.01
		}
	}
	return penalty
}

// inFlight is the bytes that keep a multiprocessor's share of DRAM busy.
const inFlight = 48 << 10

// kernel is what the terms of a penalty share.
type kernel struct {
	*scheduler.Form
	c                                     scheduler.Config
	tile                                  scheduler.Tile
	bytes, sms, threads, blocks, resident float64
	registers                             int
	// A small problem's time is a chain of latencies; a large one's is traffic.
	// large goes from 0 to 1.
	large float64
}

// accesses asks for vectors of 16 bytes, and warps that touch whole lines.
func (k *kernel) accesses() (penalty float64) {
	const line = 128
	c, width := k.c, float64(k.Problem.Shape[len(k.Problem.Shape)-1])
	element := float64(scheduler.VectorBytes / k.Widest())
	narrowness := math.Log2(float64(k.Widest() / k.AccessWidth(c)))
	switch {
	case k.Regroups(c):
		return 0.08 + 0.03*narrowness + 0.1*(1-k.large)
	case c.Flat: // each thread goes through a stretch of its own
		return 0.02 + 0.15*octaves(float64(c.Vector)*element, 1, 48)
	case k.Peels(c):
		penalty = 0.08 + 2*float64(c.Vector)/width // a run's ends go element by element
	case k.Shifts(c):
		penalty = 0.15
	}
	along := float64(c.KeptThreads)
	if k.Inner {
		along = float64(c.ReduceThreads / max(c.OuterThreads, 1))
	}
	if k.Reduced.Len() > 1 && !c.Schedule3D {
		penalty += 0.04 // each position takes a division
	}
	return penalty + 0.15*narrowness + 0.1*octaves(along*float64(c.Vector)*element, min(line, width*element), math.Inf(1))
}

// holding asks that each input be read once, and held in the smaller form.
func (k *kernel) holding() (penalty float64) {
	c := k.c
	switch {
	case !c.Persistent && !c.Staged:
		// What all the resident blocks sweep at a time may stay in L2.
		swept := k.bytes / 2 * min(k.resident*k.sms/k.blocks, 1)
		penalty = math.Log2(float64(k.Reads())) * (0.3 + 0.4*min(swept/float64(k.Device.L2Bytes), 1))
	case c.Online && c.ReduceBlocks == 1:
		penalty = 0.02 // more arithmetic, and only a barrier less
	}
	if c.Staged && !k.Regroups(c) {
		penalty += 0.06
	}
	if c.Combined { // partial results of 4 bytes are written and read
		penalty += math.Log2(1 + 8*float64(c.Partials())*float64(k.RowLength())/k.bytes)
	} else if k.Launches() > 1 {
		penalty += 0.3
	}
	return penalty + 0.15*octaves(float64(k.registers), 1, 64)*(1-0.7*truth(c.Combined)) + 0.0002*float64(k.registers)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// filling asks that every multiprocessor be busy, with loads in flight.
func (k *kernel) filling() (penalty float64) {
	c, tile := k.c, k.tile
	// Blocks of 128 to 256 threads, or 512 if blocks are few.
	penalty = 0.06 * octaves(k.threads, 128, 256*(1+truth(k.blocks < 2*k.sms)))

	loaded, together := float64(max(k.LoadedBytes(c), c.Elements())), min(k.resident, k.blocks/k.sms)
	penalty += 0.6 * k.large * octaves(together*k.threads*loaded, min(inFlight, k.bytes/2/k.sms), math.Inf(1))
	penalty += 0.03 * k.large * octaves(loaded, 32, 64)
	// While a block computes it loads nothing, unless it has the next pass's copies under way.
	if again := tile.Passes > 1 || k.blocks > k.resident*k.sms; c.OneStep() && again && (!c.Staged || c.KeptBlocks == 0) {
		penalty += 0.4 / (k.resident * k.resident)
	}

	// Every multiprocessor has the same work, and few threads fall off a row's end.
	penalty += k.large * math.Log2(math.Ceil(k.blocks/k.sms)/(k.blocks/k.sms)) / 2
	padded := float64(tile.RowBlocks*tile.Rows) * float64(tile.Steps*tile.Length)
	penalty += 0.3 * math.Log2(padded/float64(k.Rows()*k.RowLength()))

	// A short problem is spread thinly, since a thread's steps wait for each other.
	return penalty + (1-k.large)*(0.25*math.Log2(float64(tile.Steps*tile.Passes))+0.04*math.Log2(float64(c.Elements())))
}

// communication prices how a row's threads meet. Shuffles are cheap, a barrier
// less so, a cluster costs under a microsecond, and the grid one or two: more with
// each part that one block must add up.
func (k *kernel) communication() (penalty float64) {
	c, tile := k.c, k.tile
	perThread := float64(k.RowLength()) / float64(c.ReduceBlocks*c.ReduceThreads)
	penalty = 0.03*math.Log2(float64(c.ReduceThreads))*min(8/perThread, 1) + 0.01*truth(tile.Warps > 1)
	if c.ReduceBlocks == 1 {
		return penalty
	}
	parts, meetings := float64(c.ReduceBlocks), float64(max(k.Reads()-1, 1))
	finish := 2 + parts/500 + parts*float64(tile.Rows)/k.threads/10
	if c.Cluster {
		finish, penalty = 0.6, penalty+0.015*math.Log2(parts)*meetings
	} else {
		meetings *= float64(tile.Passes) * (1 - 0.5*truth(c.Staged && c.KeptBlocks > 0))
	}
	return penalty + math.Log2(1+meetings*finish/(2+k.bytes/k.Device.BandwidthGBs/1e3))
}
