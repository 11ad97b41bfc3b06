package sim_test

import (
	"math"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/measure/sim"
)

func profile(t *testing.T, line, config string, plants ...plant) (p sim.Profile, traffic float64) {
	t.Helper()
	s := testkit.Scheduler(t, line)
	k, err := lowering.Lower(s, testkit.Config(t, config), nil)
	testkit.Must(t, err)
	for _, plant := range plants {
		plant(k)
	}
	p, err = sim.Estimate(s.Device, k, s.Problem)
	testkit.Must(t, err)
	return p, float64(s.Problem.Traffic())
}

func TestASecondPassCostsDRAMOnlyBeyondL2(t *testing.T) {
	const streaming = `{"vector_width":8,"threads_reduction":256,"unroll_reduction":2}`
	for line, want := range map[string]float64{"rms_norm bf16 8192x4096": 1, "rms_norm bf16 2048x262144": 1.5, "sum bf16 2048x262144": 1} {
		if p, traffic := profile(t, line, streaming); math.Abs(p.DRAMBytes/traffic-want) > 0.01 {
			t.Errorf("%s moves %.3f times its size, want %g", line, p.DRAMBytes/traffic, want)
		}
	}
}

func TestCounts(t *testing.T) {
	p, _ := profile(t, "sum f32 4224x8192", `{"vector_width":4,"threads_reduction":256,"unroll_reduction":2}`)
	// 8 blocks of 256 threads on each of 132 multiprocessors, each thread with 2 loads of 16 bytes.
	if p.Resident != 8 || p.Occupancy != 1 || p.Waves != 4 || p.BytesInFlight != 8*256*32 || p.Barriers != 1 || p.BankConflicts != 0 {
		t.Errorf("got\n%s", p)
	}
	// A warp takes 4 steps of 2 loads and 8 additions, and a few instructions round them.
	if each := p.Instructions / (4224 * 8); each < 40 || each > 110 {
		t.Errorf("a warp takes %g instructions", each)
	}
}

func TestBankConflicts(t *testing.T) {
	const config = `{"threads_iter_dom":32,"threads_reduction":2}`
	strided := func(k *kir.Kernel) {
		k.Stages[0].Body = kir.Map(k.Stages[0].Body, func(e *kir.Expr) *kir.Expr {
			if e.Op != kir.Read || e.Buffer.Space != kir.Shared {
				return e
			}
			e.Buffer.Shape[0] = kir.Int(fusion.I32, 256)
			return e.Buffer.At(e.Args[0].Times(kir.Int(fusion.I32, 4)))
		})
	}
	if p, _ := profile(t, "sum f32 64x64 0", config); p.BankConflicts != 0 {
		t.Errorf("neighbouring words have %g conflicts", p.BankConflicts)
	}
	if p, _ := profile(t, "sum f32 64x64 0", config, strided); p.BankConflicts != 3*p.SharedAccesses {
		t.Errorf("every fourth word has %g conflicts in %g accesses, want 3 in each", p.BankConflicts, p.SharedAccesses)
	}
}

func TestTheEstimatePrefersWhatIsFast(t *testing.T) {
	for _, c := range []struct{ why, line, fast, slow string }{
		{"vectors", "sum bf16 8192x4096", `{"vector_width":8,"threads_reduction":128,"unroll_reduction":4}`, `{"threads_reduction":128}`},
		{"a full card", "sum f32 4194304", `{"vector_width":4,"threads_reduction":512,"unroll_reduction":4,"blocks_reduction":264}`, `{"vector_width":4,"threads_reduction":512,"unroll_reduction":4,"blocks_reduction":8}`},
		{"coalescing", "sum f32 65536x1024", `{"threads_reduction":128,"unroll_reduction":8}`, `{"threads_iter_dom":128,"unroll_reduction":8}`},
	} {
		fast, traffic := profile(t, c.line, c.fast)
		if slow, _ := profile(t, c.line, c.slow); slow.Micros < 1.5*fast.Micros || traffic/fast.Micros/1e3 > 3350 {
			t.Errorf("%s: %.1f us with, %.1f us without", c.why, fast.Micros, slow.Micros)
		}
	}
}
