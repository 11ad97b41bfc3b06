package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// queryResult is what `query --json` prints.
type queryResult struct {
	script.Label
	Device string `json:"device"`
	heuristics.Answer
	export.Speed
	Top []ranked `json:"top,omitzero"`
	// BasedOn and Range are what a prediction rests on.
	BasedOn     []basis  `json:"based_on,omitzero"`
	Range       string   `json:"range,omitzero"`
	Explanation []string `json:"explanation,omitzero"`
}

type ranked struct {
	heuristics.Tuned
	export.Speed
}

func (a *app) queryCommand() *cobra.Command {
	var problem problemFlags
	var top int
	var explained bool
	cmd := &cobra.Command{
		Use:     "query",
		Short:   "Print the best parameters for a problem",
		Long:    "Print the best stored parameters for a problem. If it has not been tuned, they are predicted from\nthe tuned shapes near it, or are the default rule's if there are none.",
		Example: "  autotune query --op rms_norm --dtype bf16 --shape 8192x4096 --top 3",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if top < 1 {
				return badFlag("top", errors.New("it must be 1 or more"))
			}
			program, s, err := a.resolve(cmd.Context(), &problem)
			if err != nil {
				return err
			}
			result, err := a.lookUp(program, s.Device, top)
			if err != nil {
				return err
			}
			if !explained {
				result.Explanation = nil
			}
			if a.json {
				return printJSON(a.stdout, result)
			}
			return a.printAnswer(result)
		},
	}
	problem.register(cmd)
	cmd.Flags().IntVar(&top, "top", 1, "list the best `K` configurations")
	cmd.Flags().BoolVar(&explained, "explain", false, "say why that is the answer")
	return cmd
}

// lookUp reads only the entries near a problem, however large the database is.
func (a *app) lookUp(program *script.Program, device scheduler.Device, top int) (queryResult, error) {
	r := queryResult{Label: program.Label, Device: device.Name}
	s, err := scheduler.New(program.Problem, device)
	if err != nil {
		return r, err
	}
	err = a.read(func(store *db.Store) error {
		v, err := store.Vicinity(s)
		if err != nil {
			return err
		}
		if r.Answer, err = v.Table.Lookup(program.Problem); err != nil {
			return err
		}
		if r.Prediction != nil {
			r.BasedOn = basesOf(r.Prediction, v)
			if tuned := rangeOf(r.Prediction, v); tuned != nil {
				r.Range = tuned.Label.Shape
			}
		}
		if r.Explanation = explain(r, v, device); v.Own == nil {
			return nil
		}
		if r.Speed = export.SpeedOf(v.Own, device, r.Micros); top == 1 {
			return nil
		}
		best, err := store.Top(v.Own, top)
		for _, t := range best {
			r.Top = append(r.Top, ranked{t, export.SpeedOf(v.Own, device, t.Micros)})
		}
		return err
	})
	return r, err
}

func (a *app) printAnswer(r queryResult) error {
	fmt.Fprintf(a.stdout, "%s on %s: ", r.Label, r.Device)
	switch r.Match {
	case heuristics.ByRule:
		fmt.Fprintf(a.stdout, "default, since it is not tuned in %s\n%s\n", a.dbPath, r.Config)
	case heuristics.Predicted:
		var shapes []string
		for _, b := range r.BasedOn {
			shapes = append(shapes, b.Written)
		}
		fmt.Fprintf(a.stdout, "predicted from %s\n%s\n", cmp.Or(r.Range, strings.Join(shapes, ", ")), r.Config)
	case heuristics.Exact:
		fmt.Fprintln(a.stdout, "exact match")
		if r.Top == nil {
			r.Top = []ranked{{r.Tuned, r.Speed}}
		}
		rows := [][]string{slices.Concat([]string{"PARAMETERS"}, speedHeader)}
		for _, t := range r.Top {
			rows = append(rows, slices.Concat([]string{t.Config.String()}, speedCells(t.Tuned, r.Timing, t.Speed)))
		}
		if err := a.printTable(rows); err != nil {
			return err
		}
	}
	for _, line := range r.Explanation {
		fmt.Fprintln(a.stdout, line)
	}
	return printJSON(a.stdout, r.Config)
}
