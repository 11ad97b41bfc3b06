package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/workload"
)

// strategyFlags chooses a strategy.
type strategyFlags struct {
	name string
	seed uint64
}

func (s *strategyFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.name, "strategy", search.Model.String(), "model, exhaustive (most promising first) or random")
	cmd.Flags().Uint64Var(&s.seed, "seed", 0, "the seed of the strategy's random choices")
}

func (s *strategyFlags) kind() (search.Kind, error) {
	kind, err := search.ParseKind(s.name)
	if err != nil {
		return kind, badFlag("strategy", err)
	}
	return kind, nil
}

var errNotPositive = errors.New("it must be more than 0")

type tuneFlags struct {
	problemFlags
	daemon.Settings
	strategy     strategyFlags
	list, detach bool
}

func (a *app) tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune [WORKLOAD.csv | TRACE.json.gz]",
		Short: "Search for the fastest kernels, and store every trial",
		Long: "Search for the fastest kernel for each problem of a workload file or a PyTorch profiler trace,\n" +
			"or for the one that the flags give. An extent may be a range, as in 1..16384x4096 or 32xS=1..8192xS.\n" +
			"Stored trials are not repeated, so the same command carries on after an interruption.\n" +
			"If a daemon has the database, it takes the job, and this command follows it.",
		Example: "  autotune tune examples/quickstart.csv --budget 8h\n  autotune tune --op softmax --dtype bf16 --shape 1..4096x1024 --trials 50",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(cmd); err != nil {
				return err
			}
			problems, err := a.readWorkload(&f.problemFlags, args)
			if err == nil {
				problems, err = a.takeShard(cmd, problems)
			}
			if err != nil {
				return err
			}
			if f.list {
				return a.listProblems(problems)
			}
			return a.tune(cmd.Context(), &f, problems)
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar((*time.Duration)(&f.Budget), "budget", 0, "the `TIME` for the whole run, such as 8h, spent where it can save most")
	flags.IntVar(&f.Trials, "trials", 0, fmt.Sprintf("the most candidates for each problem, stored ones included "+
		"(default %d, or all with --budget or --strategy exhaustive)", daemon.DefaultTrials))
	f.strategy.register(cmd)
	registerShard(cmd)
	flags.Float64Var(&f.MinGain, "min-gain", daemon.Defaults.MinGain, "stop the model when more trials are unlikely to gain this `FRACTION`; 0 never stops it")
	flags.StringVar((*string)(&f.Cache), "cache", string(daemon.Defaults.Cache), "time with L2 cold or warm; warm times are stored under a device of their own")
	flags.DurationVar((*time.Duration)(&f.KernelTimeout), "kernel-timeout", time.Duration(daemon.Defaults.KernelTimeout), "the `TIME` after which a small kernel counts as hung")
	flags.BoolVar(&f.detach, "detach", false, "return as soon as the daemon has the job")
	flags.BoolVar(&f.list, "list", false, "print the problems as a workload file, and tune none")
	return cmd
}

func (f *tuneFlags) validate(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	switch f.Strategy, err = f.strategy.kind(); {
	case err != nil:
		return err
	case given("trials") && f.Trials == 0:
		return badFlag("trials", errNotPositive)
	case given("budget") && f.Budget == 0:
		return badFlag("budget", errNotPositive)
	}
	f.Seed = f.strategy.seed
	return f.Check()
}

var errInterrupted = errors.New("interrupted: the trials so far are stored, and the same command carries on")

func (a *app) tune(ctx context.Context, f *tuneFlags, problems []workload.Problem) error {
	if db.Shared(a.dbPath) {
		return a.handOver(ctx, f, problems)
	} else if f.detach {
		return badFlag("detach", fmt.Errorf("no daemon has %s: start `autotune serve`", a.dbPath))
	}
	return a.holdWithCards(ctx, f.Options(), func(d *daemon.Daemon, devices []measure.Device) error {
		bar := a.startProgress()
		results, err := d.Tune(ctx, devices, problems, f.Settings, bar.show)
		if bar.stop(); ctx.Err() != nil {
			err = errInterrupted
		}
		return errors.Join(cmp.Or(err, results.Err()), a.printResults(results))
	})
}

func (a *app) handOver(ctx context.Context, f *tuneFlags, problems []workload.Problem) (err error) {
	if len(problems) == 0 {
		return nil // a shard may have none
	}
	order := daemon.OrderOf(problems, f.Settings)
	if a.device != answer.Auto {
		if order.Device, err = a.canonicalDevice(); err != nil {
			return err
		}
	}
	client, err := a.client(ctx)
	if err != nil {
		return err
	}
	job, added, err := client.Submit(ctx, order)
	switch {
	case err != nil:
		return err
	case f.detach:
		return a.printJob(job)
	case added:
		a.log.Info().Msgf("the daemon has this as job %d, and Ctrl-C cancels it", job.ID)
	default:
		a.log.Info().Msgf("the daemon already has this as job %d", job.ID)
	}
	return a.follow(ctx, client, job.ID, added)
}
