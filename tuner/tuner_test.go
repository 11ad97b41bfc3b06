package tuner_test

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/tuner"
	"github.com/autotune-dev/autotune/workload"
)

// instant is a device that answers at once, with times that a test chooses.
type instant struct {
	toolchain string
	disturbed bool
	// micros gives the n-th candidate's time, from 0. One of 0 fails.
	micros func(n int) (float64, error)
	// race gives a finalist's time in the finals, from its first.
	race func(first float64) float64

	mutex    sync.Mutex
	trying   scheduler.Config
	measured []scheduler.Config
	times    map[scheduler.Config]float64
}

func newInstant(micros func(n int) (float64, error)) *instant {
	return &instant{toolchain: "first", micros: micros, race: func(first float64) float64 { return first }, times: map[scheduler.Config]float64{}}
}

func (*instant) Limits() scheduler.Device           { return scheduler.H100 }
func (d *instant) Toolchain() string                { return d.toolchain }
func (*instant) Parallelism() int                   { return 1 }
func (*instant) Contended() bool                    { return false }
func (*instant) Close() error                       { return nil }
func (*instant) Compile([]*measure.Candidate) error { return nil }

func (d *instant) Open(context.Context, *scheduler.Scheduler) (measure.Session, error) { return d, nil }

func (*instant) Run(context.Context, *fusion.Problem, *measure.Candidate, []fusion.Data) ([]fusion.Data, error) {
	return nil, errors.ErrUnsupported
}

func (d *instant) Measure(_ context.Context, c *measure.Candidate, _ float64) (measure.Result, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.trying = c.Config
	micros, err := d.micros(len(d.measured))
	if err != nil {
		return measure.Result{}, err
	}
	if d.measured, d.times[c.Config] = append(d.measured, c.Config), micros; micros == 0 {
		return measure.Failed(measure.Wrong, errors.New("planted")), nil
	}
	return measure.Result{Timing: measure.Summarize([]float64{micros}, d.disturbed)}, nil
}

func (d *instant) Race(_ context.Context, finalists []*measure.Candidate) (timings []measure.Timing, _ error) {
	for _, c := range finalists {
		if d.race(d.times[c.Config]) == 0 {
			return nil, errors.New("a fault")
		}
		var samples []float64
		for i := range 15 {
			samples = append(samples, d.race(d.times[c.Config])*(1+float64(i-7)/700))
		}
		timings = append(timings, measure.Summarize(samples, d.disturbed))
	}
	return timings, nil
}

func newTuner(t testing.TB, devices ...measure.Device) *tuner.Tuner {
	t.Helper()
	store, err := db.Open(filepath.Join(t.TempDir(), "test.db"))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, store.Close()) })
	return &tuner.Tuner{Store: store, Devices: devices, Log: zerolog.Nop()}
}

func problems(t testing.TB, lines ...string) (list []workload.Problem) {
	t.Helper()
	for _, line := range lines {
		list = append(list, workload.Problem{Program: testkit.Program(t, line), Calls: 1})
	}
	return list
}

func tune(t testing.TB, tu *tuner.Tuner, trials int) tuner.Outcome {
	t.Helper()
	tu.Trials = trials
	outcomes, err := tu.Tune(t.Context(), problems(t, "rms_norm bf16 8192x4096"))
	testkit.Must(t, err)
	return outcomes[0]
}

func falling(n int) (float64, error) { return 1e4 / float64(n+1), nil }

func TestNoTrialIsRepeatedUntilTheToolchainChanges(t *testing.T) {
	d := newInstant(falling)
	tu := newTuner(t, d)
	for _, run := range []struct {
		strategy            search.Kind
		toolchain           string
		trials, new, stored int
	}{
		{search.Random, "first", 20, 20, 0}, {search.Random, "first", 20, 0, 20}, {search.Exhaustive, "first", 50, 30, 20},
		{search.Exhaustive, "first", 10, 0, 50}, {search.Exhaustive, "second", 10, 10, 0}, {search.Exhaustive, "first", 50, 0, 50},
	} {
		tu.Strategy, d.toolchain = run.strategy, run.toolchain
		if o := tune(t, tu, run.trials); o.New != run.new || o.Stored != run.stored || o.Entry.Winner.Toolchain != run.toolchain {
			t.Errorf("%+v: %d new and %d stored, won under %s", run, o.New, o.Stored, o.Entry.Winner.Toolchain)
		}
	}
	if len(d.measured) != 60 || len(d.times) != 50 {
		t.Errorf("%d measurements of %d configurations, want 60 of 50", len(d.measured), len(d.times))
	}
}

func TestTheFinalsOverruleALuckyTime(t *testing.T) {
	d := newInstant(func(n int) (float64, error) { return []float64{100, 0, 50, 80, 90, 95, 96, 97}[n], nil })
	d.race = func(first float64) float64 { return map[bool]float64{true: 85, false: first}[first == 50] }
	o := tune(t, newTuner(t, d), 8)
	if w := o.Entry.Winner; w.Micros != 80 || o.Failed != 1 {
		t.Errorf("the winner is %+v, with %d failures", w, o.Failed)
	}
}

func TestAFinalistThatFailsIsBlamedAndTheRestRace(t *testing.T) {
	d := newInstant(func(n int) (float64, error) { return []float64{100, 50, 80, 0}[n], nil })
	d.race = func(first float64) float64 { return map[bool]float64{false: first}[first == 50] }
	if o := tune(t, newTuner(t, d), 3); o.Entry.Winner.Micros != 80 || o.Failed != 1 {
		t.Errorf("the winner is %+v, with %d failures", o.Entry.Winner, o.Failed)
	}
}

func TestDisturbedTrialsAreTakenAgain(t *testing.T) {
	d := newInstant(func(n int) (float64, error) { return float64(10 + n), nil })
	tu := newTuner(t, d)
	for _, d.disturbed = range []bool{true, false} {
		if o := tune(t, tu, 4); o.New != 4 || o.Entry.Winner.Disturbed != d.disturbed {
			t.Errorf("%d new trials, and the winner %+v", o.New, o.Entry.Winner)
		}
	}
}

func TestAnIncumbentFallsOnlyToAClearWin(t *testing.T) {
	tu := newTuner(t, newInstant(func(n int) (float64, error) { return []float64{100, 99.9, 90}[n], nil }))
	for trials, want := range []float64{100, 100, 90} {
		if got := tune(t, tu, trials+1).Entry.Winner.Micros; got != want {
			t.Errorf("after %d trials the winner takes %g, want %g", trials+1, got, want)
		}
	}
}

func TestARunThatIsCutShortKeepsItsTrialsAndItsBest(t *testing.T) {
	broken := errors.New("the card is gone")
	d := newInstant(func(n int) (float64, error) {
		if n == 7 {
			return 0, broken
		}
		return falling(n)
	})
	tu := newTuner(t, d)
	list := problems(t, "rms_norm bf16 8192x4096")
	if _, err := tu.Tune(t.Context(), list); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	entry, err := tu.Store.Find(scheduler.H100.Name, list[0].Problem.Key())
	if err != nil || entry.Trials != 7 || entry.Winner.Config != d.measured[6] {
		t.Fatalf("the entry is %+v (%v)", entry, err)
	}
	d.micros = falling
	if o := tune(t, tu, 10); o.New != 3 || o.Stored != 7 {
		t.Errorf("%d new and %d stored", o.New, o.Stored)
	}
}

func TestAProblemWithNoWinnerDoesNotStopTheRest(t *testing.T) {
	tu := newTuner(t, newInstant(func(n int) (float64, error) { return float64(n / 3), nil }))
	tu.Trials = 3
	outcomes, err := tu.Tune(t.Context(), problems(t, "sum f32 64x128", "sum f32 64x64"))
	testkit.Must(t, err)
	testkit.WantError(t, outcomes[0].Err, "every candidate failed, the first with wrong result: planted")
	if outcomes[0].Entry.Winner != nil || outcomes[1].Entry.Winner == nil {
		t.Errorf("got %+v", outcomes)
	}
}

func TestASpentBudgetStillGivesEveryProblemAnAnswer(t *testing.T) {
	tu := newTuner(t, newInstant(falling), newInstant(falling))
	tu.Budget = time.Nanosecond
	outcomes, err := tu.Tune(t.Context(), problems(t, "sum f32 64x64", "sum f32 64x128", "max f32 8x8"))
	testkit.Must(t, err)
	for _, o := range outcomes {
		if o.New != 1 || o.Entry.Winner.DefaultMicros != o.Entry.Winner.Micros {
			t.Errorf("%s had %d trials, and the winner %+v", o.Problem.Label, o.New, o.Entry.Winner)
		}
	}
}

// BenchmarkPool is the rate at which candidates are lowered, printed, passed
// through the pool and stored, when compiling and timing cost nothing.
func BenchmarkPool(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(tuner.GCPercent))
	trials := 0
	for b.Loop() {
		trials += tune(b, newTuner(b, newInstant(falling)), 0).New
	}
	b.ReportMetric(float64(trials)/b.Elapsed().Seconds(), "candidates/s")
}

func TestAfterAChangeOfToolchainTheOldBestGoFirst(t *testing.T) {
	for name, c := range map[string]struct {
		runnerUp float64
		keeps    bool
	}{"a near tie": {99.9, true}, "a clear win": {90, false}} {
		d := newInstant(falling)
		tu := newTuner(t, d)
		tu.Strategy = search.Model
		tune(t, tu, 20)
		best := slices.Clone(d.measured[15:])
		slices.Reverse(best)
		d.toolchain, d.measured = "second", nil
		d.micros = func(int) (float64, error) {
			return cmp.Or(map[scheduler.Config]float64{best[0]: 100, best[1]: c.runnerUp}[d.trying], 200), nil
		}
		o := tune(t, tu, 10)
		if slices.ContainsFunc(d.measured[:5], func(c scheduler.Config) bool { return !slices.Contains(best, c) }) || o.New != 10 || o.Entry.Trials != 30 {
			t.Errorf("%s: %d new trials of %d, first %v, want %v", name, o.New, o.Entry.Trials, d.measured[:5], best)
		}
		if w := o.Entry.Winner; (w.Config == best[0]) != c.keeps || w.Toolchain != "second" {
			t.Errorf("%s: the winner is %+v", name, w)
		}
	}
}

func TestOldTrialsGuideTheSearchAfterAChangeOfToolchain(t *testing.T) {
	// Only the times say that this parameter matters, and the default rule does not expect it.
	slow := func(c scheduler.Config) bool { return c.KeptUnroll != 2 }
	d := newInstant(nil)
	d.micros = func(int) (float64, error) { return map[bool]float64{true: 200, false: 100}[slow(d.trying)], nil }
	tu := newTuner(t, d)
	tu.Strategy = search.Random
	tune(t, tu, 100)
	d.toolchain, d.measured, tu.Strategy = "second", nil, search.Model
	tune(t, tu, 15)
	if fast := slices.DeleteFunc(d.measured[5:], slow); len(fast) < 3 {
		t.Errorf("%d of the 10 trials after the old best are fast", len(fast))
	}
}
