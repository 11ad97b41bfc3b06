package gpu_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/standin/standintest"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure/gpu"
)

// watch collects the timed launches. They may be read between requests.
func watch(t *testing.T) func() []standin.Launch {
	t.Helper()
	seen := make(chan standin.Launch, 1<<16)
	standintest.Start(t, &standin.Server{Inject: func(l standin.Launch) standin.Fault {
		if l.Timed {
			seen <- l
		}
		return standin.None
	}})
	return func() (launches []standin.Launch) {
		for len(seen) > 0 {
			launches = append(launches, <-seen)
		}
		return launches
	}
}

func TestInputsRotateBeyondL2UnlessWarm(t *testing.T) {
	const inputBytes = 8 * 512 * 4
	launches := watch(t)
	for _, warm := range []bool{false, true} {
		d := open(t, gpu.Options{Warm: warm})
		newBench(t, d, smallProblem, 1).measure(t, 0)
		inputs := map[uint64]bool{}
		for _, l := range launches() {
			inputs[l.Args[0]] = true
		}
		cold := int64(len(inputs)*inputBytes) >= 3*standin.Card.L2Bytes
		if cold == warm || warm && len(inputs) != 1 || strings.HasSuffix(d.Limits().Name, gpu.WarmSuffix) != warm {
			t.Errorf("%s goes through %d inputs", d.Limits().Name, len(inputs))
		}
	}
}

func TestLosersAreDroppedEarlyAndFinalistsTakeTurns(t *testing.T) {
	launches := watch(t)
	b := newBench(t, open(t, gpu.Options{}), smallProblem, 2)
	contender := b.measure(t, 0)
	loser, err := b.Measure(t.Context(), b.candidates[0], contender.Micros/2)
	if err != nil || len(loser.Samples) != 3 || len(contender.Samples) != 11 {
		t.Errorf("a loser had %d samples and a contender %d (%v)", len(loser.Samples), len(contender.Samples), err)
	}
	launches()
	timings, err := b.Race(t.Context(), b.candidates)
	testkit.Must(t, err)
	turns := slices.CompactFunc(launches(), func(a, b standin.Launch) bool { return a.Kernel == b.Kernel })
	if len(turns) != 20 || len(timings[1].Samples) != 30 || timings[0].Micros > 1.02*contender.Micros || timings[0].Micros < contender.Micros/1.02 {
		t.Errorf("%d turns gave %v, after %v", len(turns), timings, contender.Micros)
	}
}

func TestDisturbedSamplesAreTakenAgainOrMarked(t *testing.T) {
	var throttles, others atomic.Int64
	standintest.Start(t, &standin.Server{
		Throttled: func() bool { return throttles.Add(-1) >= 0 },
		Others:    func() int { return int(others.Load()) },
	})
	b := newBench(t, open(t, gpu.Options{}), smallProblem, 1)
	throttles.Store(2)
	if r := b.measure(t, 0); r.Disturbed || throttles.Load() > 0 {
		t.Error("samples from a passing throttle were kept")
	}
	throttles.Store(1000)
	if !b.measure(t, 0).Disturbed {
		t.Error("a lasting throttle was not reported")
	}
	throttles.Store(0)
	others.Store(1)
	if !newBench(t, open(t, gpu.Options{}), smallProblem, 1).measure(t, 0).Disturbed {
		t.Error("another process was not reported")
	}
}

func TestAWholeTuneOnTwoCards(t *testing.T) {
	var used [2]atomic.Bool
	server := standintest.Start(t, &standin.Server{Inject: func(l standin.Launch) standin.Fault { used[l.Card].Store(true); return standin.None }})
	dir := t.TempDir()
	workload := filepath.Join(dir, "w.csv")
	testkit.Must(t, os.WriteFile(workload, []byte("op,dtype,shape\nrms_norm,bf16,16x256\nsum,f32,65536x65536\nmax,f32,5000\n"), 0o600))
	autotune := func(args ...string) (string, error) {
		out, err := exec.Command(testkit.Root("bin/autotune"), append(args, "--db", filepath.Join(dir, "t.db"))...).CombinedOutput()
		return string(out), err
	}
	out, err := autotune("tune", workload, "--trials", "6", "--device", "cuda:0,1")
	if err == nil || strings.Count(out, "6 new, 0 stored") != 2 || !strings.Contains(out, "sum f32 65536x65536: it needs 17.2 GB") {
		t.Errorf("%v:\n%s", err, out)
	}
	if !used[0].Load() || !used[1].Load() || !settled(server, 0) {
		t.Error("a card was idle, or a worker is still there")
	}
	if out, _ = autotune("tune", workload, "--trials", "6"); strings.Count(out, "0 new, 6 stored") != 2 {
		t.Errorf("the second run, on the card that auto finds:\n%s", out)
	}
	out, err = autotune("query", "--op", "max", "--dtype", "f32", "--shape", "5000", "--json")
	if err != nil || !strings.Contains(out, `"match":"exact","timing":"simulated"`) {
		t.Errorf("%v: %s", err, out)
	}
	t.Setenv("AUTOTUNE_NVRTC", filepath.Join(dir, "missing.so"))
	if out, err = autotune("tune", workload); err == nil || !strings.Contains(out, "cannot load NVRTC") || strings.Contains(out, "simulated") {
		t.Errorf("with a GPU and no NVRTC, %v: %s", err, out)
	}
}
