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
const SchemaVersion = heuristics.SchemaVersion

// Table is the selection's winners, or all its trials. It reads them as it
// writes, so a million take no more memory than one problem's.
type Table struct {
	*Selection
	All bool
}

// Row is one trial.
type Row struct {
	script.Label
	Name           string       `json:"name,omitzero"`
	Fusion         fusion.Hash  `json:"fusion"`
	CanonicalShape fusion.Shape `json:"canonical_shape"`
	// Dynamic is the inner axes whose extents the kernel takes at run time.
	Dynamic fusion.Axes `json:"dynamic,omitzero"`

	heuristics.Tuned
	Speed
	Winner bool `json:"winner"`

	Status    measure.Status `json:"status"`
	Reason    string         `json:"reason,omitzero"`
	Registers int            `json:"registers,omitzero"`
	Kernel    string         `json:"kernel"`
	Toolchain string         `json:"toolchain"`
	When      time.Time      `json:"timed_at"`

	// Rivals is a winner's runners-up, which have a say in predictions. Only JSON has it.
	Rivals []heuristics.Tuned `json:"rivals,omitempty"`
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

func (t Table) trials(e *db.Entry) ([]db.Trial, error) {
	switch {
	case t.All:
		return t.Store.Trials(e)
	case e.Winner == nil:
		return nil, nil
	}
	winner, err := t.Store.Trial(e, e.Winner.Trial)
	return []db.Trial{winner}, err
}

// each visits the rows, until one fails.
func (t Table) each(visit func(*db.Entry, *Row) error) error {
	for i := range t.Entries {
		e := &t.Entries[i]
		trials, err := t.trials(e)
		if err != nil {
			return err
		}
		for _, trial := range trials {
			if err := visit(e, new(t.row(e, &trial))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Selection) row(e *db.Entry, t *db.Trial) Row {
	return Row{
		Label: e.Label, Name: e.Name, Fusion: e.Fusion, CanonicalShape: e.Shape, Dynamic: e.Dynamic,
		Tuned: t.Tuned(), Speed: SpeedOf(e, s.Device, t.Micros), Winner: e.Winner != nil && e.Winner.Trial == t.Number,
		Status: t.Status, Reason: t.Reason, Registers: t.Registers,
		Kernel: hex.EncodeToString(t.Kernel[:]), Toolchain: t.Toolchain, When: t.When,
	}
}
