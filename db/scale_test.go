package db_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

var largeTrials = flag.Int("trials", 1_000_000, "the size of BenchmarkScale's large database")

const trialsEach = 1000

// shapeOf spreads problems over four ops and a grid of shapes. An odd one lies between
// them, where even the small database has all the neighbours that a prediction reads.
func shapeOf(i, odd int) string {
	return fmt.Sprintf("%s bf16 %dx%d", []string{"sum", "softmax", "rms_norm", "layer_norm"}[i%4], 1024+64*(i/4/5)+odd, 2048+256*(i/4%5))
}

// grow writes as a run with a budget does: every problem gets a first answer, and then
// each gets the rest of its trials, and finals for five of them.
func grow(b *testing.B, problems int) string {
	path, random := filepath.Join(b.TempDir(), "scale.db"), rand.New(rand.NewPCG(1, 2))
	store := open(b, path)
	spaces := make([][]scheduler.Config, 100)
	for i := range spaces {
		spaces[i] = testkit.Scheduler(b, shapeOf(i, 0)).Space()
	}
	for _, count := range []int{16, trialsEach - 16} {
		for i := range problems {
			e, err := store.Enter(scheduler.H100, testkit.Program(b, shapeOf(i, 0)), "")
			testkit.Must(b, err)
			trials, space := make([]db.Trial, count), spaces[i%len(spaces)]
			for j := range trials {
				t := &trials[j]
				*t = randomTrial(random)
				t.Config, t.Toolchain, t.Micros = space[random.IntN(len(space))], "toolchain", 10+90*random.Float64()
				if e.Add(t); j < 5 {
					samples := make([]float64, 50)
					for k := range samples {
						samples[k] = 9 + random.Float64()
					}
					t.Result = measure.Result{Timing: measure.Summarize(samples, false)}
				}
				for k := range t.Kernel {
					t.Kernel[k] = byte(random.Uint32())
				}
			}
			e.Winner = &db.Winner{Tuned: trials[0].Tuned(), Trial: trials[0].Number, Toolchain: "toolchain"}
			testkit.Must(b, store.Save(*e, trials...))
		}
	}
	testkit.Must(b, store.Close())
	return path
}

func diskReads() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are valid
	return usage.Majflt
}

// BenchmarkScale compares lookups in a database of 100,000 trials and in one of -trials.
// They come in random order, so that a busy host slows both alike.
func BenchmarkScale(b *testing.B) {
	type subject struct {
		*db.Store
		name     string
		problems int
	}
	var subjects []subject
	var path string
	for i, trials := range []int{100_000, *largeTrials} {
		path = grow(b, trials/trialsEach)
		store, err := db.OpenReadOnly(path)
		testkit.Must(b, err)
		defer store.Close()
		subjects = append(subjects, subject{store, []string{"small", "large"}[i], trials / trialsEach})
	}
	start := time.Now()
	wantSound(b, path) // which also brings it into the page cache
	checking, before := time.Since(start), diskReads()
	random, times := rand.New(rand.NewPCG(3, 4)), map[string][]time.Duration{}
	for b.Loop() {
		s, odd := subjects[random.IntN(2)], random.IntN(2)
		sched, match := testkit.Scheduler(b, shapeOf(random.IntN(s.problems), odd)), []heuristics.Match{heuristics.Exact, heuristics.Predicted}[odd]
		start := time.Now()
		v, err := s.Vicinity(sched)
		testkit.Must(b, err)
		answer, err := v.Table.Lookup(sched.Problem)
		unit := fmt.Sprintf("%s-%s-us", match, s.name)
		if times[unit] = append(times[unit], time.Since(start)); err != nil || answer.Match != match {
			b.Fatalf("got %v (%v), want %v", answer.Match, err, match)
		}
	}
	for unit, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1e6, unit)
	}
	info, err := os.Stat(path)
	testkit.Must(b, err)
	b.ReportMetric(float64(info.Size())/float64(*largeTrials), "file-B/trial")
	b.ReportMetric(checking.Seconds(), "check-s")
	b.ReportMetric(float64(diskReads()-before), "major-faults")
}
