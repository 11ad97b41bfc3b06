// Package heuristics answers which configuration to use for a problem: the one
// that was tuned for it, or else the one that a rule picks. It needs no cgo, no
// GPU and no database.
//
// Of this module it imports only fusion and scheduler.
package heuristics

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Match says what an answer rests on.
type Match string

// The kinds of match.
const (
	Exact  Match = "exact"
	ByRule Match = "default"
)

// Source says where a time comes from.
type Source string

// The sources of a time.
const (
	Measured  Source = "measured"
	Simulated Source = "simulated"
	Untimed   Source = "none"
)

// SourceOf is the source of the times taken on a device.
func SourceOf(d scheduler.Device) Source {
	if d.Simulated {
		return Simulated
	}
	return Measured
}

// Tuned is a configuration with its time.
type Tuned struct {
	Config scheduler.Config `json:"config"`
	// Micros is the median time of a launch, and Lo to Hi its confidence interval.
	Micros float64 `json:"time_us,omitzero"`
	Lo     float64 `json:"time_lo_us,omitzero"`
	Hi     float64 `json:"time_hi_us,omitzero"`
	// Disturbed reports whether the card was throttled, or had another user.
	Disturbed bool `json:"disturbed,omitzero"`
}

// Answer is the result of a lookup.
type Answer struct {
	Tuned
	Match  Match  `json:"match"`
	Timing Source `json:"timing"`
}

// Table is the winners on one device. It is immutable, and safe for concurrent use.
type Table struct {
	device  scheduler.Device
	winners map[fusion.Key]Tuned
	ranges  []Range
}

// NewTable makes a table, which keeps its arguments for itself.
func NewTable(device scheduler.Device, winners map[fusion.Key]Tuned, ranges ...Range) *Table {
	return &Table{device, winners, ranges}
}

// Lookup answers for a problem. It does not allocate if the match is exact.
func (t *Table) Lookup(p *fusion.Problem) (Answer, error) {
	if tuned, ok := t.winners[p.Key()]; ok {
		return Answer{tuned, Exact, SourceOf(t.device)}, nil
	}
	s, err := scheduler.New(p, t.device)
	if err != nil {
		return Answer{}, err
	}
	config, err := Default(s)
	return Answer{Tuned{Config: config}, ByRule, Untimed}, err
}
