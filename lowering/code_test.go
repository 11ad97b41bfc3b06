package lowering_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

var update = flag.Bool("update", false, "rewrite the golden kernels")

func source(t testing.TB, line, config string) cuda.Source {
	t.Helper()
	c, err := measure.NewCandidate(testkit.Scheduler(t, line), testkit.Config(t, config))
	testkit.Must(t, err)
	return c.Source
}

func TestGoldenKernels(t *testing.T) {
	for name, c := range map[string][2]string{
		"rms_norm":   {"rms_norm bf16 8192x4096", `{"vector_width":8,"threads_reduction":128,"unroll_reduction":4,"persistent_kernel":true,"project_persistent_buffers":true}`},
		"column_sum": {"sum f32 8192x4096 0", `{"vector_width":4,"threads_iter_dom":128,"unroll_reduction":4,"blocks_reduction":8}`},
	} {
		path, got := filepath.Join("testdata", name+".cu"), cuda.Program(source(t, c[0], c[1]))
		if *update {
			testkit.Must(t, os.WriteFile(path, []byte(got), 0o600))
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); if that is meant, run with -update:\n%s", path, err, got)
		}
	}
}

func TestEveryPassDecidesSomething(t *testing.T) {
	decided := map[string]bool{}
	for line, config := range map[string]string{
		"layer_norm bf16 7x5000": `{"vector_width":8,"threads_reduction":64,"unroll_reduction":5,"blocks_reduction":2,"threads_iter_dom":2,
			"persistent_kernel":true,"project_persistent_buffers":true}`,
		"rms_norm_bwd bf16 9x512": `{"vector_width":8,"threads_reduction":64,"blocks_iter_dom":2,"combined_inner_outer":true,"stage_in_shared_memory":true}`,
		"softmax bf16 99x17":      `{"unroll_reduction":17,"threads_iter_dom":32,"stage_in_shared_memory":true}`,
	} {
		last := ""
		_, err := lowering.Lower(testkit.Scheduler(t, line), testkit.Config(t, config), func(stage string, state fmt.Stringer) {
			if text := state.String(); text != last && text != "" {
				decided[stage], last = true, text
			} else if !decided[stage] {
				decided[stage] = false
			}
		})
		testkit.Must(t, err)
	}
	for stage, ever := range decided {
		if !ever {
			t.Errorf("%s changed nothing", stage)
		}
	}
}

func TestFastArithmeticOnlyWhereItCannotShow(t *testing.T) {
	quantize := testkit.Source(t, "def f(axes):\n    x = input('x')\n    s = amax(abs(x), axes)\n    output('y', round(x / s) * s)\n")
	for line, want := range map[string]bool{"softmax bf16 8x64": true, "softmax f32 8x64": false, quantize + " bf16 8x64": false} {
		if got := strings.Contains(cuda.Program(source(t, line, `{"threads_reduction":32}`)), "fast_div"); got != want {
			t.Errorf("%s divides approximately: %v", line, got)
		}
	}
}

func TestUsersNamesCannotBreakTheCode(t *testing.T) {
	op := testkit.Source(t, `
def f(axes, tx = 1.0):
    total = tx
    for name in ["int", "i", "sum", "sum_2", "x_tile", "in_x", "x", "threadIdx", "arrivals", "NULL", "n0"]:
        total = total + sum(input(name), axes)
        output(name, total)
`)
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		s := testkit.Scheduler(t, op+" f32 3x200")
		config := testkit.Config(t, `{"threads_reduction":64,"blocks_reduction":2}`)
		checkConfigs(t, s, append(s.Space()[:1], config), load, 0, op)
	})
}

func TestProjectionReachesTheMachineCode(t *testing.T) {
	const config = `{"vector_width":8,"threads_reduction":256,"unroll_reduction":8,"persistent_kernel":true`
	held, projected := source(t, "softmax bf16 64x16384", config+"}"), source(t, "softmax bf16 64x16384", config+`,"project_persistent_buffers":true}`)
	binary, err := testkit.NVRTC(t).Compile(cuda.Program(held, projected), 90)
	testkit.Must(t, err)
	if with, without := binary.Resources[projected.Name].Registers, binary.Resources[held.Name].Registers; with > without-8 {
		t.Errorf("it takes %d registers with projection and %d without", with, without)
	}
}

func TestEveryOpCompilesForAmpereAndHopper(t *testing.T) {
	library := testkit.NVRTC(t)
	for _, arch := range []int{80, 90} {
		t.Run(fmt.Sprint("sm_", arch), func(t *testing.T) {
			t.Parallel()
			for i, op := range script.Builtins() {
				layout := []string{" bf16 64x4096 1", " f16 4096x64 0", " f32 512x1000 1"}[(i+arch/10)%3]
				if op == "group_norm" {
					layout = " f16 2x32x10x64x64 2+3+4"
				}
				s, err := scheduler.New(testkit.Program(t, op+layout).Problem, map[int]scheduler.Device{80: scheduler.A100, 90: scheduler.H100}[arch])
				testkit.Must(t, err)
				var sources []cuda.Source
				for _, config := range testkit.Spread(s.Space(), 4) {
					c, err := measure.NewCandidate(s, config)
					testkit.Must(t, err)
					sources = append(sources, c.Source)
				}
				binary, err := library.Compile(cuda.Program(sources...), arch)
				if err != nil || len(binary.Cubin) == 0 || len(binary.Resources) < len(sources) {
					t.Fatalf("%s: %v", op+layout, err)
				}
			}
		})
	}
}

func BenchmarkScheduleLowerPrint(b *testing.B) {
	for _, line := range []string{"sum f32 8192x4096 0", "rms_norm bf16 8192x4096", "layer_norm bf16 12288x768", "cross_entropy bf16 64x128256"} {
		b.Run(strings.Fields(line)[0], func(b *testing.B) {
			s := testkit.Scheduler(b, line)
			configs := testkit.Spread(s.Space(), 97)
			for i := 0; b.Loop(); i++ {
				_, err := measure.NewCandidate(s, configs[i%len(configs)])
				testkit.Must(b, err)
			}
		})
	}
}
