package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/tuner"
	"github.com/autotune-dev/autotune/workload"
)

const (
	// defaultTrials applies when nothing else says how long to search.
	defaultTrials  = 200
	defaultMinGain = 0.01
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
	tuner    tuner.Tuner
	gpu      gpu.Options
	strategy strategyFlags
	cache    string
	list     bool
}

func (a *app) tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune [WORKLOAD.csv | TRACE.json.gz]",
		Short: "Search for the fastest kernels, and store every trial",
		Long: "Search for the fastest kernel for each problem of a workload file or a PyTorch profiler trace,\n" +
			"or for the one that the flags give. An extent may be a range, as in 1..16384x4096 or 32xS=1..8192xS.\n" +
			"Stored trials are not repeated, so the same command carries on after an interruption.",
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
			return a.withTuner(cmd.Context(), &f.tuner, f.gpu, func() error { return a.tune(cmd.Context(), &f.tuner, problems) })
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.tuner.Budget, "budget", 0, "the `TIME` for the whole run, such as 8h, spent where it can save most")
	flags.IntVar(&f.tuner.Trials, "trials", 0, fmt.Sprintf("the most candidates for each problem, stored ones included "+
		"(default %d, or all with --budget or --strategy exhaustive)", defaultTrials))
	f.strategy.register(cmd)
	registerShard(cmd)
	flags.Float64Var(&f.tuner.MinGain, "min-gain", defaultMinGain, "stop the model when more trials are unlikely to gain this `FRACTION`; 0 never stops it")
	flags.StringVar(&f.cache, "cache", "cold", "time with L2 cold or warm; warm times are stored under a device of their own")
	flags.DurationVar(&f.gpu.Patience, "kernel-timeout", gpu.DefaultPatience, "the `TIME` after which a small kernel counts as hung")
	flags.BoolVar(&f.list, "list", false, "print the problems as a workload file, and tune none")
	return cmd
}

func (f *tuneFlags) validate(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	switch f.tuner.Strategy, err = f.strategy.kind(); {
	case err != nil:
		return err
	case given("trials") && f.tuner.Trials <= 0:
		return badFlag("trials", errNotPositive)
	case given("budget") && f.tuner.Budget <= 0:
		return badFlag("budget", errNotPositive)
	case f.gpu.Patience <= 0:
		return badFlag("kernel-timeout", errNotPositive)
	case f.cache != "cold" && f.cache != "warm":
		return badFlag("cache", fmt.Errorf("%q is neither cold nor warm", f.cache))
	}
	f.gpu.Warm, f.tuner.Seed = f.cache == "warm", f.strategy.seed
	if f.tuner.Strategy != search.Exhaustive && !given("trials") && !given("budget") {
		f.tuner.Trials = defaultTrials
	}
	return checkFraction("min-gain", f.tuner.MinGain)
}

func isWarm(card scheduler.Device) bool { return strings.HasSuffix(card.Name, gpu.WarmSuffix) }

// withTuner gives a tuner its devices and its store, for as long as f runs.
func (a *app) withTuner(ctx context.Context, t *tuner.Tuner, options gpu.Options, f func() error) (err error) {
	if t.Devices, err = a.openDevices(ctx, options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeAll(t.Devices)) }()
	if options.Warm && !isWarm(t.Devices[0].Limits()) {
		return badFlag("cache", errors.New("the simulator models a cold L2 only"))
	}
	if t.Store, err = db.Open(a.dbPath); err != nil {
		if _, badPath := errors.AsType[*fs.PathError](err); badPath {
			return badFlag("db", err)
		}
		return fmt.Errorf("--db: %w", err)
	}
	defer func() { err = errors.Join(err, t.Store.Close()) }()
	debug.SetGCPercent(tuner.GCPercent)
	a.announce(t.Devices[0])
	return f()
}

func (a *app) tune(ctx context.Context, t *tuner.Tuner, problems []workload.Problem) error {
	bar := a.startProgress(len(problems))
	t.Log, t.Progress = a.log, bar.set
	outcomes, err := t.Tune(ctx, problems)
	bar.stop()
	if ctx.Err() != nil {
		err = errors.New("interrupted: the trials so far are stored, and the same command carries on")
	}
	if printErr := a.printOutcomes(t.Devices[0].Limits(), outcomes); err != nil || printErr != nil {
		return errors.Join(err, printErr)
	}
	outcomes = slices.DeleteFunc(outcomes, func(o tuner.Outcome) bool { return o.Err == nil })
	if len(outcomes) > 0 {
		return fmt.Errorf("%d of %d problems were not tuned; %s: %w", len(outcomes), len(problems), outcomes[0].Problem.Label, outcomes[0].Err)
	}
	return nil
}
