package cli

import (
	"errors"
	"fmt"
	"slices"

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
}

type ranked struct {
	heuristics.Tuned
	export.Speed
}

func (a *app) queryCommand() *cobra.Command {
	var problem problemFlags
	var top int
	cmd := &cobra.Command{
		Use:     "query",
		Short:   "Print the best parameters for a problem",
		Long:    "Print the best stored parameters for a problem, or the default rule's if it has not been tuned.",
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
			if a.json {
				return printJSON(a.stdout, result)
			}
			return a.printAnswer(result)
		},
	}
	problem.register(cmd)
	cmd.Flags().IntVar(&top, "top", 1, "list the best `K` configurations")
	return cmd
}

// lookUp reads one problem's entry, however large the database is.
func (a *app) lookUp(program *script.Program, device scheduler.Device, top int) (queryResult, error) {
	result := queryResult{Label: program.Label, Device: device.Name}
	err := a.read(func(store *db.Store) error {
		entry, err := store.Find(device.Name, program.Problem.Key())
		if err != nil {
			return err
		}
		if entry == nil {
			entry = new(db.Entry)
		}
		if result.Answer, err = db.TableOf(device, *entry).Lookup(program.Problem); err != nil {
			return err
		}
		if result.Speed = export.SpeedOf(entry, device, result.Micros); top == 1 {
			return nil
		}
		best, err := store.Top(entry, top)
		for _, t := range best {
			result.Top = append(result.Top, ranked{t, export.SpeedOf(entry, device, t.Micros)})
		}
		return err
	})
	return result, err
}

func (a *app) printAnswer(r queryResult) error {
	if r.Match == heuristics.ByRule {
		fmt.Fprintf(a.stdout, "%s on %s: default, since it is not tuned in %s\n%s\n", r.Label, r.Device, a.dbPath, r.Config)
	} else {
		fmt.Fprintf(a.stdout, "%s on %s: %s match\n", r.Label, r.Device, r.Match)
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
	return printJSON(a.stdout, r.Config)
}
