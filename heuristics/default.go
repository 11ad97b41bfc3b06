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
	space := s.Space()
	if len(space) == 0 {
		return scheduler.Config{}, ErrNoSchedule
	}
	return space[Rank(s, space)[0]], nil
}

// Rank orders the indices of some legal configurations, most promising first.
func Rank(s *scheduler.Scheduler, space []scheduler.Config) []int {
	penalties, order := make([]float64, len(space)), make([]int, len(space))
	for i, c := range space {
		penalties[i], order[i] = Penalty(s, c), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(penalties[a], penalties[b]) })
	return order
}

// octaves is how many doublings x lies outside the range from lo to hi.
func octaves(x, lo, hi float64) float64 { return max(math.Log2(lo/x), math.Log2(x/hi), 0) }

// Penalty says how far a legal configuration is from what usually wins. Each
// term is roughly the logarithm of the slowdown that its fault causes.
func Penalty(s *scheduler.Scheduler, c scheduler.Config) float64 {
	const (
		inFlight = 48 << 10 // bytes that keep a multiprocessor's share of DRAM busy
		line     = 128
	)
	s = s.For(c)
	card, tile := s.Device, s.Tile(c)
	sms, blocks, threads := float64(card.SMs), float64(s.Blocks(c)), float64(c.Threads())
	elements := float64(s.Rows() * s.RowLength())
	bytes := max(float64(s.Problem.Traffic()), 1)
	// A small problem's time is a chain of latencies; a large one's is traffic.
	large := min(bytes/(sms*inFlight), 1)

	// Vectors of 16 bytes, in blocks of 128 to 256 threads, or 512 if blocks are few.
	penalty := 0.15 * math.Log2(float64(s.MaxVector()/c.Vector))
	if s.Peels(c.Vector) {
		penalty += 0.18 + 2*float64(c.Vector)/float64(s.RowLength()) // a row's ends go element by element
	}
	mostThreads := 256.0
	if blocks < 2*sms {
		mostThreads = 512
	}
	penalty += 0.06 * octaves(threads, 128, mostThreads)

	// Each input is read once, if the row can be held, and in the smaller form.
	if !c.Persistent {
		penalty += 0.7 * math.Log2(float64(s.Reads()))
	} else if c.Online && c.ReduceBlocks == 1 {
		penalty += 0.02 // more arithmetic, and only a barrier less
	}
	registers := s.Registers(c)
	penalty += 0.15*octaves(float64(registers), 1, 64) + 0.0002*float64(registers)

	// Enough loads in flight, from the threads that are resident.
	resident := float64(max(card.Resident(c.Threads(), registers, 0), 1))
	loaded := float64(max(s.LoadedBytes(c), c.Elements()))
	penalty += 0.6 * large * octaves(min(resident, blocks/sms)*threads*loaded, min(inFlight, bytes/2/sms), math.Inf(1))
	penalty += 0.03 * large * octaves(loaded, 32, 64)

	// Every multiprocessor has the same work, and few threads fall off a row's end.
	penalty += large * math.Log2(math.Ceil(blocks/sms)/(blocks/sms)) / 2
	padded := float64(tile.RowBlocks*tile.Rows) * float64(tile.Steps*tile.Length)
	penalty += 0.3 * math.Log2(padded/elements)

	// A short problem is spread thinly, since a thread's steps wait for each other.
	penalty += (1 - large) * (0.25*math.Log2(float64(tile.Steps)) + 0.04*math.Log2(float64(c.Elements())))

	// A warp touches whole lines.
	along, extent := c.KeptThreads, s.Rows()
	if s.Inner {
		along, extent = c.ReduceThreads, s.RowLength()
	}
	elementBytes := float64(scheduler.VectorBytes) / 8
	if s.LoadedBytes(c) > 0 {
		elementBytes = loaded / float64(c.Elements())
	}
	penalty += 0.1 * octaves(float64(along*c.Vector)*elementBytes, min(line, float64(extent)*elementBytes), math.Inf(1))

	// Communication: shuffles are cheap, a barrier less so, and the grid costs a
	// microsecond or two, more with each part that one block must add up.
	perThread := elements / (blocks * threads) / float64(tile.RowsPerThread)
	penalty += 0.03 * math.Log2(float64(c.ReduceThreads)) * min(8/perThread, 1)
	if tile.Warps > 1 {
		penalty += 0.01
	}
	if c.ReduceBlocks > 1 {
		micros := 2 + bytes/card.BandwidthGBs/1e3
		parts := float64(c.ReduceBlocks)
		finish := 2 + parts/500 + parts*float64(tile.Rows)/threads/10
		penalty += math.Log2(1 + float64(max(s.Reads()-1, 1))*finish/micros)
	}
	return penalty
}
