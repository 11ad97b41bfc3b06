package tuner

import (
	"cmp"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// resume takes up this run's trials, and the older ones whose kernels are still
// what the compiler makes, unless they were disturbed.
func (j *job) resume() error {
	stored, err := j.Store.Trials(j.entry)
	if err != nil {
		return err
	}
	holds := make([]bool, len(stored))
	var lowering errgroup.Group
	lowering.SetLimit(j.builders())
	for i, t := range stored {
		if holds[i] = t.Number > j.before; !holds[i] && t.Toolchain == j.device.Toolchain() && !t.Disturbed {
			lowering.Go(func() error {
				holds[i] = t.Holds(j.scheduler)
				return nil
			})
		}
	}
	if err := lowering.Wait(); err != nil {
		return err
	}
	for i, t := range stored {
		if !holds[i] {
			continue
		}
		if j.note(t); j.entry.Winner != nil && j.entry.Winner.Trial == t.Number {
			j.incumbent, j.entry.Winner.Build = t.Number, db.Build()
		}
	}
	if j.incumbent == 0 { // the stored winner no longer holds
		if j.entry.Stopped = (db.Stop{}); j.current != nil {
			j.entry.Settled = 0
		}
	}
	j.keepFormer(stored, holds)
	return nil
}

// keepFormer keeps the last trial of each configuration that has none that holds, as
// long as it is of the same toolchain as the last such trial.
func (j *job) keepFormer(stored []db.Trial, holds []bool) {
	seen := maps.Clone(j.tried)
	for i := range slices.Backward(stored) {
		if t := &stored[i]; !holds[i] && !seen[t.Config] && (j.former == nil || t.Toolchain == j.former[0].Toolchain) {
			seen[t.Config], j.former = true, append(j.former, t)
		}
	}
	slices.SortStableFunc(j.former, func(a, b *db.Trial) int { return cmp.Compare(a.Cost(), b.Cost()) })
	if w := j.entry.Winner; w != nil && j.incumbent == 0 {
		j.deposed = w.Config
	}
}

// toRetime is the former winner, and then the next best of that time.
func (j *job) toRetime(most int) []scheduler.Config {
	if j.deposed == (scheduler.Config{}) {
		return nil
	}
	configs := []scheduler.Config{j.deposed}
	for _, t := range j.former[:min(len(j.former), finalists)] {
		if t.Status == measure.OK {
			configs = append(configs, t.Config)
		}
	}
	configs = j.lacking(configs)
	return configs[:min(len(configs), most)]
}
