package measure

import (
	"slices"

	"golang.org/x/perf/benchmath"
)

// Timing is the time of one launch, in microseconds.
type Timing struct {
	// Micros is the median, and Lo to Hi its 95% confidence interval, or the
	// samples' range if they are too few for one.
	Micros, Lo, Hi float64
	// Samples is empty for a time that was not measured, or not kept.
	Samples []float64
	// Disturbed reports whether the card was throttled, or had another user.
	Disturbed bool
}

// Summarize makes a timing of one sample or more.
func Summarize(samples []float64, disturbed bool) Timing {
	summary := benchmath.AssumeNothing.Summary(newSample(samples), 0.95)
	return Timing{summary.Center, max(summary.Lo, slices.Min(samples)), min(summary.Hi, slices.Max(samples)), samples, disturbed}
}

func newSample(samples []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(samples), &benchmath.DefaultThresholds)
}

// Beats reports whether t is faster than the incumbent by more than noise. A
// change of winner changes the output's bits, so a near tie is a tie.
func (t Timing) Beats(incumbent Timing) bool {
	if len(t.Samples) == 0 || len(incumbent.Samples) == 0 {
		return t.Micros < incumbent.Micros
	}
	const margin = 0.995
	test := benchmath.AssumeNothing.Compare(newSample(t.Samples), newSample(incumbent.Samples))
	return t.Micros < margin*incumbent.Micros && test.P < test.Alpha
}
