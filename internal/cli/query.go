package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

func (a *app) queryCommand() *cobra.Command {
	var problem problemFlags
	var detail answer.Detail
	cmd := &cobra.Command{
		Use:     "query",
		Short:   "Print the best parameters for a problem",
		Long:    "Print the best stored parameters for a problem. If it has not been tuned, they are predicted from\nthe tuned shapes near it, or are the default rule's if there are none.",
		Example: "  autotune query --op rms_norm --dtype bf16 --shape 8192x4096 --top 3",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Reset(os.Interrupt, syscall.SIGTERM) // it has nothing to tidy
			if detail.Top < 1 {
				return badFlag("top", errors.New("it must be 1 or more"))
			}
			program, s, err := a.resolve(cmd.Context(), &problem)
			if err != nil {
				return err
			}
			result, err := a.lookUp(program, s.Device, detail)
			if err != nil {
				return err
			}
			if result.Wanting() && db.Shared(a.dbPath) {
				a.want(cmd.Context(), program, s.Device)
			}
			if a.json {
				return printJSON(a.stdout, result)
			}
			return a.printAnswer(result)
		},
	}
	problem.register(cmd)
	cmd.Flags().IntVar(&detail.Top, "top", 1, "list the best `K` configurations")
	cmd.Flags().BoolVar(&detail.Explain, "explain", false, "say why that is the answer")
	return cmd
}

func (a *app) lookUp(program *script.Program, device scheduler.Device, detail answer.Detail) (r answer.Result, err error) {
	err = a.read(func(store *db.Store) (err error) { r, err = answer.Query(store, device, program, detail); return err })
	return r, err
}

// want has the daemon count a problem that is not tuned.
func (a *app) want(ctx context.Context, program *script.Program, device scheduler.Device) {
	q := daemon.Query{Device: device.Name, Sources: script.Sources{}}
	if q.Spec = program.Portable(q.Sources); a.device == answer.Auto {
		q.Device = answer.Auto
	}
	if _, err := daemon.NewClient(a.dbPath).Query(ctx, q); err != nil {
		a.log.Debug().Err(err).Msg("the query was not counted")
	}
}

func (a *app) printAnswer(r answer.Result) error {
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
			r.Top = []answer.Ranked{{Tuned: r.Tuned, Speed: r.Speed}}
		}
		rows := [][]string{slices.Concat([]string{"PARAMETERS"}, speedHeader)}
		for _, t := range r.Top {
			rows = append(rows, slices.Concat([]string{t.Config.String()}, speedCells(t.Tuned, r.Timing, t.Speed)))
		}
		if err := a.printTable(rows); err != nil {
			return err
		}
	}
	if r.Stale != "" {
		fmt.Fprintf(a.stdout, "Stale: %s. `autotune tune` times it again.\n", r.Stale)
	}
	for _, line := range r.Explanation {
		fmt.Fprintln(a.stdout, line)
	}
	return printJSON(a.stdout, r.Config)
}
