package db_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestAVicinityAnswersAsTheWholeTableDoes(t *testing.T) {
	d, random := tuned.New(t, scheduler.H100), rand.New(rand.NewPCG(1, 2))
	draw := func() string {
		return fmt.Sprintf("%s f32 %dx%d", []string{"sum", "max", "softmax"}[random.IntN(3)], 2<<random.IntN(10), 64*(1+random.IntN(6)))
	}
	for i := range 90 {
		line := draw()
		if i%6 == 0 { // an entry with no winner
			d.Add(line, "")
			continue
		}
		ranked := d.Ranked(line)
		d.Add(line, "", tuned.Timed(ranked[random.IntN(9)], 10+random.Float64()), tuned.Timed(ranked[9+random.IntN(9)], 10+random.Float64()))
	}
	whole, err := d.Table(d.Device)
	testkit.Must(t, err)
	matches := map[heuristics.Match]int{}
	for range 200 {
		line := draw()
		s := testkit.Scheduler(t, line)
		v, err := d.Vicinity(s)
		testkit.Must(t, err)
		want, err := whole.Lookup(s.Problem)
		testkit.Must(t, err)
		if got, err := v.Table.Lookup(s.Problem); err != nil || !reflect.DeepEqual(got, want) || len(v.Near) > heuristics.Neighbours {
			t.Errorf("%s: got %+v, want %+v (%v)", line, got.Prediction, want.Prediction, err)
		}
		matches[want.Match]++
	}
	if matches[heuristics.Exact] < 20 || matches[heuristics.Predicted] < 20 {
		t.Errorf("the matches were %v", matches)
	}
}

func TestAFileFromBeforeRangesTakesThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "old.db")
	old, err := os.ReadFile("testdata/format-1.bolt")
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(path, old, 0o600))
	s := testkit.Scheduler(t, "rms_norm bf16 100x4096")
	lookUp := func(store *db.Store) heuristics.Match {
		t.Helper()
		defer store.Close()
		v, err := store.Vicinity(s)
		testkit.Must(t, err)
		answer, err := v.Table.Lookup(s.Problem)
		testkit.Must(t, err)
		return answer.Match
	}
	store, err := db.OpenReadOnly(path)
	if testkit.Must(t, err); lookUp(store) != heuristics.ByRule {
		t.Error("it has an answer from nowhere")
	}

	r := &db.Range{Range: heuristics.NewRange(s.Problem.WithShape(fusion.Shape{2, 4096}), s.Problem), Device: scheduler.H100.Name}
	r.Kernels, r.Rules = []heuristics.Kernel{{Config: sampleTrials()[0].Config, Shape: r.Hi}}, []heuristics.Rule{{UpTo: r.Hi, Multiple: 1}}
	store, err = db.Open(path)
	testkit.Must(t, err)
	if testkit.Must(t, store.SaveRange(r)); lookUp(store) != heuristics.Predicted {
		t.Error("the range does not answer")
	}
	if _, _, trials, err := read(t, path); err != nil || len(trials) != len(sampleTrials()) {
		t.Errorf("%d of its trials are left (%v)", len(trials), err)
	}
}
