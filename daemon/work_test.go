package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/scheduler"
)

const small, other = "sum f32 512x4096", "max f32 512x4096"

func TestTheQueueOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.card.allowed.Store(7)
	first, second := r.submit(20, small), r.submit(5, other)
	r.until(first, withTrials(7))
	r.restart()
	if again := r.submit(20, small); again != first || second != first+1 {
		t.Errorf("the same order is job %d and job %d, and the next is job %d", first, again, second)
	}
	r.card.allowed.Store(plenty)
	if a, b := r.ends(first, Done), r.ends(second, Done); a.Trials != 20 || a.Progress != 1 || b.Trials != 5 {
		t.Errorf("got %+v and %+v", a, b)
	}
	r.wantEachOnce(25)
	r.restart()
	results, err := r.Results(t.Context(), first)
	if err != nil || results.Problems[0].Stored != 7 || results.Problems[0].New != 13 || results.Problems[0].Tuned == nil {
		t.Errorf("got %+v (%v)", results, err)
	}
}

func TestEachPauseKeepsTheJobAndItsTrials(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.config.Window, _ = ParseWindow("22:00-06:00") })
	r.card.allowed.Store(0)
	id, trials := r.submit(20, small), 0
	for why, set := range map[string]func(bool){
		"outside the window 22:00-06:00": func(on bool) { r.clock.Store(map[bool]int64{true: int64(6 * time.Hour)}[on]) },
		"another process":                r.card.contended.Store,
		"there is no card":               func(on bool) { r.card.gone.Store(on); r.card.contended.Store(on) },
	} {
		trials += 3
		r.card.allowed.Store(3)
		r.until(id, withTrials(trials))
		set(true)
		r.until(id, waitingFor(why))
		set(false)
	}
	r.card.allowed.Store(plenty)
	r.ends(id, Done)
	r.wantEachOnce(20)
}

func TestABudgetIsNotRenewedByAPause(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.card.allowed.Store(2)
	o := order(0, small)
	o.Budget = Duration(50 * time.Millisecond)
	job, _, err := r.Submit(t.Context(), o)
	testkit.Must(t, err)
	r.until(job.ID, func(job Job) bool { return job.Trials > 0 })
	time.Sleep(time.Duration(o.Budget))
	r.restart()
	r.card.allowed.Store(plenty)
	if job = r.ends(job.ID, Done); job.Trials > 3 || job.Spent < o.Budget {
		t.Errorf("got %+v", job)
	}
}

func TestFaultsAreRetriedUntilTheyLast(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.card.faults.Store(maxFaults - 1)
	r.ends(r.submit(5, small), Done)
	r.card.faults.Store(maxFaults)
	doomed, next := r.submit(5, other), r.submit(6, small)
	if job := r.ends(doomed, Failed); !strings.Contains(job.Error, "fell off the bus") {
		t.Errorf("got %+v", job)
	}
	r.ends(next, Done)
	if job := r.ends(r.submit(6, "sum f32 1000000x1000000", small), Failed); !strings.HasPrefix(job.Error, "1 of 2 problems were not tuned") {
		t.Errorf("got %+v", job)
	}
}

func TestCancellingKeepsTheTrials(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.card.allowed.Store(4)
	running, queued := r.submit(20, small), r.submit(20, other)
	r.until(running, withTrials(4))
	for _, id := range []ID{queued, running, running} {
		if job, err := r.Cancel(t.Context(), id); err != nil || job.State != Cancelled {
			t.Fatalf("got %+v (%v)", job, err)
		}
	}
	r.restart()
	if results, err := r.Results(t.Context(), running); err != nil || results.Problems[0].New != 4 {
		t.Errorf("got %+v (%v)", results, err)
	}
	r.card.allowed.Store(plenty)
	r.ends(r.submit(20, small), Done)
	r.ends(queued, Cancelled)
	r.wantEachOnce(20)
}

func TestOldJobsAreDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.submit(1, small)
	r.ends(id, Done)
	r.d.queue.mutex.Lock()
	for i := range keptJobs {
		r.d.queue.slots = append(r.d.queue.slots, newSlot(Job{ID: id + 1 + ID(i), State: Done}))
	}
	r.d.queue.mutex.Unlock()
	last := r.ends(r.submit(1, small), Done)
	r.restart()
	if jobs := r.get[[]Job]("/v1/jobs"); len(jobs) != 1 || jobs[0].ID != last.ID {
		t.Errorf("got %+v", jobs)
	}
}

func TestIdleTimeGoesToTheMostWanted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lines := []string{"sum f32 8x2", "max f32 8x2", "min f32 8x2", "sum f32 1000000x1000000"}
	for i, asked := range []int{2, 1, 3, 4} {
		for range asked {
			r.get[answer.Result](queryPath(lines[i]))
		}
	}
	r.get[answer.Result](queryPath("prod f32 8x2") + "&device=sim:a100")
	r.card.allowed.Store(1)
	r.config.IdleLimit = 3
	r.restart()

	r.ends(1, Failed)
	r.get[answer.Result](queryPath(lines[3]))
	r.until(2, withTrials(1))
	user := r.submit(3, small)
	r.until(user, func(job Job) bool { return job.State == Running })
	r.card.allowed.Store(plenty)
	r.ends(user+1, Done)
	if got := r.get[answer.Result](queryPath(lines[2])); got.Match != heuristics.Exact {
		t.Errorf("got %+v", got)
	}
	if wishes := r.get[[]Wish]("/v1/wanted"); !slices.ContainsFunc(wishes, func(w Wish) bool { return w.Op == "max" && w.Asked == 1 }) {
		t.Errorf("beyond the limit, the wishes are %+v", wishes)
	}
	r.clock.Store(int64(day))
	r.ends(user+2, Done)
	var got []string
	for _, job := range r.get[[]Job]("/v1/jobs") {
		got = append(got, job.Problem)
	}
	if want := []string{lines[3], lines[2], small, lines[0], lines[1]}; !slices.Equal(got, want) {
		t.Errorf("the jobs were %q, want %q", got, want)
	}
}

func TestOnlySoManyWishesAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	q := new(question)
	for i := range maxWishes + 10 {
		q.wishKey[0], q.wishKey[1] = byte(i), byte(i>>8)
		r.d.wanted.note(q, midnight.Add(-time.Duration(i)))
	}
	r.d.wanted.note(q, midnight)
	r.restart()
	if wishes := r.d.wanted.ranked(); len(wishes) != maxWishes || wishes[0].Key != q.wishKey {
		t.Errorf("%d are kept, and the first is %+v", len(wishes), wishes[0])
	}
}

func TestAnswersFollowTheDatabase(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const near = "sum f32 600x4096"
	state := func(line string) string {
		got := r.get[answer.Result](queryPath(line))
		return fmt.Sprint(got.Match, " ", got.Stale != "")
	}
	expect := func(when, own, neighbour string) {
		t.Helper()
		if a, b := state(small), state(near); a != own || b != neighbour {
			t.Errorf("%s, the match and staleness are %q and %q, want %q and %q", when, a, b, own, neighbour)
		}
	}
	r.ends(r.submit(1, other), Done)
	expect("at first", "default false", "default false")
	r.ends(r.submit(5, small), Done)
	expect("once tuned", "exact false", "predicted false")
	if wishes := r.get[[]Wish]("/v1/wanted"); len(wishes) != 1 || wishes[0].Shape != "600x4096" {
		t.Errorf("once one is tuned, the wishes are %+v", wishes)
	}
	r.card.mutex.Lock()
	r.card.toolchain = "second"
	r.card.mutex.Unlock()
	r.ends(r.submit(1, other), Done)
	expect("with a new driver", "exact true", "predicted true")
	if _, response, page := r.request("GET", "/v1/report", ""); response.Header.Get("Autotune-Stale") == "" || !strings.Contains(page, "now has second") {
		t.Error("the report does not say that it is stale")
	}
	r.ends(r.submit(5, small), Done)
	expect("once tuned again", "exact false", "predicted false")
}

func TestWindows(t *testing.T) {
	for text, want := range map[string]string{
		"22:00-06:00": "00:00 05:59 22:00 23:59", "6:00 – 22:00": "06:00 21:59", "22:00-24:00": "22:00 23:59",
		"00:00-24:00": "00:00 05:59 06:00 21:59 22:00 23:59",
	} {
		w, err := ParseWindow(text)
		testkit.Must(t, err)
		inside := slices.DeleteFunc(strings.Fields("00:00 05:59 06:00 21:59 22:00 23:59"), func(clock string) bool {
			moment, _ := time.Parse("15:04", clock)
			return !w.Has(moment)
		})
		if got := strings.Join(inside, " "); got != want {
			t.Errorf("%s has %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{"22-6": "24-hour clock", "10pm-6am": "24-hour clock", "22:00": "two times", "25:00-06:00": "two times", "6:00-06:00": "ends as it begins"} {
		_, err := ParseWindow(text)
		testkit.WantError(t, err, want)
	}
}

func FuzzWindow(f *testing.F) {
	f.Add("22:00-06:00")
	f.Add("7:30 - 24:00")
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := ParseWindow(text); err == nil && w.String() != "" {
			if again, err := ParseWindow(w.String()); err != nil || again != w {
				t.Errorf("%q is %s, and that is %s (%v)", text, w, again, err)
			}
		}
	})
}

func TestRowsThatAreOneProblemAddUp(t *testing.T) {
	t.Parallel()
	r, o := newRig(t), order(3, "sum f32 32x512", "sum f32 2x16x512")
	o.Problems[0].Calls = new(1000.0)
	job, _, err := r.Submit(t.Context(), o)
	testkit.Must(t, err)
	job = r.ends(job.ID, Done)
	if entries, err := r.config.Store.Entries(r.config.Device); err != nil || entries[0].Calls != 1001 || job.Problems != 1 || job.Progress != 1 {
		t.Errorf("got %+v and %+v (%v)", job, entries, err)
	}
}

func TestAJobRunsOnlyOnTheDeviceThatItNames(t *testing.T) {
	t.Parallel()
	r, o := newRig(t), order(3, small)
	r.card.allowed.Store(0)
	o.Device = r.config.Device
	job, _, err := r.Submit(t.Context(), o)
	testkit.Must(t, err)
	r.config.Device, r.config.Card = scheduler.A100.Name, scheduler.A100
	r.restart()
	if job = r.ends(job.ID, Failed); !strings.Contains(job.Error, "it is for sim:h100") {
		t.Errorf("got %+v", job)
	}
}

func TestARangeIsStaleUntilItsRulesAreMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stale := func() bool { return r.get[answer.Result](queryPath("sum f32 7x512")).Stale != "" }
	r.ends(r.submit(2, "sum f32 4..8x512"), Done)
	r.card.mutex.Lock()
	r.card.toolchain = "second"
	r.card.mutex.Unlock()
	if r.ends(r.submit(2, "sum f32 4x512", "sum f32 5x512", "sum f32 6x512", "sum f32 8x512"), Done); !stale() {
		t.Error("it is not stale once its sizes are tuned again")
	}
	if r.ends(r.submit(2, "sum f32 4..8x512"), Done); stale() {
		t.Error("it is stale once it is tuned again")
	}
}
