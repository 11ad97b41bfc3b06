package lowering_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

// Each regime is right, and is in the code.
func TestRegimes(t *testing.T) {
	const (
		held     = `,"persistent_kernel":true`
		staged   = `,"stage_in_shared_memory":true`
		flat     = `,"flat_tile":true`
		combined = `,"combined_inner_outer":true,"blocks_iter_dom":3`
		cluster  = `,"cluster_reduction":true`
	)
	quantize := testkit.Source(t, `
def f(axes):
    x = where(input("mask", dtype = "bool"), input("x"), 0)
    scale = amax(abs(x), axes) / 448
    output("q", x / scale, "f8e4m3")
    output("i", round(x / scale / 4), "i8")
    output("scale", scale, "f32")
`)
	twoSets := testkit.Source(t, "def f(axes):\n    x = input('x')\n    d = x - mean(x, axes)\n    output('y', amin(d - amax(d, other(axes)), axes))\n    output('z', mean(amin(x, axes), other(axes)))\n")
	cases := []struct{ line, config, code string }{
		{"rms_norm bf16 37x96", `"vector_width":8,"threads_reduction":12,"threads_iter_dom":8` + held, "sum_shared"},
		{"rms_norm bf16 256x256", `"vector_width":8,"threads_reduction":32,"blocks_reduction":2` + held + cluster, "load_remote"},
		{"softmax bf16 3x9001", `"vector_width":8,"threads_reduction":64,"unroll_reduction":2,"blocks_reduction":16,"flip_grid":true,"online_reduction":true` + staged + cluster, "__cluster_dims__(16, 1, 1)"},
		{"argmax f64 700x40 0", `"vector_width":2,"threads_iter_dom":16,"threads_reduction":4,"blocks_reduction":3` + cluster, "leave_cluster"},
		{"layer_norm f16 23x1000", `"vector_width":8,"threads_reduction":64,"unroll_reduction":2,"blocks_iter_dom":4` + staged, "await_copies<1>"},
		{"batch_norm f16 9x5x136 0+2", `"vector_width":8,"threads_reduction":32,"unroll_reduction":2,"blocks_reduction":3,"blocks_iter_dom":2` + staged, "arrivals[bx + pass * 2]"},
		{"batch_norm f16 9x6x49 0+2", `"vector_width":8,"threads_reduction":32`, "load_vector<4>(&x_tile"},
		{"layer_norm bf16 9x1001", `"vector_width":8,"threads_reduction":32,"unroll_reduction":4` + held, "load_vector<4>(&pair[4], &in_w"},
		{"rms_norm f16 5x1004", `"vector_width":8,"threads_reduction":32,"unroll_reduction":2`, "load_vector<2>(&w_tile"},
		{"sum f16 12x268 0", `"vector_width":8,"threads_iter_dom":64`, "x_tile[3] = moved_4"},
		{"sum f32 21x3x520 0+2", `"vector_width":4,"threads_reduction":64,"unroll_reduction":4,"blocks_reduction":4,"schedule_3d":true,
			"threads_outer_reduction":2,"unroll_outer_reduction":2,"blocks_outer_reduction":2`, "by / 2"},
		{"sum f32 1000x3", `"vector_width":12,"threads_iter_dom":64` + flat, "store_vector(&out_y"},
		{"batch_norm f16 1000x3 0", `"vector_width":24,"threads_reduction":64` + flat, "store_vector(&out_y"},
		{"softmax bf16 202x17", `"vector_width":34,"threads_iter_dom":32` + flat + held + staged, "copy_async"},
		{"softmax f16 75x77", `"threads_reduction":4,"unroll_reduction":20,"threads_iter_dom":8,"stream_stores":true` + held + staged, "store_vector_once"},
		{"var f16 3x40x257 1", `"vector_width":8,"threads_iter_dom":32,"threads_reduction":2,"unroll_reduction":2,"stream_loads":true`, "__funnelshift_r"},
		{"layer_norm_bwd f16 108x32", `"vector_width":8,"threads_reduction":4,"threads_iter_dom":8` + held + combined, "column_sum_2"},
		{"rms_norm_bwd bf16 50x1000", `"vector_width":8,"threads_reduction":64,"blocks_reduction":2,"unroll_iter_dom":2,"max_registers":128` + staged + cluster + combined, "(64, 8)"},
		{"rms_norm_bwd f32 50x72", `"vector_width":4,"threads_reduction":32`, "_1("},
		{quantize + " bf16 9x1024", `"vector_width":16,"threads_reduction":64` + held, "pack_bytes"},
		{twoSets + " f32 33x70", `"threads_reduction":32`, "_2("},
	}
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		for _, c := range cases {
			config := "{" + c.config + "}"
			if !checkConfigs(t, testkit.Scheduler(t, c.line), []scheduler.Config{testkit.Config(t, config)}, load, 0, c.line) {
				t.Errorf("%s: the oracle decided nothing", c.line)
			}
			if code := cuda.Program(source(t, c.line, config)); !strings.Contains(code, c.code) {
				t.Errorf("%s has no %q:\n%s", c.line, c.code, code)
			}
		}
	})
}

func TestStridedInputs(t *testing.T) {
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		for _, c := range []struct {
			line, strides string
			vector        int
		}{
			{"rms_norm bf16 5x3x128", "x=1152,128,1", 8}, {"softmax f32 7x64", "x=70,1", 2}, {"sum f16 4x6x32 0", "x=32,128,1", 8},
			{"rms_norm_bwd f16 9x64", "dy=192,1", 8}, {"sum f32 5x1 0", "x=3,1", 1},
		} {
			spec := testkit.Spec(c.line)
			spec.Strides = []string{c.strides}
			program, err := spec.Load()
			testkit.Must(t, err)
			s, err := scheduler.New(program.Problem, scheduler.H100)
			testkit.Must(t, err)
			if s.MaxVector() != c.vector || program.Problem.Key() == testkit.Program(t, c.line).Problem.Key() {
				t.Errorf("%s has vectors of %d, or the key of contiguous tensors", program.Label, s.MaxVector())
			}
			checkConfigs(t, s, testkit.Spread(s.Space(), 3), load, 0, program.Label.String())
		}
	})
}

// The first rows must have the same bits in every batch, with every kernel.
func TestBatchInvariance(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, line := range []string{"layer_norm bf16 Bx1001", "softmax f32 Bx4096", "sum f32 Bx70000", "rms_norm_bwd f32 Bx96", "var f32 Bx300x24 1"} {
		var want []byte
		for _, rows := range []string{"1", "2", "7", "33"} {
			spec := testkit.Spec(strings.Replace(line, "B", rows, 1))
			spec.BatchInvariant = true
			program, err := spec.Load()
			testkit.Must(t, err)
			s, err := scheduler.New(program.Problem, scheduler.H100)
			testkit.Must(t, err)
			var inputs []fusion.Data
			for i, in := range s.Problem.Inputs {
				data, values := fusion.NewData(in.Type, s.Problem.Shape.Count(in.Axes)), rand.New(rand.NewPCG(uint64(i), 0))
				for at := range data.Len() {
					data.Set(at, in.Type.FromFloat(values.NormFloat64()))
				}
				inputs = append(inputs, data)
			}
			tilings := s.Tilings()
			for range 5 {
				c := testkit.RandomConfig(s, tilings, random)
				outputs, err := testkit.Run(s, c, sim.LoadIR, inputs)
				testkit.Must(t, err)
				if want == nil {
					want = outputs[0].Bytes
				} else if !bytes.HasPrefix(outputs[0].Bytes, want) {
					t.Errorf("%s, %v: the first row has other bits than alone", program.Label, c)
				}
			}
		}
	}
}
