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
	"github.com/autotune-dev/autotune/workload"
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
			result, err := a.query(cmd.Context(), &problem, detail)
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
	cmd.Flags().IntVar(&detail.Top, "top", 1, "list the best `K` configurations")
	cmd.Flags().BoolVar(&detail.Explain, "explain", false, "say why that is the answer")
	return cmd
}

func (a *app) lookUp(program *script.Program, device scheduler.Device, detail answer.Detail) (r answer.Result, err error) {
	err = a.read(func(store *db.Store) (err error) { r, err = answer.Query(store, device, program, detail); return err })
	return r, err
}

// query asks the process that has the database, if one does: that is quicker than
// fetching its records, and a problem that is not tuned gets counted.
func (a *app) query(ctx context.Context, p *problemFlags, detail answer.Detail) (r answer.Result, err error) {
	program, err := workload.Load(p.Spec)
	if err != nil {
		return r, err
	}
	q := daemon.Query{Detail: detail, Device: a.device, Sources: script.Sources{}}
	q.Spec = program.Portable(q.Sources)
	var device scheduler.Device
	shared := db.Shared(a.dbPath)
	if a.namesCards() || !shared {
		if device, err = a.describeDevice(ctx); err != nil {
			return r, err
		}
		q.Device = device.Name
	}
	if shared {
		if r, err = daemon.NewClient(a.dbPath).Query(ctx, q); err == nil || errors.Is(err, daemon.ErrGone) && db.Shared(a.dbPath) {
			return r, err
		}
		// It has just ended, or has refused in the API's terms.
		if device, err = a.describeDevice(ctx); err != nil {
			return r, err
		}
	}
	return a.lookUp(program, device, detail)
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
