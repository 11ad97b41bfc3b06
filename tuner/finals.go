package tuner

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// finalists is how many of the fastest trials are timed again.
const finalists = 5

// settle chooses the winner. The fastest of many noisy times is likely a lucky
// one, so the best few race again, with the incumbent and the default.
func (j *job) settle(ctx context.Context, session measure.Session) error {
	var field []db.Trial
	for _, t := range j.ranking() {
		if len(field) < finalists || t.Number == j.incumbent || t.Config == j.byRule {
			field = append(field, t)
		}
	}
	if j.entry.Settled = j.entry.Trials; field == nil {
		j.entry.Winner = nil
		return j.Store.Save(*j.entry)
	}
	configs := make([]scheduler.Config, len(field))
	for i, t := range field {
		configs[i] = t.Config
	}
	candidates, err := j.build(session, configs)
	if err != nil {
		return err
	}
	timings, err := session.Race(ctx, candidates)
	if err != nil {
		return j.disqualify(ctx, session, field, candidates, err)
	}
	for i, timing := range timings {
		if field[i].Timing = timing; field[i].Config == j.byRule {
			j.byRuleMicros = timing.Micros
		}
		j.replace(field[i])
	}
	winner := slices.MinFunc(field, faster)
	if i := slices.IndexFunc(field, func(t db.Trial) bool { return t.Number == j.incumbent }); i >= 0 && !winner.Beats(field[i].Timing) {
		winner = field[i]
	}
	j.crown(winner)
	return j.Store.Save(*j.entry, field...)
}

// disqualify follows a race that failed. It finds a finalist that fails alone,
// records that, and settles without it.
func (j *job) disqualify(ctx context.Context, session measure.Session, field []db.Trial, candidates []*measure.Candidate, cause error) error {
	for i, t := range field {
		if ctx.Err() != nil {
			break
		}
		result, err := session.Measure(ctx, candidates[i], math.Inf(1))
		if err != nil {
			return err
		}
		if t.Result = result; t.Status != measure.OK {
			j.replace(t)
			j.Failed++
			j.entry.Settled, j.entry.Winner = 0, nil
			if err := j.Store.Save(*j.entry, t); err != nil {
				return err
			}
			return j.settle(ctx, session)
		}
	}
	if ctx.Err() != nil {
		return cause
	}
	return &measure.Refusal{Reason: "the finalists could not be timed again: " + cause.Error()}
}

// replace puts a trial that was taken again in the place of its first take.
func (j *job) replace(t db.Trial) {
	j.current[slices.IndexFunc(j.current, func(old db.Trial) bool { return old.Number == t.Number })] = t
}

// faster orders trials by time, and equal times by something that does not
// depend on which finished first.
func faster(a, b db.Trial) int {
	return cmp.Or(cmp.Compare(a.Micros, b.Micros), slices.Compare(a.Kernel[:], b.Kernel[:]))
}

func (j *job) ranking() []db.Trial {
	passed := slices.DeleteFunc(slices.Clone(j.current), func(t db.Trial) bool { return t.Status != measure.OK })
	slices.SortFunc(passed, faster)
	return passed
}

func (j *job) crown(winner db.Trial) {
	j.entry.Winner = &db.Winner{Tuned: winner.Tuned(), Trial: winner.Number, Toolchain: winner.Toolchain, Build: db.Build(), DefaultMicros: j.byRuleMicros}
}
