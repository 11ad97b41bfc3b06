package tuner_test

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/tuner"
)

// formula is a device whose times are a function of the problem and the configuration.
type formula struct {
	instant
	card   scheduler.Device
	micros func(s *scheduler.Scheduler, c scheduler.Config) float64
	// takes is how long a trial keeps the card.
	takes time.Duration

	open *scheduler.Scheduler
	// history has the shape of each trial, in order.
	history []string
}

func newFormula(micros func(*scheduler.Scheduler, scheduler.Config) float64) *formula {
	return &formula{toolchain: "first", card: scheduler.H100, micros: micros}
}

func (d *formula) Limits() scheduler.Device { return d.card }

func (d *formula) Open(_ context.Context, s *scheduler.Scheduler) (measure.Session, error) {
	d.open = s
	return d, nil
}

func (d *formula) Measure(_ context.Context, c *measure.Candidate, _ float64) (measure.Result, error) {
	time.Sleep(d.takes)
	d.history = append(d.history, d.open.Problem.Shape.String())
	return measure.Result{Micros: d.micros(d.open, c.Config)}, nil
}

func (*formula) Race(context.Context, []*measure.Candidate) ([]measure.Timing, error) {
	return nil, nil
}

func (d *formula) trialsOf(shape string) (n int) {
	for _, s := range d.history {
		if s == shape {
			n++
		}
	}
	return n
}

// off is how many doublings a size is from its ideal.
func off(size int, ideal float64) float64 { return math.Abs(math.Log2(float64(size) / ideal)) }

// perverse likes what the default rule does not.
func perverse(_ *scheduler.Scheduler, c scheduler.Config) float64 {
	return 100 * (1 + 0.1*(off(c.Vector, 8)+off(c.ReduceThreads, 512)+off(c.KeptThreads, 2)+off(c.KeptUnroll, 2)))
}

func newModelTuner(t testing.TB, d measure.Device) *tuner.Tuner {
	tu := newTuner(t, d)
	tu.Strategy, tu.MinGain = search.Model, 0.01
	return tu
}

func TestASearchStopsByItselfAndStaysStopped(t *testing.T) {
	tu := newModelTuner(t, newFormula(perverse))
	first := tune(t, tu, 0)
	if first.Entry.Winner.Micros != 100 || first.New > first.Entry.Stopped.Space/3 {
		t.Errorf("%d trials of %+v found %+v", first.New, first.Entry.Stopped, first.Entry.Winner)
	}
	if again := tune(t, tu, 0); again.New != 0 || again.Stored != first.New {
		t.Errorf("a second run made %d trials", again.New)
	}
	tu.MinGain = 0
	if more := tune(t, tu, first.New+5); more.New != 5 {
		t.Errorf("told not to stop, it made %d trials", more.New)
	}
}

func TestASearchStartsFromItsRelatives(t *testing.T) {
	const target, few = "rms_norm bf16 8192x4096", 4
	measured := scheduler.A100
	measured.Name, measured.Simulated = "a real card", false
	for name, c := range map[string]struct {
		relative string
		card     scheduler.Device
		helps    bool
	}{
		"another shape": {"rms_norm bf16 3000x4096", scheduler.H100, true},
		"another type":  {"rms_norm f32 8192x4096", scheduler.H100, true},
		"another card":  {target, scheduler.A100, true},
		"measured":      {target, measured, false},
		"other axes":    {"rms_norm bf16 8192x4096 0", scheduler.H100, false},
	} {
		d := newFormula(perverse)
		d.card = c.card
		tu := newModelTuner(t, d)
		tu.Trials = 60
		_, err := tu.Tune(t.Context(), problems(t, c.relative))
		testkit.Must(t, err)
		d.card = scheduler.H100
		if got := tune(t, tu, few).Entry.Winner.Micros; got == 100 != c.helps {
			t.Errorf("%s: the best of %d trials takes %g", name, few, got)
		}
	}
}

func TestEveryProblemIsAnsweredBeforeAnyIsRefined(t *testing.T) {
	d := newFormula(perverse)
	tu := newModelTuner(t, d)
	tu.Trials = 20
	list := problems(t, "sum f32 512x1024", "sum f32 512x2048", "sum f32 512x4096")
	list[0].Calls = 1000
	outcomes, err := tu.Tune(t.Context(), list)
	testkit.Must(t, err)
	want := []string{"512x1024", "512x4096", "512x2048", "512x1024"}
	if visits := slices.Compact(slices.Clone(d.history)); len(visits) != 6 || !slices.Equal(visits[:4], want) {
		t.Errorf("the card went to %v", visits)
	}
	for _, o := range outcomes {
		if o.New != 20 || o.Stored != 0 || o.Entry.Calls != o.Problem.Calls {
			t.Errorf("%s: %+v, with %g calls", o.Problem.Label, o.Tally, o.Entry.Calls)
		}
	}
}

func TestABudgetGoesWhereMostTimeCanBeSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const busy, idle, atPeak = "4096x4096", "4096x4224", "4096x4352"
		d := newFormula(func(s *scheduler.Scheduler, _ scheduler.Config) float64 {
			if s.Problem.Shape.String() == atPeak {
				return float64(s.Problem.Traffic()) / s.Device.BandwidthGBs / 1e3
			}
			return 100
		})
		d.takes = time.Second
		tu := newTuner(t, d)
		tu.Budget = 200 * time.Second
		list := problems(t, "sum f32 "+idle, "sum f32 "+atPeak, "sum f32 "+busy)
		list[1].Calls, list[2].Calls = 4, 4
		start := time.Now()
		_, err := tu.Tune(t.Context(), list)
		testkit.Must(t, err)
		if took := time.Since(start); took < tu.Budget || took > tu.Budget+d.takes {
			t.Errorf("it took %s", took)
		}
		if a, b, c := d.trialsOf(busy), d.trialsOf(idle), d.trialsOf(atPeak); a < 3*b || b < 2*c || c == 0 {
			t.Errorf("the busy problem had %d trials, the idle one %d, and the one at the peak %d", a, b, c)
		}
	})
}

func TestTimeAddsTrialsUnlessTheWinnerIsStale(t *testing.T) {
	d := newFormula(perverse)
	tu := newTuner(t, d)
	e := tune(t, tu, 1).Entry
	ideal := testkit.Config(t, `{"vector_width":8,"threads_reduction":512,"threads_iter_dom":2,"unroll_iter_dom":2}`)
	for _, c := range []struct {
		toolchain string
		trials    int
	}{{"second", 1}, {"first", 2}, {"first", 2}} {
		d.toolchain = c.toolchain
		testkit.Must(t, tu.Time(t.Context(), e, []scheduler.Config{ideal, ideal, {}}))
		if e.Trials != c.trials || e.Winner.Config == ideal != (c.trials == 2) {
			t.Errorf("under the %s toolchain: %d trials, won by %v", c.toolchain, e.Trials, e.Winner.Config)
		}
	}
}

// BenchmarkModel is the host's time for each candidate of a search with relatives,
// when compiling and timing cost nothing.
func BenchmarkModel(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(tuner.GCPercent))
	tu := newModelTuner(b, newFormula(perverse))
	tu.MinGain, tu.Trials = 0, 200
	for rows := 64; b.Loop(); rows++ {
		_, err := tu.Tune(b.Context(), problems(b, fmt.Sprintf("softmax bf16 %dx32768", rows)))
		testkit.Must(b, err)
	}
	b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(tu.Trials*b.N), "ms/candidate")
}
