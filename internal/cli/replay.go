package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/search/replay"
)

const maxSeeds = 100_000

type replayFlags struct {
	replay.Settings
	strategy strategyFlags
	seeds    int
	priors   []string
}

func (a *app) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay SPACE.csv.gz",
		Short: "Run the search on recorded timings",
		Long: "Run the search on recorded timings, and count the rows that it evaluates until one is within 5% of the best.\n" +
			"The file has a column for each parameter, and then time_ms, which is empty for a failure.",
		Example: "  autotune replay convolution-a100.csv.gz --seeds 15\n  autotune replay convolution-a100.csv.gz --prior convolution-a6000.csv.gz --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(); err != nil {
				return err
			}
			recording, space, err := f.read(args[0])
			if err != nil {
				return err
			}
			return a.replay(cmd.Context(), &f, recording, space)
		},
	}
	f.strategy.register(cmd)
	flags := cmd.Flags()
	flags.IntVar(&f.seeds, "seeds", 15, "the number of searches, with seeds from --seed up")
	flags.IntVar(&f.Trials, "trials", 1000, "the most rows for each search")
	flags.StringArrayVar(&f.priors, "prior", nil, "a `FILE` of the same kernel's timings elsewhere (repeatable)")
	flags.IntVar(&f.Ahead, "ahead", 0, "choose `N` rows before the last one's time is known, as when compiling runs ahead")
	flags.Float64Var(&f.Noise, "noise", 0, "add this `FRACTION` of noise to the times that the search sees")
	flags.Float64Var(&f.MinGain, "min-gain", 0, "go on until more trials are unlikely to gain this `FRACTION`, as tune does")
	return cmd
}

func (f *replayFlags) validate() (err error) {
	const maxAhead = 256
	switch f.Strategy, err = f.strategy.kind(); {
	case err != nil:
		return err
	case f.seeds < 1 || f.seeds > maxSeeds:
		return badFlag("seeds", fmt.Errorf("it must be from 1 to %d", maxSeeds))
	case f.Trials < 1:
		return badFlag("trials", errNotPositive)
	case f.Ahead < 0 || f.Ahead > maxAhead:
		return badFlag("ahead", fmt.Errorf("it must be from 0 to %d", maxAhead))
	}
	return cmp.Or(answer.CheckFraction("noise", f.Noise), answer.CheckFraction("min-gain", f.MinGain))
}

func (f *replayFlags) read(path string) (*replay.Recording, search.Space, error) {
	recording, err := replay.Read(path)
	if err != nil {
		return nil, search.Space{}, badInput{err}
	}
	space := recording.Space()
	for _, path := range f.priors {
		other, err := replay.Read(path)
		if err != nil {
			return nil, space, badFlag("prior", err)
		}
		prior, err := recording.Prior(other)
		if err != nil {
			return nil, space, badFlag("prior", fmt.Errorf("%s: %w", path, err))
		}
		space.Priors = append(space.Priors, prior)
	}
	return recording, space, nil
}

func (a *app) replay(ctx context.Context, f *replayFlags, recording *replay.Recording, space search.Space) error {
	var outcomes []replay.Outcome
	rows, reached := [][]string{{"SEED", "EVALUATED", "OVER THE BEST"}}, 0
	for i := range f.seeds {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		f.Seed = f.strategy.seed + uint64(i)
		o := recording.Run(space, f.Settings)
		if a.json {
			if err := printJSON(a.stdout, o); err != nil {
				return err
			}
			continue
		}
		over := "all failed"
		if o.Ratio > 0 {
			over = percent(o.Ratio - 1)
		}
		if o.Reached {
			reached++
		}
		outcomes, rows = append(outcomes, o), append(rows, []string{fmt.Sprint(o.Seed), fmt.Sprint(len(o.Rows)), over})
	}
	if a.json {
		return nil
	}
	fmt.Fprintf(a.stdout, "The %s search evaluated a median of %g of %d rows, and came within 5%% of the best with %d of %d seeds.\n",
		f.Strategy, replay.MedianRows(outcomes), space.Size, reached, f.seeds)
	return a.printTable(rows)
}
