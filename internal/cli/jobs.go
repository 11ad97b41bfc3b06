package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
)

// status asks the process that has the database, or else the file.
func (a *app) status(ctx context.Context) (status daemon.Status, err error) {
	if db.Shared(a.dbPath) {
		if status, err = daemon.NewClient(a.dbPath).Status(ctx); err == nil || db.Shared(a.dbPath) {
			return status, err
		}
	}
	err = a.read(func(store *db.Store) (err error) { status, err = daemon.StatusOf(store); return err })
	return status, err
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status [JOB]",
		Short:   "Say what the daemon, or a running tune, is doing",
		Long:    "Say what the daemon, or a running tune, is doing. With a job's number, follow that job to its end\nand print its results; Ctrl-C leaves it running.",
		Example: "  autotune status\n  autotune status 3",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				id, err := a.jobID(args[0])
				if err != nil {
					return err
				}
				return a.showJob(cmd.Context(), id)
			}
			status, err := a.status(cmd.Context())
			if err != nil {
				return err
			} else if a.json {
				return printJSON(a.stdout, status)
			}
			return a.printStatus(status)
		},
	}
}

func (a *app) printStatus(s daemon.Status) error {
	if s.Process == daemon.NoProcess {
		fmt.Fprintf(a.stdout, "No process has %s open for writing.\n", a.dbPath)
	} else {
		fmt.Fprintf(a.stdout, "autotune %s (process %d) has had %s since %s, and tunes on %s.\n", s.Process, s.PID, a.dbPath, s.Since.Local().Format(time.DateTime), s.Device)
	}
	if s.Paused != "" {
		fmt.Fprintf(a.stdout, "It is paused: %s.\n", s.Paused)
	} else if s.Window != "" {
		fmt.Fprintf(a.stdout, "It works in the window %s.\n", s.Window)
	}
	if s.Wanted > 0 {
		fmt.Fprintf(a.stdout, "Asked for but not tuned: %s.\n", counted(s.Wanted, "shape"))
	}
	if len(s.Jobs) == 0 {
		return nil
	}
	return a.printJobs(s.Jobs...)
}

func (a *app) printJobs(jobs ...daemon.Job) error {
	rows := [][]string{{"JOB", "STATE", "DONE", "PROBLEMS", "TRIALS", "SPENT", "LATEST"}}
	for _, job := range jobs {
		state := string(job.State)
		if job.Idle {
			state += " (idle)"
		}
		rows = append(rows, []string{
			fmt.Sprint(job.ID), state, fmt.Sprintf("%.0f%%", 100*job.Progress), fmt.Sprintf("%d/%d", job.Finished, job.Problems),
			fmt.Sprint(job.Trials), time.Duration(job.Spent).Round(time.Second).String(), cmp.Or(oneLine(job.Error), job.Problem),
		})
	}
	return a.printTable(rows)
}

func (a *app) jobID(text string) (daemon.ID, error) {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, badInput{fmt.Errorf("%q is not a job's number: `autotune status` lists the jobs", text)}
	}
	if _, err := os.Stat(a.dbPath); err != nil {
		return 0, badFlag("db", err)
	}
	return daemon.ID(id), nil
}

// withDaemon stands in for a daemon if none is running, but does no work.
func (a *app) withDaemon(f func() error) error {
	if db.Shared(a.dbPath) {
		return f()
	}
	return a.hold(daemon.Config{}, nil, func(*daemon.Daemon) error { return f() })
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel JOB",
		Short:   "End one of the daemon's jobs, and keep its trials",
		Example: "  autotune cancel 3",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := a.jobID(args[0])
			if err != nil {
				return err
			}
			return a.withDaemon(func() error {
				job, err := daemon.NewClient(a.dbPath).Cancel(cmd.Context(), id)
				if err != nil {
					return err
				}
				return a.printJob(job)
			})
		},
	}
}

func (a *app) printJob(job daemon.Job) error {
	if a.json {
		return printJSON(a.stdout, job)
	}
	return a.printJobs(job)
}

func (a *app) showJob(ctx context.Context, id daemon.ID) error {
	served := db.Shared(a.dbPath)
	return a.withDaemon(func() error {
		if job, err := daemon.NewClient(a.dbPath).Job(ctx, id, 0); err == nil && job.State.Open() && !served {
			return fmt.Errorf("job %d waits for `autotune serve`", id)
		}
		return a.follow(ctx, id, false)
	})
}

// follow shows a job's progress, and then its results. An interruption cancels a job that is its own.
func (a *app) follow(ctx context.Context, id daemon.ID, own bool) error {
	client, bar := daemon.NewClient(a.dbPath), a.startProgress()
	job, err := client.Follow(ctx, id, bar.show)
	bar.stop()
	interrupted, ctx := ctx.Err() != nil, context.WithoutCancel(ctx)
	if interrupted && !own {
		return fmt.Errorf("interrupted: job %d goes on, and `autotune cancel %[1]d` ends it", id)
	} else if interrupted {
		job, err = client.Cancel(ctx, id)
	}
	if errors.Is(err, daemon.ErrGone) {
		return fmt.Errorf("job %d is left to the next `autotune serve`, since %w", id, err)
	} else if err != nil {
		return err
	}
	results, err := client.Results(ctx, id)
	if results != nil {
		err = a.printResults(results)
	}
	switch {
	case err != nil || job.State == daemon.Done:
		return err
	case interrupted:
		return errInterrupted
	case job.State == daemon.Cancelled:
		return fmt.Errorf("job %d was cancelled, and its trials are stored", id)
	}
	return errors.New(job.Error)
}
