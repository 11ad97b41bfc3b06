package export

import (
	"cmp"
	"io"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// nvfuserRow is one problem's best trial that nvFuser can express.
type nvfuserRow struct {
	script.Label
	Name   string           `json:"name,omitzero"`
	Params *reductionParams `json:"params,omitzero"`
	// Reason is why the trial is not the winner, or why there is none.
	Reason string `json:"reason,omitzero"`
	*heuristics.Tuned
	Speed
	Winner    bool   `json:"winner"`
	Toolchain string `json:"toolchain"`
}

// WriteNVFuser writes each problem's parameters under nvFuser's names, in JSON.
func (t Table) WriteNVFuser(w io.Writer) error {
	var rows []nvfuserRow
	for _, e := range t.Tuned() {
		row, err := t.nvfuserRow(e)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	return writeJSON(w, struct {
		heading
		Note string       `json:"note"`
		Rows []nvfuserRow `json:"rows"`
	}{t.heading(), "The times are those of autotune's kernels with these parameters, not of nvFuser's.", rows})
}

func (s *Selection) nvfuserRow(e *db.Entry) (nvfuserRow, error) {
	row := nvfuserRow{Label: e.Label, Name: e.Name, Toolchain: e.Winner.Toolchain}
	problem, err := s.Scheduler(e)
	if err != nil {
		return row, err
	}
	trials, err := s.Store.Latest(e)
	for _, t := range trials {
		if t.Status != measure.OK || problem.Check(t.Config) != nil {
			continue
		}
		form := problem.For(t.Config)
		if lack := nvfuserLacks(form, t.Config); lack != "" {
			row.Reason = cmp.Or(row.Reason, "nvFuser's parameters cannot express the winner's "+lack)
			continue
		}
		row.Params, row.Tuned = paramsOf(form, t.Config), new(t.Tuned())
		row.Speed, row.Winner = SpeedOf(e, s.Device, t.Micros), t.Number == e.Winner.Trial
		break
	}
	return row, err
}

// nvfuserLacks names what nvFuser's parameters have no word for, if anything.
func nvfuserLacks(f *scheduler.Form, c scheduler.Config) string {
	switch {
	case f.Reduced == 0:
		return "lack of a reduction"
	case c.Cluster:
		return "cluster reduction"
	case c.Staged:
		return "tiles in shared memory"
	case c.Flat || f.Peels(c) || f.Shifts(c):
		return "vectors that do not divide the innermost extent"
	case !f.Inner && c.Vector > 1 && c.KeptUnroll > 1:
		return "unrolling on top of vectors along the kept axis"
	}
	return ""
}
