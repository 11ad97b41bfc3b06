package db_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

var seeds = flag.Uint64("seeds", 8, "how many sets of shards to merge")

// merged is the path of a new database.
func merged(t *testing.T, paths ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "merged.db")
	_, err := db.Merge(t.Context(), out, paths...)
	testkit.Must(t, err)
	return out
}

// shards overlap: each starts from nothing, or from a merge of some before it.
func shards(t *testing.T, random *rand.Rand) (paths []string) {
	// The first two are one problem, written differently.
	lines := []string{"sum f32 8x64", "sum f32 2x4x64", "sum f32 9x64", "softmax f16 8x64", "rms_norm f32 4x4 1 eps=0.5", "rms_norm f32 4x4"}
	for range 3 {
		path := merged(t, slices.DeleteFunc(slices.Clone(paths), func(string) bool { return random.IntN(2) == 0 })...)
		store := open(t, path)
		for range random.IntN(7) {
			device := []scheduler.Device{scheduler.H100, scheduler.H100, scheduler.A100}[random.IntN(3)]
			program := testkit.Program(t, lines[random.IntN(len(lines))])
			if e := search(t, store, random, device, program, []string{"", "", "a", "b"}[random.IntN(4)], random.IntN(3)*random.IntN(9)); random.IntN(3) == 0 {
				cover(t, store, e, random.IntN(12))
				testkit.Must(t, store.Use(device.Name, fmt.Sprint("toolchain ", random.IntN(2))))
			}
		}
		testkit.Must(t, store.Close())
		paths = append(paths, path)
	}
	return paths
}

func TestMergeIsIdempotentCommutativeAndAssociative(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := shards(t, rand.New(rand.NewPCG(seed, 0)))
			a, b, c := p[0], p[1], p[2]
			all := merged(t, a, b, c)
			want, inPlace := exported(t, all), merged(t, c)
			for _, path := range []string{a, inPlace, b, a} {
				_, err := db.Merge(t.Context(), inPlace, path)
				testkit.Must(t, err)
			}
			for name, path := range map[string]string{
				"c+b+a": merged(t, c, b, a), "b+a+c+a": merged(t, b, a, c, a), "in place": inPlace,
				"(a+b)+c": merged(t, merged(t, a, b), c), "a+(b+c)": merged(t, a, merged(t, b, c)),
				"all+b": merged(t, all, b), "all+all": merged(t, all, all),
			} {
				if exported(t, path) != want {
					t.Errorf("%s differs from a+b+c", name)
				}
			}
			have := takes(t, all)
			for _, path := range p {
				for trial := range takes(t, path) {
					if !have[trial] {
						t.Errorf("%s is lost", trial)
					}
				}
			}
			wantSound(t, all)
		})
	}
}

// takes is the trials of a database, without what the finals change.
func takes(t *testing.T, path string) map[string]bool {
	store, err := db.OpenReadOnly(path)
	testkit.Must(t, err)
	defer store.Close()
	all := map[string]bool{}
	for _, device := range scheduler.Simulated {
		entries, err := store.Entries(device.Name)
		testkit.Must(t, err)
		for _, e := range entries {
			trials, err := store.Trials(&e)
			testkit.Must(t, err)
			for _, trial := range trials {
				all[fmt.Sprint(device.Name, e.Key(), trial.Kernel, trial.Toolchain, trial.When)] = true
			}
		}
	}
	return all
}

func TestTheWinnerOfAMerge(t *testing.T) {
	trial := func(kernel byte, toolchain string, second time.Duration, micros float64) db.Trial {
		t := sampleTrials()[0]
		t.Kernel[0], t.Toolchain, t.When, t.Timing = kernel, toolchain, t.When.Add(second*time.Second), measure.Timing{Micros: micros}
		if micros == 0 {
			t.Result = measure.Failed(measure.Hung, errors.New("it hung"))
		}
		return t
	}
	// A shard's winner is its first trial.
	shard := func(trials ...db.Trial) string {
		path := filepath.Join(t.TempDir(), "shard.db")
		store := open(t, path)
		e, err := store.Enter(scheduler.H100, testkit.Program(t, problem), "")
		testkit.Must(t, err)
		for i := range trials {
			e.Add(&trials[i])
		}
		e.Settled, e.Winner = e.Trials, &db.Winner{Tuned: trials[0].Tuned(), Trial: 1, Toolchain: trials[0].Toolchain}
		testkit.Must(t, errors.Join(store.Save(*e, trials...), store.Close()))
		return path
	}
	slow, fast := trial(1, "old", 1, 20), trial(2, "old", 2, 10)
	for name, c := range map[string]struct {
		shards  []string
		want    float64
		settled bool
	}{
		"the faster":                  {[]string{shard(slow), shard(fast)}, 10, false},
		"that of a file with both":    {[]string{shard(slow, fast), shard(fast)}, 20, true},
		"that of the later toolchain": {[]string{shard(fast), shard(trial(3, "new", 3, 30))}, 30, false},
		"none that failed elsewhere":  {[]string{shard(fast), shard(slow, trial(2, "old", 3, 0))}, 20, false},
		"none that failed its finals": {[]string{shard(fast), shard(slow, trial(2, "old", 2, 0))}, 20, true},
	} {
		_, e, _, err := read(t, merged(t, c.shards...))
		if testkit.Must(t, err); e.Winner.Micros != c.want || (e.Settled == e.Trials) != c.settled {
			t.Errorf("want %s, got %+v of %+v", name, e.Winner, e)
		}
	}
}

func TestAMergeThatFailsChangesNothing(t *testing.T) {
	good, dir := sample(t, 3, 40), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	files := map[string][]byte{
		"old.db": contents(t, "testdata/format-1.bolt"), "empty.db": {}, "text.db": []byte("op,dtype,shape\n"),
		"flipped.db":   bytes.ReplaceAll(contents(t, good), []byte("it hung"), []byte("it sang")),
		"truncated.db": contents(t, good)[:5*pageSize],
	}
	for name, data := range files {
		testkit.Must(t, os.WriteFile(at(name), data, 0o600))
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, into := range []string{"old.db", "new.db"} {
		for _, bad := range []string{"missing.db", "empty.db", "text.db", "flipped.db", "truncated.db", "."} {
			_, err := db.Merge(t.Context(), at(into), good, at(bad))
			testkit.WantError(t, err, at(bad))
		}
		_, err := db.Merge(cancelled, at(into), good)
		testkit.WantError(t, err, "canceled")
	}
	for _, into := range []string{"text.db", "flipped.db", "truncated.db", "missing/new.db"} {
		_, err := db.Merge(t.Context(), at(into), good)
		testkit.WantError(t, err, at(into))
	}
	left := map[string][]byte{}
	names, err := os.ReadDir(dir)
	testkit.Must(t, err)
	for _, name := range names {
		left[name.Name()] = contents(t, at(name.Name()))
	}
	if !reflect.DeepEqual(left, files) {
		t.Errorf("the folder has changed, and has %v", names)
	}
}

func TestMergesAtOnceLoseNothing(t *testing.T) {
	out, paths := filepath.Join(t.TempDir(), "all.db"), []string{sample(t, 2, 9), sample(t, 3, 20), sample(t, 5, 4), "testdata/format-1.bolt"}
	var group errgroup.Group
	for _, path := range paths {
		group.Go(func() error {
			_, err := db.Merge(t.Context(), out, path)
			return err
		})
	}
	if testkit.Must(t, group.Wait()); exported(t, out) != exported(t, merged(t, paths...)) {
		t.Error("the result is not that of one merge")
	}
}

func TestAMergeKeepsOnlyItsOwnJobs(t *testing.T) {
	own, other := sample(t, 1, 1), sample(t, 2, 1)
	for _, path := range []string{own, other} {
		store := open(t, path)
		testkit.Must(t, errors.Join(store.Apply(store.Jobs[string]().Put([]byte(path), path)), store.Close()))
	}
	link := filepath.Join(t.TempDir(), "link.db")
	testkit.Must(t, os.Symlink(own, link))
	_, err := db.Merge(t.Context(), link, other, own)
	testkit.Must(t, err)
	problems := wantSound(t, own).Problems
	if jobs, err := open(t, own).Jobs[string]().All(); err != nil || !slices.Equal(jobs, []string{own}) || problems != 2 {
		t.Errorf("it has %d problems and the jobs %q (%v)", problems, jobs, err)
	}
}
