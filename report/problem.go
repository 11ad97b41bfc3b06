package report

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
)

// problem is what is kept of an entry once its trials have been read.
type problem struct {
	*db.Entry
	Speed, Default export.Speed
	history        history
	failed         []db.Trial
	// shared is its part of the calls of the ranges that it lies in.
	shared float64

	// The rest is only for a problem that is Listed.
	Listed      bool
	Convergence *chart
	// Reached is the first trial within 1% of the best, of the Passed that are charted.
	Reached, Passed int
	Effects         []effect
	Source          string
	// Caveat is why Source is missing, or is not what was timed.
	Caveat string
}

// weight is how often the problem runs.
func (p *problem) weight() float64 { return cmp.Or(p.Calls+p.shared, 1) }

func sizesOf(r *db.Range, tuned []*problem) (sizes []*problem) {
	for _, p := range tuned {
		if p.Fusion != r.Fusion {
			continue
		}
		if _, inside := r.Pick(p.Shape); inside {
			sizes = append(sizes, p)
		}
	}
	return sizes
}

// shareCalls divides each range's calls evenly among its sizes.
func shareCalls(ranges []db.Range, tuned []*problem) {
	for i := range ranges {
		sizes := sizesOf(&ranges[i], tuned)
		for _, p := range sizes {
			p.shared += ranges[i].Calls / float64(len(sizes))
		}
	}
}

// cost is the time that the workload spends on the problem.
func (p *problem) cost() float64 { return p.weight() * p.Winner.Micros }

// Saved is the time that tuning took off the workload, in microseconds.
func (p *problem) Saved() float64 { return p.weight()*p.Winner.DefaultMicros - p.cost() }

// Title is the problem without its op.
func (p *problem) Title() string { return strings.TrimPrefix(p.Label.String(), p.Label.Op+" ") }

func (p *problem) study(s *export.Selection) error {
	trials, err := s.Store.Trials(p.Entry)
	if err != nil {
		return err
	}
	p.history = historyOf(trials)
	for _, t := range trials {
		if t.Status != measure.OK {
			p.failed = append(p.failed, t)
		}
	}
	if p.Winner == nil {
		return nil
	}
	p.Speed, p.Default = export.SpeedOf(p.Entry, s.Device, p.Winner.Micros), export.SpeedOf(p.Entry, s.Device, p.Winner.DefaultMicros)
	if !p.Listed {
		return nil
	}
	// Times under another toolchain are not comparable with the winner's.
	passed := slices.DeleteFunc(trials, func(t db.Trial) bool { return t.Status != measure.OK || t.Toolchain != p.Winner.Toolchain })
	p.Passed, p.Effects = len(passed), effectsOf(passed, p.Winner)
	p.Convergence, p.Reached = convergenceChart(passed, p.Winner)
	return p.print(s)
}

func (p *problem) print(s *export.Selection) error {
	winner, err := s.Winner(p.Entry)
	if refusal, ok := errors.AsType[*export.Refusal](err); ok {
		p.Caveat = refusal.Reason
		return nil
	} else if err != nil {
		return err
	}
	p.Source = "// " + strings.Join(cuda.LaunchRule(winner.Kernel), "\n// ") + "\n\n" + cuda.Program(winner.Source)
	if winner.Stale {
		p.Caveat = "autotune's compiler has changed since this was timed, so the source differs: tune it again"
	}
	return nil
}
