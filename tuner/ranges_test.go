package tuner_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/tuner"
	"github.com/autotune-dev/autotune/workload"
)

func tuneRange(t *testing.T, tu *tuner.Tuner, line string) tuner.Outcome {
	t.Helper()
	problem, err := workload.NewProblem(testkit.Spec(line))
	testkit.Must(t, err)
	outcomes, err := tu.Tune(t.Context(), []workload.Problem{problem})
	testkit.Must(t, err)
	testkit.Must(t, outcomes[0].Err)
	return outcomes[0]
}

// dispatched is the kernel that an export would launch.
func dispatched(t *testing.T, r *db.Range, s *scheduler.Scheduler) (scheduler.Config, bool) {
	t.Helper()
	for rule := range r.Applying(s.Problem.Shape) {
		k := r.Kernels[rule.Kernel]
		plan, err := s.WithShape(k.Shape).Schedule(k.Config, nil)
		if testkit.Must(t, err); plan.Guard.Admits(s.Problem.Shape) {
			return k.Config, true
		}
	}
	return scheduler.Config{}, false
}

func schedulerAt(t *testing.T, r *workload.Range, size ...int64) *scheduler.Scheduler {
	t.Helper()
	program, err := r.At(size)
	testkit.Must(t, err)
	s, err := scheduler.New(program.Problem, scheduler.H100)
	testkit.Must(t, err)
	return s
}

func TestARangeIsTunedDenselyWhereItsWinnerChanges(t *testing.T) {
	const crossing = 700
	d := newFormula(func(s *scheduler.Scheduler, c scheduler.Config) float64 {
		if s.Rows() < crossing {
			return 100 + 10*off(c.ReduceThreads, 256)
		}
		return 100 + 10*off(c.ReduceThreads, 64)
	})
	tu := newModelTuner(t, d)
	tu.Trials = 24
	const line = "rms_norm bf16 1..16384x2048"
	o := tuneRange(t, tu, line)
	r := o.Range
	if len(r.Kernels) != 2 || len(r.Rules) != 2 || r.Loss != 0 {
		t.Fatalf("got %+v", r)
	}
	var added []int64
	for _, size := range r.Sizes {
		if n := size[0]; n&(n-1) != 0 || n == 512 {
			added = append(added, n)
		}
	}
	if edge := r.Rules[0].UpTo[0]; edge >= crossing || edge < crossing/1.25 || len(r.Sizes) != 8+len(added) || slices.Min(added) < 512 || slices.Max(added) > 1024 {
		t.Errorf("the first rule ends at %d, with the sizes %v", edge, r.Sizes)
	}
	if again := tuneRange(t, tu, line); again.New != 0 || again.Stored != o.New || len(again.Range.Sizes) != len(r.Sizes) {
		t.Errorf("a second run has %+v, after %+v", again.Tally, o.Tally)
	}

	table, err := tu.Store.Table(scheduler.H100)
	testkit.Must(t, err)
	for shape, want := range map[string]struct {
		match   heuristics.Match
		threads int
	}{"1x2048": {heuristics.Exact, 256}, "4x64x2048": {heuristics.Exact, 256}, "333x2048": {heuristics.Predicted, 256}, "9001x2048": {heuristics.Predicted, 64}} {
		answer, err := table.Lookup(testkit.Program(t, "rms_norm bf16 "+shape).Problem)
		if err != nil || answer.Match != want.match || answer.Config.ReduceThreads != want.threads {
			t.Errorf("%s: %+v (%v)", shape, answer, err)
		}
	}
}

func TestEverySizeOfARangeHasAKernelThatAdmitsIt(t *testing.T) {
	// It favours the kernels that ask most of a shape.
	picky := func(s *scheduler.Scheduler, c scheduler.Config) float64 {
		micros := 100 + 5*off(c.Vector, 16) + 3*off(int(s.Blocks(c)), 500)
		if c.Flat {
			return micros / 2
		}
		return micros
	}
	for _, line := range []string{
		"softmax f32 2xS=3..300xS", "sum bf16 1..100000x3", "sum f32 1..4096x1027 0", "sum f32 1..40x5..1004", "max f16 64x9..1000 0", "sum f32 1..9x1..30x512",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			tu := newModelTuner(t, newFormula(picky))
			tu.Trials = 6
			o := tuneRange(t, tu, line)
			for _, size := range o.Range.Sizes {
				s := schedulerAt(t, o.Problem.Range, size...)
				v, err := tu.Store.Vicinity(s)
				testkit.Must(t, err)
				if c, ok := dispatched(t, o.Range, s); !ok || picky(s, c) > (1+tuner.Tolerance)*v.Own.Winner.Micros {
					t.Errorf("%v gets %v, and its winner is %+v", size, c, v.Own.Winner)
				}
			}
			random, r := rand.New(rand.NewPCG(1, 2)), o.Problem.Range
			for range 40 {
				size := slices.Clone(r.Lo)
				for v := range size {
					size[v] += random.Int64N(r.Hi[v]-r.Lo[v]+1) >> random.IntN(6)
				}
				if _, ok := dispatched(t, o.Range, schedulerAt(t, r, size...)); !ok {
					t.Errorf("%v has no kernel in %+v", size, o.Range.Range)
				}
			}
		})
	}
}

func TestASpentBudgetStillCoversARangeAndSpoilsNoFinerOne(t *testing.T) {
	const line = "sum f32 1..8x10..1000"
	tu := newModelTuner(t, newFormula(perverse))
	tu.Trials, tu.Budget = 2, time.Nanosecond
	hasty := tuneRange(t, tu, line)
	for _, size := range [][]int64{{1, 10}, {8, 1000}, {3, 999}} {
		if _, ok := dispatched(t, hasty.Range, schedulerAt(t, hasty.Problem.Range, size...)); !ok {
			t.Errorf("%v has no kernel in %+v", size, hasty.Range.Range)
		}
	}
	tu.Budget = 0
	fine := len(tuneRange(t, tu, line).Range.Sizes)
	tu.Budget = time.Nanosecond
	if after := len(tuneRange(t, tu, line).Range.Sizes); fine <= len(hasty.Range.Sizes) || after != fine {
		t.Errorf("%d sizes, then %d, then %d", len(hasty.Range.Sizes), fine, after)
	}
}
