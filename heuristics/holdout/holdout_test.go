package holdout_test

import (
	"math"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics/holdout"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestAShapeIsJudgedWithoutItsOwnTrials(t *testing.T) {
	d := tuned.New(t, scheduler.H100)
	a := testkit.Config(t, `{"vector_width":2,"threads_reduction":64}`)
	b := testkit.Config(t, `{"vector_width":2,"threads_reduction":32,"threads_iter_dom":2}`)
	const first, second = "sum f32 4096x1024", "sum f32 8192x1024"
	d.Add(first, "", tuned.Timed(a, 100), tuned.Timed(b, 121), tuned.Timed(d.Ranked(first)[0], 150))
	d.Add(second, "", tuned.Timed(b, 100), tuned.Timed(a, 144))
	d.Add("sum f32 8x8", "", tuned.Timed(a, 1))

	cases, isolated, err := holdout.Cases(d.Store, d.Device)
	if err != nil || len(cases) != 2 || isolated != 1 || cases[0].Untimed() || !cases[1].Untimed() {
		t.Fatalf("got %+v, and %d isolated (%v)", cases, isolated, err)
	}
	cases[1].Entry = *d.Add(second, "", db.Trial{Config: d.Ranked(second)[0], Status: measure.Wrong})
	testkit.Must(t, cases[1].Score(d.Store))
	for _, want := range []holdout.Summary{
		{Method: holdout.Predicted, Mean: 0.32, Worst: 0.44, WorstAt: second},
		{Method: holdout.Nearest, Mean: 0.32, Worst: 0.44, WorstAt: second},
		{Method: holdout.ByRule, Mean: 0.5, Worst: 0.5, WorstAt: first, Failed: 1},
	} {
		got := holdout.Summarize(cases, want.Method)
		if math.Abs(got.Mean-want.Mean)+math.Abs(got.Worst-want.Worst) > 1e-9 || got.WorstAt != want.WorstAt || got.Failed != want.Failed {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
