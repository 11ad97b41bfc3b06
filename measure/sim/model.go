package sim

import (
	"math"

	"github.com/autotune-dev/autotune/scheduler"
)

// The constants of the counts: round figures for recent data-centre cards.
const (
	issueCycles   = 2 // between instructions of one warp
	sharedCycles  = 30
	clusterCycles = 250
	l2Cycles      = 300
	dramCycles    = 900 // under load

	l1Bytes          = 128 << 10
	l2BytesPerCycle  = 48  // into one multiprocessor
	cyclesPerBlock   = 1.2 // to hand a block to a multiprocessor
	cyclesPerWarp    = 8   // to start it
	remoteWavefronts = 4   // for a line of another block's shared memory
	// narrowLoss is the share of the bandwidth that accesses of under 16 bytes are
	// assumed to lose: they keep less in flight for the same number of requests.
	narrowLoss       = 0.08
	zeroingMicros    = 1.0
	spillInstruction = 4 // for each register that does not fit, and each trip
)

// Model is the constants that turn counts into a time.
type Model struct {
	// The shares of the peak bandwidth that reading alone reaches, and a copy.
	ReadEfficiency, CopyEfficiency float64
	LaunchMicros                   float64
	// IssuedPerCycle is the warp instructions of one multiprocessor.
	IssuedPerCycle float64
	// Sharpness is the exponent of the norm that joins the limits.
	Sharpness float64
}

// Fitted is a model that was fitted to published timings, but for the cost of a launch,
// which they cannot tell from that of their timer. See docs/performance.md.
var Fitted = Model{ReadEfficiency: 0.96, CopyEfficiency: 0.918, LaunchMicros: 2, IssuedPerCycle: 4, Sharpness: 3.71}

// Work is what one launch asks of each part of a card.
type Work struct {
	read, written, narrow float64 // bytes of DRAM
	// Of the busiest multiprocessor. The rest are in cycles.
	instructions                       float64
	fromL2, accesses, latency, handing float64
	// exposure is the share of its computing during which it loads nothing.
	exposure float64
	// after is the cycles that follow the rest, and zeroes whether a fill comes first.
	after  float64
	zeroes bool
}

// Micros joins the limits on each launch. The tightest sets its time, and one that
// is nearly as tight adds to it, since they never overlap perfectly.
func (m Model) Micros(d scheduler.Device, launches []Work) (total float64) {
	for _, w := range launches {
		copied := 2 * min(w.read, w.written)
		dram := (copied/m.CopyEfficiency + (w.read+w.written-copied)/m.ReadEfficiency + narrowLoss*w.narrow) / (d.BandwidthGBs * 1e3) * d.ClockMHz
		issuing := w.instructions / m.IssuedPerCycle
		var sum float64
		for _, limit := range [...]float64{dram, issuing, w.fromL2, w.accesses, w.latency, w.handing} {
			sum += math.Pow(limit, m.Sharpness)
		}
		if total += m.LaunchMicros + (math.Pow(sum, 1/m.Sharpness)+w.exposure*min(dram, issuing)+w.after)/d.ClockMHz; w.zeroes {
			total += zeroingMicros
		}
	}
	return total
}
