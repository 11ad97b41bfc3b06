// Package export writes tuned tables. The same database always gives the same
// bytes. docs/exports.md gives the schema.
//
// Of this module it imports db and what db imports.
package export

import (
	"encoding/hex"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// SchemaVersion changes when a column or a member changes its meaning or goes.
const SchemaVersion = 1

// Table is what is exported of one device.
type Table struct {
	Schema int               `json:"schema"`
	Device scheduler.Device  `json:"device"`
	Timing heuristics.Source `json:"timing"`
	Rows   []Row             `json:"rows"`
}

// Row is one trial.
type Row struct {
	script.Label
	Name           string       `json:"name,omitzero"`
	Fusion         fusion.Hash  `json:"fusion"`
	CanonicalShape fusion.Shape `json:"canonical_shape"`

	heuristics.Tuned
	Speed
	Winner bool `json:"winner"`

	Status    measure.Status `json:"status"`
	Reason    string         `json:"reason,omitzero"`
	Registers int            `json:"registers,omitzero"`
	Kernel    string         `json:"kernel"`
	Toolchain string         `json:"toolchain"`
	When      time.Time      `json:"timed_at"`
}

// Speed puts a time in context.
type Speed struct {
	GBs float64 `json:"gb_s,omitzero"`
	// Share is of the card's peak bandwidth.
	Share float64 `json:"bandwidth_share,omitzero"`
	// Gain is the default configuration's time over this one.
	Gain float64 `json:"gain_over_default,omitzero"`
}

// SpeedOf is the speed of a kernel for an entry that takes so long. It is zero
// for a time of zero, which stands for none.
func SpeedOf(e *db.Entry, device scheduler.Device, micros float64) Speed {
	if micros == 0 {
		return Speed{}
	}
	s := Speed{GBs: e.Bandwidth(micros)}
	if device.BandwidthGBs > 0 {
		s.Share = s.GBs / device.BandwidthGBs
	}
	if e.Winner != nil {
		s.Gain = e.Winner.DefaultMicros / micros
	}
	return s
}

// Collect gathers a device's winners, or all its trials.
func Collect(store *db.Store, device scheduler.Device, all bool) (*Table, error) {
	entries, err := store.Entries(device.Name)
	if err != nil {
		return nil, err
	}
	table := &Table{Schema: SchemaVersion, Device: device, Timing: heuristics.SourceOf(device)}
	for _, e := range entries {
		var trials []db.Trial
		if all {
			trials, err = store.Trials(&e)
		} else if e.Winner != nil {
			trials = make([]db.Trial, 1)
			trials[0], err = store.Trial(&e, e.Winner.Trial)
		}
		if err != nil {
			return nil, err
		}
		for _, t := range trials {
			table.Rows = append(table.Rows, Row{
				Label: e.Label, Name: e.Name, Fusion: e.Fusion, CanonicalShape: e.Shape,
				Tuned: t.Tuned(), Speed: SpeedOf(&e, device, t.Micros), Winner: e.Winner != nil && e.Winner.Trial == t.Number,
				Status: t.Status, Reason: t.Reason, Registers: t.Registers,
				Kernel: hex.EncodeToString(t.Kernel[:]), Toolchain: t.Toolchain, When: t.When,
			})
		}
	}
	return table, nil
}
