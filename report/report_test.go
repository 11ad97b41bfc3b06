package report

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

const markup = `</td><script>document.title='run'</script><img src="/beacon">`

func failed(c scheduler.Config, status measure.Status, reason string) db.Trial {
	return db.Trial{Config: c, Status: status, Reason: reason}
}

// twoNights has gains of 4 and 1, some failures, and markup in every text.
func twoNights(t testing.TB) *export.Selection {
	device := scheduler.H100
	device.Name, device.Simulated = "Made-up card "+markup, false
	d := tuned.New(t, device)
	const norm, sum, hopeless = "rms_norm bf16 8192x4096", "sum f32 8192x4096 0", "softmax f32 64x64"
	c := d.Ranked(norm)
	d.Add(norm, markup, tuned.Timed(c[0], 200), tuned.Timed(c[1], 100), failed(c[2], measure.Wrong, "y[7] is 1.5, not 2"))
	d.Now = d.Now.Add(24 * time.Hour)
	d.Add(norm, markup, tuned.Timed(c[3], 50), tuned.Timed(c[4], 70), failed(c[5], measure.Wrong, "y[901] is -3e-2, not 0"))
	disturbed := tuned.Timed(d.Ranked(sum)[0], 60)
	disturbed.Disturbed = true
	d.Add(sum, "", disturbed)
	d.Add(hopeless, "", failed(d.Ranked(hopeless)[0], measure.NotCompiled, markup))
	return d.Selection()
}

func render(t testing.TB, s *export.Selection, limit int) string {
	t.Helper()
	var page bytes.Buffer
	testkit.Must(t, Write(&page, s, limit))
	return strings.ReplaceAll(page.String(), "\u00a0", " ")
}

func wantInOrder(t *testing.T, page string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		_, rest, found := strings.Cut(page, phrase)
		if !found {
			t.Fatalf("the page lacks %q, or has it too early", phrase)
		}
		page = rest
	}
}

func TestThePageOpensWithGainsAndFailures(t *testing.T) {
	s := twoNights(t)
	page := render(t, s, DefaultLimit)
	wantInOrder(t, page, "was measured", "<b>2.00×</b>", "<b>110 µs</b> for all their calls, against 260 µs", "<b>2 of 3</b>", "8 trials",
		"latest run took 5 trials, from 2027-01-02 22:00", "1 problem a first answer, and made 1 other 2.00× as fast",
		"No winner for 1 problem", "every candidate failed, the first with compile error: &lt;/td&gt;",
		"3 trials failed", `wrong result<td class="n">2<td class="n">1<td>y[7] is 1.5, not 2`, "throttled", "sum f32 8192x4096 axes 0",
		"limit, 3350 GB/s", "Which parameters mattered", "50 µs", "±1.0%", "4.00×", "at trial 3 of 4", "__global__")
	if strings.Contains(page, "simulated") || strings.Contains(page, "has changed") {
		t.Error("the page casts doubt on a measured time of today's kernel")
	}
	if page != render(t, s, DefaultLimit) {
		t.Error("the same database gave another page")
	}
}

func TestALimitKeepsTheTotalsAndTheCostliestProblem(t *testing.T) {
	page := render(t, twoNights(t), 1)
	wantInOrder(t, page, "<b>2.00×</b>", "are in the totals", "<h3>sum</h3>")
	if n := strings.Count(page, "<details>"); n != 1 {
		t.Errorf("%d problems are listed", n)
	}
}

func TestAnEmptyDatabaseHasAPage(t *testing.T) {
	wantInOrder(t, render(t, tuned.New(t, scheduler.H100).Selection(), DefaultLimit), "<b>simulated</b>", "<b>0 of 0</b>", "Nothing failed")
}

func TestEffectsFindTheParameterThatSetsTheTime(t *testing.T) {
	var trials []db.Trial
	for _, vector := range []int{8, 1} {
		for threads := range 16 {
			trials = append(trials, tuned.Timed(scheduler.Config{Vector: vector, ReduceThreads: 32 * threads}, 10+20/float64(vector)))
		}
	}
	effects := effectsOf(trials, &db.Winner{Tuned: trials[0].Tuned()})
	if len(effects) != 2 || effects[0].Name != "vector_width" || math.Abs(effects[0].Explained-1) > 1e-9 || effects[0].Regret != 30/12.5 ||
		effects[1].Explained != 0 || effects[1].Regret != 1 {
		t.Errorf("got %+v", effects)
	}
}

func BenchmarkAMillionTrials(b *testing.B) {
	d := tuned.New(b, scheduler.H100)
	configs := d.Ranked("rms_norm bf16 8192x4096")
	for rows := range 1000 {
		e := d.Add(fmt.Sprintf("rms_norm bf16 %dx4096", 8192+rows), "", tuned.Timed(configs[0], 50))
		trials := make([]db.Trial, 999)
		for i := range trials {
			trials[i] = tuned.Timed(configs[i%len(configs)], 50+float64(i*37%41))
			trials[i].Toolchain, trials[i].When = e.Winner.Toolchain, d.Now
			e.Add(&trials[i])
		}
		testkit.Must(b, d.Save(*e, trials...))
	}
	for b.Loop() {
		testkit.Must(b, Write(io.Discard, d.Selection(), DefaultLimit))
	}
}
