package answer

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// Basis is a tuned shape that a prediction rests on, as its user wrote it.
type Basis struct {
	heuristics.Basis
	Written string `json:"shape"`
}

// basesOf adds the written shapes of a prediction, if there is one.
func basesOf(p *heuristics.Prediction, v db.Vicinity) (bases []Basis) {
	if p == nil {
		return nil
	}
	for _, b := range p.BasedOn {
		written := b.Shape.String()
		if i := slices.IndexFunc(v.Near, func(e db.Entry) bool { return slices.Equal(e.Shape, b.Shape) }); i >= 0 {
			written = v.Near[i].Label.Shape
		}
		bases = append(bases, Basis{b, written})
	}
	return bases
}

// rangeOf is the stored range that a prediction came from, or nil.
func rangeOf(p *heuristics.Prediction, v db.Vicinity) *db.Range {
	for i, r := range v.Ranges {
		if p != nil && p.Range != nil && slices.Equal(r.Lo, p.Range.Lo) && slices.Equal(r.Hi, p.Range.Hi) {
			return &v.Ranges[i]
		}
	}
	return nil
}

// explain says, a sentence a line, why a query has its answer.
func explain(r Result, v db.Vicinity, device scheduler.Device) []string {
	times := fmt.Sprintf("%s on %s", heuristics.SourceOf(device), device.Name)
	switch {
	case r.Match == heuristics.Exact:
		return explainWinner(v.Own, times)
	case r.Match == heuristics.ByRule && v.Near != nil:
		return []string{"Tuned shapes are near, but none of their best configurations can be resized to a legal one, so the default rule chose."}
	case r.Match == heuristics.ByRule:
		return []string{
			fmt.Sprintf("No shape of this fusion and type has times %s within a distance of %g, so the default rule chose.", times, heuristics.Reach),
			"A reduced extent that doubles adds 1 to the distance, and a kept one 0.5. Other devices' times are never used.",
		}
	case r.Range != "":
		tuned := rangeOf(r.Prediction, v)
		return []string{
			fmt.Sprintf("It is inside the range %s, whose %d sizes have times %s.", r.Range, len(tuned.Sizes), times),
			fmt.Sprintf("The first of its rules that applies goes up to %s, and picks this kernel of its %d, as an export would.", r.BasedOn[0].Written, len(tuned.Kernels)),
			fmt.Sprintf("At the sizes tried, the rules' kernels are within %.1f%% of the best.", 100*tuned.Loss),
		}
	}
	lines := []string{"The best configurations of the nearest shapes, with times " + times + ", were resized to this one. The answer is the legal one that loses least over them."}
	for _, b := range r.BasedOn {
		verdict := "has nothing like it among its best"
		if b.Backs != (scheduler.Config{}) {
			verdict = fmt.Sprintf("has %s within %.1f%% of its best", b.Backs, 100*b.Loss)
		}
		lines = append(lines, fmt.Sprintf("%s, at a distance of %.2f and with %.0f%% of the say, %s.", b.Written, b.Distance, 100*b.Weight, verdict))
	}
	return lines
}

func explainWinner(e *db.Entry, times string) []string {
	lines := []string{fmt.Sprintf("It was tuned as %s, and this is the best of %d trials %s under %s.", e.Label, e.Trials, times, e.Winner.Toolchain)}
	if e.Dynamic != 0 {
		lines = append(lines, "It is a size of a range, so the time is of a kernel that takes the range's extents at run time.")
	}
	if e.Stopped != (db.Stop{}) {
		lines = append(lines, fmt.Sprintf("The search of %d configurations stopped when more trials were unlikely to gain %.1f%%.", e.Stopped.Space, 100*e.Stopped.MinGain))
	}
	return lines
}
