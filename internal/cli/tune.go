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
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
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
}

func (a *app) tuneCommand() *cobra.Command {
	var f tuneFlags
	cmd := &cobra.Command{
		Use:   "tune [WORKLOAD.csv]",
		Short: "Search for the fastest kernels, and store every trial",
		Long: "Search for the fastest kernel for each problem of a workload file, or for the one that the flags give.\n" +
			"Stored trials are not repeated, so the same command carries on after an interruption.",
		Example: "  autotune tune examples/quickstart.csv --budget 8h\n  autotune tune --op softmax --dtype bf16 --shape 4096x1024 --trials 50",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(cmd); err != nil {
				return err
			}
			problems, err := f.problems(args)
			if err != nil {
				return err
			}
			return a.tune(cmd.Context(), &f, problems)
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.tuner.Budget, "budget", 0, "the `TIME` for the whole run, such as 8h, spent where it can save most")
	flags.IntVar(&f.tuner.Trials, "trials", 0, fmt.Sprintf("the most candidates for each problem, stored ones included "+
		"(default %d, or all with --budget or --strategy exhaustive)", defaultTrials))
	f.strategy.register(cmd)
	flags.Float64Var(&f.tuner.MinGain, "min-gain", defaultMinGain, "stop the model when more trials are unlikely to gain this `FRACTION`; 0 never stops it")
	flags.StringVar(&f.cache, "cache", "cold", "time with L2 cold or warm; warm times are stored under a device of their own")
	flags.DurationVar(&f.gpu.Patience, "kernel-timeout", gpu.DefaultPatience, "the `TIME` after which a small kernel counts as hung")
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

func (f *tuneFlags) problems(args []string) ([]workload.Problem, error) {
	switch {
	case len(args) == 0 && !f.given():
		return nil, badInput{errors.New("give a workload file, or --op, --dtype and --shape")}
	case len(args) == 0:
		program, err := f.load()
		return []workload.Problem{{Program: program, Calls: 1}}, err
	case f.given():
		return nil, badInput{fmt.Errorf("give either the workload file %s or a problem's flags such as --op, not both", args[0])}
	}
	problems, err := workload.Read(args[0])
	if err != nil {
		return nil, badInput{err}
	}
	return problems, nil
}

func (a *app) tune(ctx context.Context, f *tuneFlags, problems []workload.Problem) (err error) {
	t := &f.tuner
	if t.Devices, err = a.openDevices(ctx, f.gpu); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeAll(t.Devices)) }()
	card := t.Devices[0].Limits()
	if f.gpu.Warm && !strings.HasSuffix(card.Name, gpu.WarmSuffix) {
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
	bar := a.startProgress(len(problems))
	t.Log, t.Progress = a.log, bar.set
	outcomes, err := t.Tune(ctx, problems)
	bar.stop()
	if ctx.Err() != nil {
		err = errors.New("interrupted: the trials so far are stored, and the same command carries on")
	}
	if printErr := a.printOutcomes(card, outcomes); err != nil || printErr != nil {
		return errors.Join(err, printErr)
	}
	outcomes = slices.DeleteFunc(outcomes, func(o tuner.Outcome) bool { return o.Err == nil })
	if len(outcomes) > 0 {
		return fmt.Errorf("%d of %d problems were not tuned; %s: %w", len(outcomes), len(problems), outcomes[0].Problem.Label, outcomes[0].Err)
	}
	return nil
}

// tuneResult is a line of `tune --json`.
type tuneResult struct {
	script.Label
	Device string            `json:"device"`
	Timing heuristics.Source `json:"timing"`
	*heuristics.Tuned
	export.Speed
	New    int    `json:"new_trials"`
	Stored int    `json:"stored_trials"`
	Failed int    `json:"failed_trials"`
	Error  string `json:"error,omitzero"`
}

func (a *app) printOutcomes(card scheduler.Device, outcomes []tuner.Outcome) error {
	rows := [][]string{slices.Concat([]string{"PROBLEM", "BEST PARAMETERS"}, speedHeader, []string{"TRIALS"})}
	for _, o := range outcomes {
		r := tuneResult{Label: o.Problem.Label, Device: card.Name, Timing: heuristics.Untimed, New: o.New, Stored: o.Stored, Failed: o.Failed}
		switch {
		case o.Err != nil:
			r.Error = o.Err.Error()
		case o.Entry == nil || o.Entry.Winner == nil:
			r.Error = "this run ended before it"
		default:
			r.Timing, r.Tuned = heuristics.SourceOf(card), &o.Entry.Winner.Tuned
			r.Speed = export.SpeedOf(o.Entry, card, r.Micros)
		}
		switch {
		case a.json:
			if err := printJSON(a.stdout, r); err != nil {
				return err
			}
		case r.Error != "":
			rows = append(rows, []string{o.Problem.Label.String(), "no result: " + r.Error})
		default:
			trials := fmt.Sprintf("%d new, %d stored", r.New, r.Stored)
			if r.Failed > 0 {
				trials += fmt.Sprintf(", %d failed", r.Failed)
			}
			rows = append(rows, slices.Concat([]string{o.Problem.Label.String(), r.Config.String()}, speedCells(*r.Tuned, r.Timing, r.Speed), []string{trials}))
		}
	}
	if a.json {
		return nil
	}
	fmt.Fprintf(a.stdout, "Times %s on %s, whose peak is %.0f GB/s. GAIN is over the default rule.\n", heuristics.SourceOf(card), card.Name, card.BandwidthGBs)
	return a.printTable(rows)
}
