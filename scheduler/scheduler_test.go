package scheduler_test

import (
	"encoding/json/v2"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestEachRefusalHasItsReason(t *testing.T) {
	for _, c := range []struct{ problem, config, reason string }{
		{"sum f32 64x64", `{"threads_reduction":32,"unroll_reduction":0}`, "every size is from 1"},
		{"sum f32 64x66 0", `{"threads_reduction":32,"vector_width":4,"unroll_iter_dom":2}`, "takes one row"},
		{"sum f32 65x66 0", `{"threads_reduction":32,"vector_width":4}`, "must divide the number of elements"},
		{"sum f32 64x66", `{"threads_reduction":32,"vector_width":4,"unroll_iter_dom":2}`, "takes one row"},
		{"sum f32 64x64", `{"threads_reduction":32,"vector_width":8}`, "must divide 4"},
		{"sum f32 64x64", `{"threads_reduction":16}`, "not a multiple of 32"},
		{"sum f32 64x64", `{"threads_reduction":6,"threads_iter_dom":128}`, "along z"},
		{"sum f32 64x64", `{"threads_reduction":32,"schedule_3d":true}`, "two reduced axes"},
		{"sum f32 4x6x64 0+2", `{"threads_reduction":32,"schedule_3d":true,"threads_outer_reduction":3}`, "divide those for the reduction"},
		{"sum f32 64x3", `{"threads_iter_dom":32,"vector_width":9,"flat_tile":true}`, "times a power of two"},
		{"sum f32 64", `{"threads_reduction":32,"vector_width":4,"flat_tile":true}`, "flat_tile needs"},
		{"sum f32 64x4096", `{"threads_reduction":32,"blocks_reduction":17,"cluster_reduction":true}`, "from 2 to 16"},
		{"sum f32 64x64", `{"threads_reduction":32,"combined_inner_outer":true}`, "both its rows and its columns"},
		{"rms_norm_bwd f32 64x32", `{"threads_reduction":32,"combined_inner_outer":true}`, "needs blocks_iter_dom"},
		{"rms_norm_bwd f32 6400x32", `{"threads_reduction":32,"combined_inner_outer":true,"blocks_iter_dom":2}`, "too many rows"},
		{"softmax f32 64x65536", `{"vector_width":4,"threads_reduction":1024,"unroll_reduction":16,"stage_in_shared_memory":true}`, "does not fit in shared memory"},
		{"sum f32 64x64", `{"threads_reduction":32,"stream_loads":true}`, "16-byte accesses"},
		{"sum f32 64x64", `{"threads_reduction":32,"max_registers":8}`, "from 24 to 255"},
		{"sum f32 70000x64", `{"threads_reduction":32,"flip_grid":true}`, "grid is too large"},
		{"sum f32 64x1", `{"threads_reduction":32}`, "nothing is reduced"},
		{"sum f32 64", `{"threads_iter_dom":32}`, "every axis is reduced"},
		{"sum f32 64x32", `{"threads_reduction":32,"persistent_kernel":true}`, "no value is needed by two sweeps"},
		{"softmax f32 64x32", `{"threads_reduction":32,"project_persistent_buffers":true}`, "needs a persistent kernel"},
		{"softmax f32 64x33", `{"threads_reduction":32,"persistent_kernel":true}`, "holds 32 of a row's 33"},
		{"softmax f32 64x64", `{"threads_reduction":32,"unroll_reduction":4096}`, "unrolled tile"},
		{"sum f32 64x1000000", `{"threads_reduction":32}`, "lose precision"},
		{"sum bf16 64x4096 0", `{"vector_width":8,"threads_reduction":32,"threads_iter_dom":32,"unroll_iter_dom":2}`, "48 KB"},
		{"softmax f32 4096x4096", `{"threads_reduction":256,"blocks_reduction":2}`, "cannot all be resident"},
		{"softmax f32 8x131072", `{"vector_width":4,"threads_reduction":1024,"unroll_reduction":32,"persistent_kernel":true}`, "registers"},
	} {
		testkit.WantError(t, testkit.Scheduler(t, c.problem).Check(testkit.Config(t, c.config)), c.reason)
	}
}

var problems = []string{
	"rms_norm bf16 8192x4096", "softmax f32 4x262144", "sum f32 16777216x2 0", "sum f32 4194304x3", "mean f32 12288",
	"batch_norm f16 256x7x7x2048 0+1+2", "batch_norm f16 256x2048x7x7 0+2+3", "var f32 300x40000037", "softmax bf16 40000001x300 0",
	"argmax f16 1048576x10", "log_softmax f16 2200000000x1", "sum f32 1", "sum f32 3x4x0x5 1", "layer_norm f64 2x2",
	"layer_norm_bwd bf16 16384x16384", "rms_norm_bwd bf16 1152000x384", "rms_norm_bwd f32 3x4000037", "softmax bf16 2097152x17", "var f32 64x4096x257 1",
	"group_norm f16 2x64x64x32x10 1+2+4", "batch_norm f16 256x64x112x112 0+2+3", "softmax f16 4096x50257", "batch_norm f16 3211264x3 0",
}

func TestSpacesAreLegalDistinctAndNeverEmpty(t *testing.T) {
	for _, line := range problems {
		s := testkit.Scheduler(t, line)
		space := s.Space()
		if len(space) == 0 {
			t.Errorf("%s has no configuration", line)
		}
		// Neighbours are the likeliest twins.
		middle := space[len(space)/2:]
		seen := map[fusion.Hash]scheduler.Config{}
		for _, c := range slices.Concat(testkit.Spread(space, 40), middle[:min(len(middle), 40)]) {
			candidate, err := measure.NewCandidate(s, c)
			testkit.Must(t, err)
			if twin, ok := seen[candidate.Source.Hash]; ok && twin != c {
				t.Errorf("%s: %v and %v are one kernel", line, twin, c)
			}
			seen[candidate.Source.Hash] = c
			m, err := sim.NewMachines(s.Device, sim.LoadIR, candidate.Kernel, s.Problem)
			testkit.Must(t, err)
			if shared := m[0].Program.SharedBytes(); shared > s.For(c).SharedBytes(c) {
				t.Errorf("%s: %v takes %d bytes of shared memory", line, c, shared)
			}
		}
	}
}

func TestThePlainScheduleFitsEveryShape(t *testing.T) {
	for _, op := range []string{"sum", "argmax", "softmax", "layer_norm_bwd"} {
		for _, layout := range []string{"1099511627776 0", "549755813888x2 0", "549755813888x2 1", "2x549755813887 1", "2x549755813887 0", "1048576x1048575 0", "3x1000003x7 1"} {
			s := testkit.Scheduler(t, op+" f64 "+layout)
			c, err := measure.NewCandidate(s, s.Plain())
			if err == nil {
				_, err = c.Kernel.Launch(s.Problem)
			}
			if err != nil {
				t.Errorf("%s %s: %v: %v", op, layout, s.Plain(), err)
			}
		}
	}
}

func TestEveryParameterIsInTheSpaceAndChangesTheKernel(t *testing.T) {
	changes := map[string]bool{}
	for _, line := range problems {
		s := testkit.Scheduler(t, line)
		for _, c := range testkit.Spread(s.Space(), 300) {
			for _, p := range scheduler.Parameters {
				other := c
				if p.Set(&other, p.Get(&c)/2); changes[p.Name] || other == c {
					continue
				}
				if !other.Schedule3D {
					other.OuterThreads, other.OuterUnroll, other.OuterBlocks = 0, 0, 0
				}
				a, _ := measure.NewCandidate(s, c)
				b, illegal := measure.NewCandidate(s, other)
				changes[p.Name] = illegal == nil && a.Source.Hash != b.Source.Hash
			}
		}
	}
	for _, p := range scheduler.Parameters {
		if !changes[p.Name] {
			t.Errorf("%s changes no kernel", p.Name)
		}
	}
}

// The conditions are C, and also Go.
func TestAGuardsConditionsAreWhatItAdmits(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for _, line := range problems {
		s := testkit.Scheduler(t, line)
		for _, c := range testkit.Spread(s.Space(), 25) {
			plan, err := s.Schedule(c, nil)
			testkit.Must(t, err)
			for shape := slices.Clone(s.Problem.Shape); s.Problem.Dynamic != 0 && shape.Validate() == nil; shape[0] += 1 + random.Int64N(2*shape[0]) {
				text := strings.ReplaceAll(strings.Join(append(plan.Guard.Conditions(), "true"), " && "), "n0", fmt.Sprint(shape[0]))
				value, err := types.Eval(token.NewFileSet(), nil, token.NoPos, text)
				if err != nil || constant.BoolVal(value.Value) != plan.Guard.Admits(shape) {
					t.Fatalf("%s, %v, at %s: %s (%v)", line, c, shape, text, err)
				}
			}
		}
	}
}

func TestConfigsSurviveJSONAndTheParameterTable(t *testing.T) {
	for _, c := range testkit.Spread(testkit.Scheduler(t, "softmax bf16 64x8192").Space(), 50) {
		text, err := json.Marshal(c)
		testkit.Must(t, err)
		var copied scheduler.Config
		for _, p := range scheduler.Parameters {
			if p.Set(&copied, p.Get(&c)); !strings.Contains(string(text), `"`+p.Name+`":`) {
				t.Fatalf("%s lacks %s", text, p.Name)
			}
		}
		if copied != c || testkit.Config(t, string(text)) != c {
			t.Errorf("%v came back changed", c)
		}
	}
}

func stage(t *testing.T, line, config, name string) (text string) {
	t.Helper()
	_, err := testkit.Scheduler(t, line).Schedule(testkit.Config(t, config), func(stage string, state fmt.Stringer) {
		if stage == name {
			text = state.String()
		}
	})
	testkit.Must(t, err)
	return text
}

// The shortest way from the sum to the last division is through the reduction,
// which forgets how the row is split.
func TestTheTreeTakesThePathThatCarriesMost(t *testing.T) {
	op := testkit.Source(t, "def f(axes):\n    x = input('x')\n    output('y', exp(abs(x)) / sum(x, axes))\n")
	tree := stage(t, op+" f32 8x64", `{"threads_reduction":32,"unroll_reduction":2,"persistent_kernel":true}`, "propagate")
	if !strings.Contains(tree, "exp -> div (consumer) carries axes [0+1]") {
		t.Errorf("div is not reached through exp:\n%s", tree)
	}
	tree = stage(t, "cross_entropy f32 8x64", `{"threads_reduction":32}`, "propagate")
	if !strings.Contains(tree, "(sibling)") || !strings.Contains(tree, "(producer)") {
		t.Errorf("a kind of edge is missing:\n%s", tree)
	}
}

func TestPersistenceDecidesWhatIsComputedAgain(t *testing.T) {
	for flags, want := range map[string][2]int{
		``:                          {3, 2},
		`,"persistent_kernel":true`: {1, 1},
		`,"persistent_kernel":true,"project_persistent_buffers":true`: {1, 2},
	} {
		text := stage(t, "softmax bf16 8x64", `{"threads_reduction":64`+flags+`}`, "inline")
		if got := [2]int{strings.Count(text, "= load("), strings.Count(text, "= exp(")}; got != want {
			t.Errorf("with %q there are %v loads and exponentials, want %v", flags, got, want)
		}
	}
}

func TestOnlineFormsAreFoundInTheGraph(t *testing.T) {
	own := testkit.Source(t, "def f(axes):\n    x = input('x') * input('w', along = axes)\n    d = x - mean(x, axes)\n    output('y', sum(d * d, axes))\n")
	for op, want := range map[string][2]int{"softmax": {3, 2}, "cross_entropy": {2, 1}, "layer_norm": {3, 2}, own: {2, 1}, "rms_norm": {2, 2}} {
		s := testkit.Scheduler(t, op+" f32 8x64")
		if got := [2]int{s.Reads(), s.For(scheduler.Config{Online: true}).Reads()}; got != want {
			t.Errorf("%s takes %v sweeps as written and online, want %v", op, got, want)
		}
	}
}

func TestGuard(t *testing.T) {
	for _, c := range []struct {
		problem, config string
		admitted        map[string]bool
	}{
		{"softmax f32 8x64", `{"threads_reduction":32}`, map[string]bool{"1x64": true, "30000000x64": true, "40000000x64": false, "8x65": false, "0x64": false}},
		{"softmax f32 40000000x64", `{"threads_reduction":32}`, map[string]bool{"1x64": true, "2000000000x64": true}},
		{"softmax f32 8x4096", `{"threads_reduction":256,"blocks_reduction":4}`, map[string]bool{"132x4096": true, "133x4096": false}},
		{"sum f32 101", `{"vector_width":4,"threads_reduction":32}`, map[string]bool{"1": true, "126": true, "128": true}},
		{"softmax f32 100", `{"vector_width":4,"threads_reduction":32,"persistent_kernel":true}`, map[string]bool{"128": true, "132": false, "126": false}},
	} {
		schedule, err := testkit.Scheduler(t, c.problem).Schedule(testkit.Config(t, c.config), nil)
		testkit.Must(t, err)
		for text, want := range c.admitted {
			shape, err := fusion.ParseShape(text)
			if err != nil || schedule.Guard.Admits(shape) != want {
				t.Errorf("%s admits %s: want %v (%v)", schedule.Guard, text, want, err)
			}
		}
	}
}

func TestMiniaturesKeepTheirTails(t *testing.T) {
	for _, line := range problems {
		s := testkit.Scheduler(t, line)
		for _, c := range testkit.Spread(s.Space(), 60) {
			small, err := scheduler.New(s.Problem.WithShape(s.Miniature(c, 1<<18)), s.Device)
			testkit.Must(t, err)
			c.KeptBlocks = min(c.KeptBlocks, scheduler.MiniatureBlocks)
			if err := small.Check(c); err != nil {
				t.Errorf("%s: %v at %s: %v", line, c, small.Problem.Shape, err)
			}
			tile := s.For(c).Tile(c)
			perBlock := tile.Length / int64(c.ReduceBlocks)
			if small.Rows()%tile.Rows != s.Rows()%tile.Rows || small.RowLength()%perBlock != s.RowLength()%perBlock {
				t.Errorf("%s: %v loses a tail at %s", line, c, small.Problem.Shape)
			}
		}
	}
}

func TestMiniaturesAreSmallWhereNoCutKeepsTheTails(t *testing.T) {
	const budget = 1 << 18
	s := testkit.Scheduler(t, "softmax_bwd f16 777x3x4099 0+2")
	c := testkit.Config(t, `{"vector_width":8,"threads_reduction":1024,"unroll_reduction":3,"blocks_reduction":132,"blocks_iter_dom":1,"stage_in_shared_memory":true}`)
	shape := s.Miniature(c, budget)
	small, err := scheduler.New(s.Problem.WithShape(shape), s.Device)
	testkit.Must(t, err)
	if err := small.Check(c); err != nil || shape.Count(shape.Axes()) > 2*budget || shape[2]%8 != 4099%8 {
		t.Errorf("the miniature is %s: %v", shape, err)
	}
}

func BenchmarkSpace(b *testing.B) {
	s := testkit.Scheduler(b, "softmax f32 64x128256")
	for b.Loop() {
		b.ReportMetric(float64(len(s.Space())), "configs")
	}
}
