package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/heuristics/holdout"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/tuner"
)

// validation is what `validate --json` prints.
type validation struct {
	Device string            `json:"device"`
	Timing heuristics.Source `json:"timing"`
	// Shapes were judged. Isolated and Untimed count those that could not be.
	Shapes   int               `json:"shapes"`
	Isolated int               `json:"isolated"`
	Untimed  int               `json:"untimed"`
	Methods  []holdout.Summary `json:"methods"`
}

func (a *app) validateCommand() *cobra.Command {
	var measure bool
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Report what prediction loses, by leaving each tuned shape out",
		Long: "Predict each tuned shape from the others, and report how much slower that is than its winner,\n" +
			"beside the nearest shape's winner and the default rule's choice.",
		Example: "  autotune validate\n  autotune validate --measure --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v, err := a.validate(cmd.Context(), measure)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, v)
			}
			return a.printValidation(v)
		},
	}
	cmd.Flags().BoolVar(&measure, "measure", false, "time the picks that have no trial on the device, and store them")
	return cmd
}

func (a *app) validate(ctx context.Context, measure bool) (v validation, err error) {
	card, err := a.describeDevice(ctx)
	if err != nil {
		return v, err
	}
	v.Device, v.Timing = card.Name, heuristics.SourceOf(card)
	var cases []holdout.Case
	if err := a.read(func(store *db.Store) (err error) { cases, v.Isolated, err = holdout.Cases(store, card); return err }); err != nil {
		return v, err
	}
	if cases == nil {
		return v, badFlag("db", fmt.Errorf("%s has no two shapes of one fusion near each other on %s: tune more", a.dbPath, card.Name))
	}
	untimed := func(c holdout.Case) bool { return c.Untimed() }
	if measure && slices.ContainsFunc(cases, untimed) {
		if err := a.timePicks(ctx, card, cases); err != nil {
			return v, err
		}
	}
	timed := slices.DeleteFunc(cases, untimed)
	v.Shapes, v.Untimed = len(timed), len(cases)-len(timed)
	if v.Shapes > 0 {
		for _, m := range holdout.Methods {
			v.Methods = append(v.Methods, holdout.Summarize(timed, m))
		}
	}
	return v, nil
}

func (a *app) timePicks(ctx context.Context, card scheduler.Device, cases []holdout.Case) error {
	if card.Simulated {
		a.device = card.Name
	} else if !a.namesCards() {
		a.device = "cuda"
	}
	options := gpu.Options{Patience: gpu.DefaultPatience, Warm: isWarm(card)}
	return a.holdWithCards(ctx, options, func(d *daemon.Daemon, devices []measure.Device) error {
		t := &tuner.Tuner{Store: d.Store, Devices: devices, Log: a.log}
		if here := t.Devices[0].Limits().Name; here != card.Name {
			return badFlag("measure", fmt.Errorf("the times are from %s, and the card here is %s", card.Name, here))
		}
		for i := range cases {
			if c := &cases[i]; c.Untimed() {
				if err := errors.Join(t.Time(ctx, &c.Entry, c.Picks[:]), c.Score(t.Store)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (a *app) printValidation(v validation) error {
	fmt.Fprintf(a.stdout, "Loss against the winner, leaving out each of %d shapes. Times %s on %s.\n", v.Shapes, v.Timing, v.Device)
	if v.Isolated > 0 {
		fmt.Fprintf(a.stdout, "%d more have no tuned shape near them.\n", v.Isolated)
	}
	if v.Untimed > 0 {
		fmt.Fprintf(a.stdout, "%d more have a pick with no trial, which biases the figures: --measure times those.\n", v.Untimed)
	}
	rows := [][]string{{"METHOD", "GEOMETRIC MEAN", "WORST", "FAILED", "WORST AT"}}
	for _, s := range v.Methods {
		rows = append(rows, []string{s.Method.String(), percent(s.Mean), percent(s.Worst), fmt.Sprint(s.Failed), s.WorstAt})
	}
	return a.printTable(rows)
}
