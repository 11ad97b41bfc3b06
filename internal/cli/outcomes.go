package cli

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
)

func (a *app) printResults(results *daemon.Results) error {
	card := results.Device
	rows := [][]string{slices.Concat([]string{"PROBLEM", "BEST PARAMETERS"}, speedHeader, []string{"TRIALS"})}
	for _, r := range results.Problems {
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
			rows = append(rows, []string{r.String(), "no result: " + r.Error})
		case r.Range != nil:
			rows = append(rows, rangeRows(r.Range, r.Label, trials)...)
		default:
			rows = append(rows, slices.Concat([]string{r.String(), r.Config.String()}, speedCells(*r.Tuned, r.Timing, r.Speed), []string{trials}))
		}
	}
	if a.json {
		return nil
	}
	fmt.Fprintf(a.stdout, "Times %s on %s, whose peak is %.0f GB/s. GAIN is over the default rule.\n", heuristics.SourceOf(card), card.Name, card.BandwidthGBs)
	return a.printTable(rows)
}

// rangeRows has a row for the range, and one for each of its rules.
func rangeRows(r *daemon.RangeResult, label script.Label, trials string) [][]string {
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
