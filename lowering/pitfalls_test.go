package lowering_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

var inf, nan = math.Inf(1), math.NaN()

func repeat(n int, values ...float64) []float64 { return slices.Repeat(values, n) }

func within(tolerance float64) func(got, want float64) bool {
	return func(got, want float64) bool {
		return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance*math.Abs(want)
	}
}

// Inputs on which other compilers have given wrong results, with the right ones.
func TestPitfalls(t *testing.T) {
	type values = [][]float64
	scaled := testkit.Source(t, "def f(axes):\n    x = input('x') * 1e14\n    e = exp(x - amax(x, axes))\n    output('y', e / sum(e, axes))\n")
	shifted := func(width int) values {
		return values{repeat(3, append(repeat(width/2, 999.5, 1000.5), 1000)...), repeat(width, 1), repeat(width, 0)}
	}
	rstd := func(width float64) []float64 { return repeat(3, 1/math.Sqrt(0.25*(width-1)/width)) }
	cases := []struct {
		line         string
		inputs, want values // a nil output is not looked at
	}{
		{"layer_norm f32 3x769 1 eps=0", shifted(769), values{nil, repeat(3, 1000), rstd(769)}},
		{"layer_norm f32 3x17 1 eps=0", shifted(17), values{nil, repeat(3, 1000), rstd(17)}},
		{"layer_norm f32 3x3 1 eps=0", shifted(3), values{nil, repeat(3, 1000), rstd(3)}},
		{"var f32 2", values{{2281.5, 2281.25}}, values{{0.03125}}},
		{"max f32 1024x11", values{repeat(1024, -9, -8, -7, -6, -5, -4, -3, -4, -5, -6, -7)}, values{repeat(1024, -3)}},
		{"min f32 10", values{repeat(10, inf)}, values{{inf}}},
		{"argmin f32 10", values{repeat(10, inf)}, values{{0}}},
		{"max f32 2x2", values{{nan, 4.5, 4.5, nan}}, values{{nan, nan}}},
		{"max f64 2x2", values{{nan, 4.5, 4.5, nan}}, values{{nan, nan}}},
		{"argmax f32 3x2", values{{nan, 4.5, 4.5, nan, nan, nan}}, values{{0, 1, 0}}},
		{"argmax f32 600", values{repeat(200, 1, 2, 2)}, values{{1}}},
		{"softmax f64 2x513", values{repeat(1026, 0)}, values{repeat(1026, 1.0/513)}},
		{"log_softmax f32 3x4097", values{repeat(3*4097, 2)}, values{repeat(3*4097, -math.Log(4097))}},
		{"softmax f32 2x3", values{{-inf, 1, 1, -inf, -inf, -inf}}, values{{0, 0.5, 0.5, nan, nan, nan}}},
		{"softmax bf16 2x2", values{{-inf, 1, 0, -90}}, values{{0, 1, 1, 9 * 0x1p-133}}},
		{"softmax f32 2x41", values{slices.Concat(repeat(40, -inf), repeat(1, 3), repeat(41, -inf))}, values{slices.Concat(repeat(40, 0), repeat(1, 1), repeat(41, nan))}},
		{"sum f16 3x37", values{slices.Concat(repeat(37, nan), repeat(37, 1), repeat(37, inf))}, values{{nan, 37, inf}}},
		{"var f32 2x50", values{slices.Concat(repeat(50, 0x1p100), repeat(49, 1), repeat(1, inf))}, values{{0, nan}}},
		{"logsumexp f32 2x2", values{{-inf, -inf, inf, 0}}, values{{-inf, inf}}},
		{"log_softmax f32 3", values{repeat(3, -1e7)}, values{repeat(3, -math.Log(3))}},
		{scaled + " f32 3", values{{0.1, 0.7, 0.3}}, values{{0, 1, 0}}},
		{scaled + " bf16 3", values{{0.1, 0.7, 0.3}}, values{{0, 1, 0}}},
		{"cross_entropy f32 3x2", values{repeat(6, 1), {1, -100, 2}}, values{{math.Ln2, 0, nan}}},
		{"sum f32 3x4x0x5 1", values{{}}, values{{}}},
		{"sum f32 3x0", values{{}}, values{{0, 0, 0}}},
		{"sum f32 0x4 0", values{{}}, values{{0, 0, 0, 0}}},
		{"var f32 3x0", values{{}}, values{{nan, nan, nan}}},
		{"softmax f32 0x8", values{{}}, values{{}}},
		{"var f64 2x2x1x1 1+3", values{{1, 3, 2, 6}}, values{{2, 8}}},
		{"var f32 2x1", values{{1, 3}}, values{{nan, nan}}},
		{"argmax f32 2x1", values{{1, 3}}, values{{0, 0}}},
		{"var f64 8x7x5x1 1+3", values{repeat(8, slices.Concat(repeat(15, 0), repeat(15, 2), repeat(5, 1))...)}, values{repeat(40, 1)}},
		{
			"layer_norm_bwd f16 108x32", values{repeat(54*32, 1, 5), repeat(32, 3), repeat(27*32, 1, 1, -1, 0), repeat(108, 3), repeat(108, 0.5)},
			values{repeat(27*32, 1.5, 0.75, -1.5, -0.75), repeat(8, -108, 108, 108, 0), repeat(8, 108, 108, -108, 0)},
		},
		{"rms_norm_bwd f32 3x2 1 eps=0", values{repeat(3, 2, -2), {1, 3}, repeat(3, 1, 1)}, values{repeat(3, 1, 1), {3, -3}}},
		{"sum f32 2x8", values{repeat(16, 0.5)}, values{{4, 4}}},
		{"sum f32 70000x2", values{repeat(70000, 1, 2)}, values{repeat(70000, 3)}},
	}
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		configs := 12
		if viaPTX(t) {
			configs = 2
		}
		for _, c := range cases {
			s := testkit.Scheduler(t, c.line)
			for _, config := range testkit.Spread(s.Space(), configs) {
				outputs, err := testkit.Run(s, config, load, testkit.Inputs(s.Problem, c.inputs...))
				if err != nil {
					t.Fatalf("%s, %v: %v", c.line, config, err)
				}
				for i, want := range c.want {
					if got := outputs[i].Floats(); want != nil && !slices.EqualFunc(got, want, within(2e-6)) {
						t.Errorf("%s, %v: got %v, want %v", c.line, config, got[:min(len(got), 6)], want[:min(len(want), 6)])
					}
				}
			}
		}
	})
}

func TestEveryCastMatchesTheReference(t *testing.T) {
	const text = `
TYPES = ["f32", "f16", "bf16", "f64", "f8e4m3", "f8e5m2", "i64", "i32", "i8", "u8", "bool"]
def f(axes, source = "f32"):
    x = input("x", dtype = source)
    for t in TYPES:
        output("as_" + t, x, t)
`
	op := testkit.Source(t, text)
	values := []float64{
		0, 0.5, 1.5, 2.5, -0.75, 127.5, -129, 255.5, 464, 465, 61440, 65520, 0x1p-9, 0x1p-10, 3 * 0x1p-17, 0x1p-24, 0x1p-133,
		1 + 0x1p-8, 1 + 0x1p-8 + 0x1p-40, 3e9, -3e9, 1e19, 1e39, inf, -inf, nan, 1<<30 + 1<<22 + 1, -1, 17, 19, 1e-300, 100,
	}
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		for source := range fusion.Bool + 1 {
			s := testkit.Scheduler(t, op+" f32 32 0 source="+source.String())
			inputs := testkit.Inputs(s.Problem, values)
			outputs, err := testkit.Run(s, testkit.Config(t, `{"vector_width":4,"threads_iter_dom":32}`), load, inputs)
			testkit.Must(t, err)
			for _, got := range outputs {
				if want := inputs[0].Cast(got.Type); !slices.EqualFunc(got.Floats(), want.Floats(), within(0)) {
					t.Errorf("%s to %s:\n got %v\nwant %v", source, got.Type, got.Floats(), want.Floats())
				}
			}
		}
	})
}

func TestOneKernelServesEveryShapeThatItsGuardAdmits(t *testing.T) {
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		spec := testkit.Spec("rms_norm f32 16x512")
		spec.Dynamic = "1"
		program, err := spec.Load()
		testkit.Must(t, err)
		s, err := scheduler.New(program.Problem, scheduler.H100)
		testkit.Must(t, err)
		k, err := lowering.Lower(s, testkit.Config(t, `{"vector_width":4,"threads_reduction":64,"unroll_reduction":2,"threads_iter_dom":2}`), nil)
		testkit.Must(t, err)
		for i, shape := range []fusion.Shape{{1, 4}, {5, 516}, {3, 2000}} {
			p := program.Problem.WithShape(shape)
			p.Arguments = []float64{float64(i * i * 4)}
			count := int(shape[0] * shape[1])
			outputs, err := sim.Run(t.Context(), s.Device, load, k, p, testkit.Inputs(p, repeat(count, 3), repeat(int(shape[1]), 2)), 0)
			testkit.Must(t, err)
			if want := 6 / math.Sqrt(9+p.Arguments[0]); !slices.EqualFunc(outputs[0].Floats(), repeat(count, want), within(1e-6)) {
				t.Errorf("at %s, not every element is %g", shape, want)
			}
		}
	})
}

// The guard must refuse a pointer for which a kernel would fault, and a kernel of
// single elements must take it.
func TestPointersOffTheirAlignment(t *testing.T) {
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		s := testkit.Scheduler(t, "sum bf16 4x64")
		for _, vector := range []int{1, 2, 8} {
			k, err := lowering.Lower(s, testkit.Config(t, fmt.Sprintf(`{"vector_width":%d,"threads_reduction":32}`, vector)), nil)
			testkit.Must(t, err)
			for _, skew := range []int{2, 4} {
				machines, err := sim.NewMachines(s.Device, load, k, s.Problem)
				testkit.Must(t, err)
				m, y := machines[0], fusion.NewData(fusion.BF16, 4)
				m.Buffers[0].Data, m.Buffers[0].Skew = fusion.DataOf(fusion.BF16, repeat(256, 0.5)...).Bytes, int64(skew)
				m.Buffers[1] = sim.NewBuffer("y", sim.WriteOnce, y.Bytes, 2)
				if err := m.Run(0); skew%k.Guard.Alignment(fusion.BF16) != 0 {
					testkit.WantError(t, err, "misaligned")
				} else if err != nil || !slices.Equal(y.Floats(), repeat(4, 32)) {
					t.Errorf("vectors of %d, %d bytes off: %v (%v)", vector, skew, y.Floats(), err)
				}
			}
		}
	})
}
