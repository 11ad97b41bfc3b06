package gpu_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/standin/standintest"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestMain(m *testing.M) {
	// One cache for all the tests, which compile many of the same kernels.
	dir, err := os.MkdirTemp("", "autotune")
	if err == nil && os.Getenv("AUTOTUNE_STANDIN") == "" { // a stand-in that is already running has its own
		err = os.Setenv("XDG_CACHE_HOME", dir)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func open(t *testing.T, options gpu.Options) *gpu.Device {
	t.Helper()
	if options.Patience == 0 {
		options.Patience = 6 * gpu.DefaultPatience
	}
	d, err := gpu.Open(t.Context(), 0, options)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, d.Close()) })
	return d
}

// onCards runs a test on the stand-in, and on the machine's GPU, with more cases.
func onCards(t *testing.T, test func(t *testing.T, d *gpu.Device, real bool)) {
	t.Run("stand-in", func(t *testing.T) {
		standintest.Start(t, new(standin.Server))
		test(t, open(t, gpu.Options{}), false)
	})
	t.Run("card", func(t *testing.T) {
		if !gpu.Present() {
			t.Skip("needs an NVIDIA GPU")
		}
		d := open(t, gpu.Options{})
		test(t, d, !d.Limits().Simulated)
	})
}

// bench is an open session, with compiled candidates.
type bench struct {
	measure.Session
	candidates []*measure.Candidate
}

func newBench(t *testing.T, d *gpu.Device, line string, n int) bench {
	t.Helper()
	line, strides, strided := strings.Cut(line, " strides ")
	spec := testkit.Spec(line)
	if strided {
		spec.Strides = []string{strides}
	}
	program, err := spec.Load()
	testkit.Must(t, err)
	s, err := scheduler.New(program.Problem, d.Limits())
	testkit.Must(t, err)
	var b bench
	b.Session, err = d.Open(t.Context(), s)
	testkit.Must(t, err)
	for _, config := range testkit.Spread(s.Space(), n) {
		c, err := measure.NewCandidate(s, config)
		testkit.Must(t, err)
		b.candidates = append(b.candidates, c)
	}
	testkit.Must(t, b.Compile(b.candidates))
	return b
}

func (b bench) measure(t *testing.T, i int) measure.Result {
	t.Helper()
	result, err := b.Measure(t.Context(), b.candidates[i], math.Inf(1))
	testkit.Must(t, err)
	return result
}

func TestRandomFusionsRun(t *testing.T) {
	onCards(t, func(t *testing.T, d *gpu.Device, real bool) {
		for seed := range map[bool]int{false: 8, true: 240}[real] {
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			program, description := testkit.RandomProgram(t, random)
			s, err := scheduler.New(program.Problem, d.Limits())
			testkit.Must(t, err)
			c, err := measure.NewCandidate(s, testkit.RandomConfig(s, s.Tilings(), random))
			testkit.Must(t, err)
			reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
			outputs, err := d.Run(t.Context(), s.Problem, c, reference.Inputs)
			if err == nil {
				err = reference.Check(outputs)
			}
			if err != nil && !errors.Is(err, oracle.ErrUndecided) {
				t.Errorf("%v: %v\n%s", c.Config, err, description)
			}
		}
	})
}

func TestCandidatesPassAndAreTimed(t *testing.T) {
	lines := map[bool][]string{
		false: {"layer_norm bf16 9x520", "argmax f32 6000", "softmax f32 300x16 0", "sum f32 3x0", "rms_norm_bwd f16 40x96 strides dy=288,1"},
		true: {
			"layer_norm bf16 4099x1000", "argmax f32 3000001", "softmax f32 3000x1024 0", "sum f32 3x0", "softmax bf16 4x262144",
			"batch_norm f16 32x64x28x28 0+2+3", "cross_entropy f16 512x30522", "sum bf16 4194304x3",
			"layer_norm_bwd bf16 4099x2048", "softmax bf16 262144x17", "sum f16 512x30522 0", "softmax f16 256x50257",
			"rms_norm bf16 512x32x128 strides x=12288,128,1",
		},
	}
	onCards(t, func(t *testing.T, d *gpu.Device, real bool) {
		for _, line := range lines[real] {
			b := newBench(t, d, line, map[bool]int{false: 3, true: 16}[real])
			for i, c := range b.candidates {
				if r := b.measure(t, i); r.Status != measure.OK || !(0 < r.Lo && r.Lo <= r.Micros && r.Micros <= r.Hi) || r.Registers == 0 {
					t.Errorf("%s, %v: %+v", line, c.Config, r)
				}
			}
			testkit.Must(t, b.Close())
		}
	})
}

// TestSanitizerSample gives compute-sanitizer one launch of many schedules to watch.
func TestSanitizerSample(t *testing.T) {
	onCards(t, func(t *testing.T, d *gpu.Device, real bool) {
		for _, line := range []string{"layer_norm bf16 5x2056", "sum f32 700x72 0", "argmax f16 2x9001", "batch_norm f16 5x6x136 0+2", "rms_norm_bwd bf16 37x520", "softmax bf16 72x17", "sum f16 16x257 0"} {
			s, err := scheduler.New(testkit.Program(t, line).Problem, d.Limits())
			testkit.Must(t, err)
			byRule, err := heuristics.Default(s)
			testkit.Must(t, err)
			reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
			configs, random := []scheduler.Config{byRule}, rand.New(rand.NewPCG(3, 3))
			for range map[bool]int{false: 1, true: 10}[real] {
				configs = append(configs, testkit.RandomConfig(s, s.Tilings(), random))
			}
			for _, config := range configs {
				c, err := measure.NewCandidate(s, config)
				testkit.Must(t, err)
				outputs, err := d.Run(t.Context(), s.Problem, c, reference.Inputs)
				testkit.Must(t, err)
				testkit.Must(t, reference.Check(outputs))
			}
		}
	})
}
