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

// client makes sure that the daemon answers, since some requests may then take long.
func (a *app) client(ctx context.Context) (*daemon.Client, error) {
	client := daemon.NewClient(a.dbPath)
	_, err := client.Status(ctx)
	return client, err
}

func (a *app) readJob(id daemon.ID) (job daemon.Job, results *daemon.Results, err error) {
	err = a.read(func(store *db.Store) (err error) { job, results, err = daemon.JobOf(store, id); return err })
	return job, results, err
}

func (a *app) cancel(ctx context.Context, id daemon.ID) (job daemon.Job, err error) {
	if db.Shared(a.dbPath) {
		client, err := a.client(ctx)
		if err != nil {
			return job, err
		}
		return client.Cancel(ctx, id)
	}
	if job, _, err = a.readJob(id); err != nil || !job.State.Open() {
		return job, err
	}
	store, err := db.Open(a.dbPath)
	if err != nil {
		return job, err
	}
	job, err = daemon.CancelIn(store, id)
	return job, errors.Join(err, store.Close())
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
			job, err := a.cancel(cmd.Context(), id)
			if err != nil {
				return err
			}
			return a.printJob(job)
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
	if id == 0 {
		return badInput{errors.New("job 0 is a `tune` that prints its own results: `autotune status` shows its progress")}
	}
	if db.Shared(a.dbPath) {
		client, err := a.client(ctx)
		if err != nil {
			return err
		}
		return a.follow(ctx, client, id, false)
	}
	job, results, err := a.readJob(id)
	if err != nil {
		return err
	} else if job.State.Open() {
		return fmt.Errorf("job %d waits for `autotune serve`", id)
	}
	return a.conclude(job, results)
}

// follow shows a job's progress, and then its results. An interruption cancels a job that is its own.
func (a *app) follow(ctx context.Context, client *daemon.Client, id daemon.ID, own bool) error {
	bar := a.startProgress()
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
	if err != nil {
		return err
	}
	if err = a.conclude(job, results); interrupted && job.State == daemon.Cancelled {
		return errInterrupted
	}
	return err
}

// conclude prints the results of a job that has ended, and fails unless it is done.
func (a *app) conclude(job daemon.Job, results *daemon.Results) (err error) {
	if results != nil {
		err = a.printResults(results)
	}
	switch {
	case err != nil || job.State == daemon.Done:
		return err
	case job.State == daemon.Cancelled:
		return fmt.Errorf("job %d was cancelled, and its trials are stored", job.ID)
	}
	return errors.New(job.Error)
}
