package library_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/scheduler"
)

// offered lists the kernels that admit some extents, in the order in which a call would try them.
func offered(t *testing.T, steps []library.Step, n fusion.Shape) (kernels []*library.Kernel) {
	var extents starlark.Tuple
	for _, extent := range n {
		extents = append(extents, starlark.MakeInt64(extent))
	}
	names := starlark.StringDict{"n": extents}
	eval := func(text string) starlark.Value {
		value, err := starlark.EvalOptions(new(syntax.FileOptions), new(starlark.Thread), "", strings.NewReplacer("/", "//", "&&", "and", "||", "or").Replace(text), names)
		testkit.Must(t, err)
		return value
	}
	fails := func(condition string) bool { return !bool(eval(condition).Truth()) }
	for _, step := range steps {
		switch {
		case step.Kernel != nil:
			for _, v := range step.Kernel.Variables {
				names[v.Name] = eval(v.Value)
			}
			if !slices.ContainsFunc(step.Kernel.Requires, fails) {
				kernels = append(kernels, step.Kernel)
			}
		case fails(step.If):
			kernels = append(kernels, offered(t, step.Else, n)...)
		default:
			kernels = append(kernels, offered(t, step.Then, n)...)
		}
	}
	return kernels
}

func TestEveryShapeHasAKernelForAnyAlignment(t *testing.T) {
	t.Parallel()
	d := tuned.New(t, scheduler.H100)
	pointwise := testkit.Source(t, "def f(axes):\n  output('y', input('x') * input('w', along = axes))")
	tangled := testkit.Source(t, "def f(axes):\n  x = input('x')\n  output('y', sum(amax(x, [2]), [0]) + sum(x, axes))")
	for i, line := range []string{
		tangled + " f32 4x8x16 0+1", "softmax bf16 8x64", "sum f32 8x64", "sum f32 8x64 0", "sum f16 512 0", "var f32 4x8x16 1", "mean f32 4x8x16 0+2", "batch_norm f16 4x8x16 0+2",
		"group_norm f32 2x4x8x16 2+3", "layer_norm_bwd bf16 8x64", "cross_entropy bf16 8x64", pointwise + " f32 8x64",
	} {
		d.Tune(line, fmt.Sprint("f", i), nil)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, function := range build(t, d, library.Options{}).Functions {
		f := function.Family
		for range 300 {
			shape, bits := make(fusion.Shape, len(f.Shape)), 37.0
			for _, axis := range random.Perm(len(shape)) {
				share := bits * math.Sqrt(random.Float64())
				shape[axis], bits = int64(math.Exp2(share)), bits-share
			}
			if random.IntN(10) == 0 {
				shape[random.IntN(len(shape))] = 0
			}
			rows := int64(1)
			for axis, written := range function.Fold {
				if written&function.Reduced == 0 {
					rows *= shape[axis]
				}
			}
			_, undefined := fusion.NewProblem(f.Graph, shape, 0, f.Arguments)
			if rows >= 1<<31 || undefined != nil || !slices.ContainsFunc(f.Outputs, func(out fusion.Output) bool { return shape.Count(out.Axes) > 0 }) {
				continue
			}
			if !slices.ContainsFunc(offered(t, f.Steps, shape), func(k *library.Kernel) bool { return k.Final }) {
				t.Errorf("%s has no general kernel at %s", f.Name, shape)
				break
			}
		}
	}
}

var seeds = flag.Int("seeds", 40, "the number of random fusions")

func TestARandomFusionsShapeReachesItsWinner(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		program, description := testkit.RandomProgram(t, rand.New(rand.NewPCG(uint64(seed), 2)))
		s, err := scheduler.New(program.Problem, scheduler.H100)
		testkit.Must(t, err)
		d := tuned.New(t, scheduler.H100)
		d.AddProgram(program, "", tuned.Timed(s.Plain(), 5))
		l, err := library.Build(d.Selection(), library.Options{BatchInvariant: program.Label.BatchInvariant})
		if err != nil {
			t.Fatalf("%v\n%s", err, description)
		}
		f := l.Functions[0]
		var n fusion.Shape
		for _, axes := range f.Fold {
			n = append(n, program.Shape.Count(axes))
		}
		kernels := offered(t, f.Family.Steps, append(n, make(fusion.Shape, len(f.Strides()))...))
		if !strings.HasPrefix(kernels[0].Notes[0], "Won") || !slices.ContainsFunc(kernels, func(k *library.Kernel) bool { return k.Final }) {
			t.Errorf("the first of %d kernels is %q\n%s", len(kernels), kernels[0].Notes, description)
		}
	}
}

func rowsOf(threads, unroll, vector int) scheduler.Config {
	return scheduler.Config{Vector: vector, ReduceThreads: threads, ReduceUnroll: unroll, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1}
}

func TestACallTakesItsWinnerThenItsRangesKernelThenTheNearestBatchs(t *testing.T) {
	d := tuned.New(t, scheduler.H100)
	e := d.Add("sum f32 100x512", "", tuned.Timed(rowsOf(32, 1, 4), 5))
	d.Add("sum f32 16x4096", "", tuned.Timed(rowsOf(512, 2, 4), 5))
	d.Add("sum f32 1024x4096", "", tuned.Timed(rowsOf(128, 8, 4), 5))
	r := db.Range{
		Device: d.Device.Name, Label: e.Label, Definition: e.Definition, Largest: "1000x2000",
		Fusion: e.Fusion, Lo: fusion.Shape{1, 8}, Hi: fusion.Shape{1000, 2000}, Dynamic: fusion.AllAxes(2),
		Rules: []heuristics.Rule{
			{UpTo: fusion.Shape{10, 256}, Multiple: 4, Kernel: 0}, {UpTo: fusion.Shape{1000, 100}, Multiple: 2, Kernel: 1},
			{UpTo: fusion.Shape{50, 2000}, Multiple: 4, Kernel: 2}, {UpTo: fusion.Shape{1000, 2000}, Multiple: 1, Kernel: 3},
		},
	}
	for _, c := range []scheduler.Config{rowsOf(64, 1, 4), rowsOf(64, 2, 2), rowsOf(256, 2, 4), rowsOf(256, 4, 1)} {
		r.Kernels = append(r.Kernels, heuristics.Kernel{Config: c, Shape: r.Hi})
	}
	testkit.Must(t, d.SaveRange(&r))
	steps := build(t, d, library.Options{}).Families[0].Steps
	want := func(shape fusion.Shape, c scheduler.Config) {
		t.Helper()
		if got := offered(t, steps, shape)[0]; got.Config != c {
			t.Fatalf("%s takes %v, not %v", shape, got.Config, c)
		}
	}
	want(fusion.Shape{100, 512}, rowsOf(32, 1, 4))
	want(fusion.Shape{1001, 512}, rowsOf(32, 1, 4))
	for rows, c := range map[int64]scheduler.Config{1: rowsOf(512, 2, 4), 128: rowsOf(512, 2, 4), 129: rowsOf(128, 8, 4), 50000: rowsOf(128, 8, 4)} {
		want(fusion.Shape{rows, 4096}, c)
	}
	for _, rows := range []int64{1, 10, 11, 50, 51, 99, 101, 1000} {
		for _, width := range []int64{8, 9, 10, 100, 101, 102, 104, 256, 258, 260, 512, 1999, 2000} {
			rule, _ := r.Pick(fusion.Shape{rows, width})
			want(fusion.Shape{rows, width}, r.Kernels[rule.Kernel].Config)
		}
	}
}

func TestABatchInvariantLibraryKeepsOneOrderForEveryBatch(t *testing.T) {
	d := tuned.New(t, scheduler.H100)
	d.Add("sum f32 8x3000", "", tuned.Timed(rowsOf(32, 1, 1), 5))
	d.Tune("sum f32 8x3000 1 invariant", "", nil)
	d.Tune("sum f32 4096x3000 1 invariant", "", nil)
	steps := build(t, d, library.Options{BatchInvariant: true}).Families[0].Steps
	for _, width := range []int64{3000, 1000, 77} {
		orders := map[string]bool{}
		for rows := int64(1); rows*width < 1<<36; rows *= 8 {
			c := offered(t, steps, fusion.Shape{rows, width})[0].Config
			orders[fmt.Sprint(c.Vector, c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks)] = true
		}
		if len(orders) != 1 {
			t.Errorf("rows of %d are reduced in the orders %v", width, orders)
		}
	}
	if c := offered(t, build(t, d, library.Options{}).Families[0].Steps, fusion.Shape{4096, 3000})[0].Config; c != rowsOf(32, 1, 1) {
		t.Errorf("the other library takes %v", c)
	}
}
