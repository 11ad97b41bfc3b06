package answer_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload"
)

func TestAnAnswerIsStaleOnlyIfItsKernelHasChanged(t *testing.T) {
	problems, err := workload.Read(testkit.Root("examples/workloads/awkward.csv"))
	testkit.Must(t, err)
	for _, line := range []string{"rms_norm bf16 1..64x768", "softmax f16 4x16..64x16..64", "sum f32 65536x65536", "layer_norm_bwd bf16 1x768"} {
		p, err := workload.NewProblem(testkit.Spec(line))
		testkit.Must(t, err)
		problems = append(problems, p)
	}
	sliced := testkit.Spec("rms_norm bf16 64x8x128")
	sliced.Strides, sliced.Args, sliced.BatchInvariant = []string{"x=3072,128,1"}, []string{"eps=0.5"}, true
	p, err := workload.NewProblem(sliced)
	testkit.Must(t, err)
	store, err := db.Open(filepath.Join(t.TempDir(), "test.db"))
	testkit.Must(t, err)
	defer store.Close()
	for _, p := range append(problems, p) {
		s, err := scheduler.New(p.Problem, scheduler.H100)
		testkit.Must(t, err)
		config, err := heuristics.Default(s)
		testkit.Must(t, err)
		c, err := measure.NewCandidate(s, config)
		testkit.Must(t, err)
		e, err := store.Enter(scheduler.H100, p.Program, "")
		testkit.Must(t, err)
		ask := func(trial db.Trial) answer.Result {
			trial.Toolchain, trial.Micros = "any", 1
			e.Add(&trial)
			e.Winner = &db.Winner{Tuned: trial.Tuned(), Trial: trial.Number, Toolchain: trial.Toolchain}
			testkit.Must(t, store.Save(*e, trial))
			r, err := answer.Query(store, scheduler.H100, p.Program, answer.Detail{})
			testkit.Must(t, err)
			return r
		}
		if r := ask(db.Trial{Config: config}); r.Match != heuristics.Exact || !strings.Contains(r.Stale, "an earlier autotune") {
			t.Errorf("%s, with another kernel: %s, %q", p.Label, r.Match, r.Stale)
		}
		illegal := config
		illegal.ReduceThreads = 4096
		if r := ask(db.Trial{Config: illegal}); r.Match != heuristics.ByRule || r.Config != config || r.Stale == "" {
			t.Errorf("%s, with an illegal winner: %+v", p.Label, r)
		}
		if r := ask(db.Trial{Config: config, Kernel: db.KernelHash(c.Source.Hash[:])}); r.Match != heuristics.Exact || r.Stale != "" {
			t.Errorf("%s, as compiled today: %s, %q", p.Label, r.Match, r.Stale)
		}
	}
	s, err := answer.Select(store, scheduler.H100, export.Filter{}, "test")
	if err != nil || s.Stale != "" {
		t.Errorf("the selection is stale: %q (%v)", s.Stale, err)
	}
}
