package cli

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/tuner"
)

// tuneResult is a line of `tune --json`. For a range, the winner is its largest size's.
type tuneResult struct {
	script.Label
	Device string            `json:"device"`
	Timing heuristics.Source `json:"timing"`
	*heuristics.Tuned
	export.Speed
	New    int          `json:"new_trials"`
	Stored int          `json:"stored_trials"`
	Failed int          `json:"failed_trials"`
	Range  *rangeResult `json:"range,omitzero"`
	Error  string       `json:"error,omitzero"`
}

type rangeResult struct {
	*heuristics.Range
	Sizes [][]int64 `json:"sizes"`
	Loss  float64   `json:"loss"`
}

func resultOf(card scheduler.Device, o tuner.Outcome) tuneResult {
	r := tuneResult{Label: o.Problem.Label, Device: card.Name, Timing: heuristics.Untimed, New: o.New, Stored: o.Stored, Failed: o.Failed}
	switch {
	case o.Err != nil:
		r.Error = o.Err.Error()
	case o.Entry == nil || o.Entry.Winner == nil:
		r.Error = "this run ended before it"
	default:
		r.Timing, r.Tuned = heuristics.SourceOf(card), &o.Entry.Winner.Tuned
		r.Speed = export.SpeedOf(o.Entry, card, r.Micros)
		if o.Range != nil {
			r.Range = &rangeResult{&o.Range.Range, o.Range.Sizes, o.Range.Loss}
		}
	}
	return r
}

func (a *app) printOutcomes(card scheduler.Device, outcomes []tuner.Outcome) error {
	rows := [][]string{slices.Concat([]string{"PROBLEM", "BEST PARAMETERS"}, speedHeader, []string{"TRIALS"})}
	for _, o := range outcomes {
		r := resultOf(card, o)
		trials := fmt.Sprintf("%d new, %d stored", r.New, r.Stored)
		if r.Failed > 0 {
			trials += fmt.Sprintf(", %d failed", r.Failed)
		}
		switch {
		case a.json:
			if err := printJSON(a.stdout, r); err != nil {
				return err
			}
		case r.Error != "":
			rows = append(rows, []string{o.Problem.Label.String(), "no result: " + r.Error})
		case r.Range != nil:
			rows = append(rows, rangeRows(o.Range, r.Label, trials)...)
		default:
			rows = append(rows, slices.Concat([]string{o.Problem.Label.String(), r.Config.String()}, speedCells(*r.Tuned, r.Timing, r.Speed), []string{trials}))
		}
	}
	if a.json {
		return nil
	}
	fmt.Fprintf(a.stdout, "Times %s on %s, whose peak is %.0f GB/s. GAIN is over the default rule.\n", heuristics.SourceOf(card), card.Name, card.BandwidthGBs)
	return a.printTable(rows)
}

// rangeRows has a row for the range, and one for each of its rules.
func rangeRows(r *db.Range, label script.Label, trials string) [][]string {
	blank := make([]string, len(speedHeader))
	summary := fmt.Sprintf("%s, within %s at %s", counted(len(r.Kernels), "kernel"), percent(r.Loss), counted(len(r.Sizes), "size"))
	rows := [][]string{slices.Concat([]string{label.String(), summary}, blank, []string{trials})}
	for _, rule := range r.Rules {
		when := "  up to " + rule.UpTo.String()
		if rule.Multiple > 1 {
			when += fmt.Sprintf(", multiples of %d", rule.Multiple)
		}
		rows = append(rows, slices.Concat([]string{when, r.Kernels[rule.Kernel].Config.String()}, blank, []string{""}))
	}
	return rows
}
