package db_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

var update = flag.Bool("update", false, "write the fixture of the current format")

const problem = "rms_norm bf16 8192x4096"

func sampleTrials() []db.Trial {
	config := scheduler.Config{Vector: 8, ReduceThreads: 128, ReduceUnroll: 4, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1, Persistent: true}
	trials := make([]db.Trial, 3)
	for i := range trials {
		config.KeptThreads = 1 << i
		trials[i] = db.Trial{Config: config, Kernel: db.KernelHash{1, 2, 3, byte(i)}, Toolchain: "simulator 1", When: time.Unix(1.8e9, 0).UTC()}
	}
	trials[0].Result = measure.Result{Micros: 47.5, Lo: 47, Hi: 48.25, Disturbed: true, Registers: 56, Spilled: 8}
	trials[1].Result = measure.Failed(measure.Hung, errors.New("a reason to look for"))
	trials[2].Timing = measure.Summarize([]float64{46, 45.5, 46.25}, false)
	return trials
}

func write(t testing.TB, path string) {
	t.Helper()
	store, err := db.Open(path)
	testkit.Must(t, err)
	entry, err := store.Enter(scheduler.H100, testkit.Program(t, problem), "norm")
	testkit.Must(t, err)
	trials := sampleTrials()
	for i := range trials {
		entry.Add(&trials[i])
	}
	entry.Winner = &db.Winner{Tuned: trials[2].Tuned(), Trial: 3, Toolchain: trials[2].Toolchain}
	testkit.Must(t, store.Save(*entry, trials...))
	testkit.Must(t, store.Close())
}

func read(t testing.TB, path string) (*db.Store, *db.Entry, []db.Trial, error) {
	t.Helper()
	store, err := db.OpenReadOnly(path)
	if err != nil {
		return nil, nil, nil, err
	}
	t.Cleanup(func() { testkit.Must(t, store.Close()) })
	entry, err := store.Find(scheduler.H100.Name, testkit.Program(t, problem).Problem.Key())
	if entry == nil || err != nil {
		return store, nil, nil, err
	}
	trials, err := store.Trials(entry)
	return store, entry, trials, err
}

// The fixtures also hold the graph's hash to what it was: if that changed, every
// stored winner would be lost to lookups.
func TestEveryFormatOpensWhole(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "new.db")
	write(t, fresh)
	if *update {
		testkit.Must(t, os.Rename(fresh, fmt.Sprintf("testdata/format-%d.bolt", db.FormatVersion)))
		write(t, fresh)
	}
	paths := []string{fresh}
	for version := 1; version <= db.FormatVersion; version++ {
		paths = append(paths, fmt.Sprintf("testdata/format-%d.bolt", version))
	}
	for _, path := range paths {
		store, entry, got, err := read(t, path)
		testkit.Must(t, err)
		want := sampleTrials()
		for i := range want {
			want[i].Number = i + 1
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%s has\n%+v, want\n%+v", path, got, want)
		}
		top, err := store.Top(entry, 5)
		if err != nil || !slices.Equal(top, []heuristics.Tuned{want[2].Tuned(), want[0].Tuned()}) {
			t.Errorf("%s: the best are %v (%v)", path, top, err)
		}
		for card, match := range map[scheduler.Device]heuristics.Match{scheduler.H100: heuristics.Exact, scheduler.A100: heuristics.ByRule} {
			table, err := store.Table(card)
			testkit.Must(t, err)
			if answer, err := table.Lookup(testkit.Program(t, "rms_norm bf16 2x4096x4096").Problem); err != nil || answer.Match != match {
				t.Errorf("%s on %s: %+v (%v)", path, card.Name, answer, err)
			}
		}
	}
}

func boltFile(t *testing.T, from []byte, bucket, key, value string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "other.db")
	testkit.Must(t, os.WriteFile(path, from, 0o600))
	file, err := bolt.Open(path, 0o600, nil)
	testkit.Must(t, err)
	testkit.Must(t, file.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(bucket))
		testkit.Must(t, err)
		sum := crc32.Checksum([]byte(key+value), crc32.MakeTable(crc32.Castagnoli))
		return b.Put([]byte(key), binary.BigEndian.AppendUint32([]byte(value), sum))
	}))
	testkit.Must(t, file.Close())
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

func TestABadFileIsNamedAndLeftAlone(t *testing.T) {
	good, err := os.ReadFile("testdata/format-1.bolt")
	testkit.Must(t, err)
	const page = 4096
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"text":          {[]byte("op,dtype,shape\n"), "not a usable autotune database"},
		"zeroed":        {make([]byte, len(good)), "not a usable autotune database"},
		"zeroed pages":  {append(slices.Clone(good[:2*page]), make([]byte, len(good)-2*page)...), "damaged"},
		"truncated":     {good[:3*page], "truncated"},
		"foreign":       {boltFile(t, nil, "accounts", "k", "v"), "another program's"},
		"newer":         {boltFile(t, good, "autotune", "format", "\x63"), "version 99"},
		"changed trial": {bytes.ReplaceAll(good, []byte("a reason to"), []byte("a season to")), "fails its checksum"},
		"changed entry": {bytes.ReplaceAll(good, []byte(`"time_us":46`), []byte(`"time_us":16`)), "fails its checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "bad.db")
			testkit.Must(t, os.WriteFile(path, c.data, 0o600))
			_, _, _, err := read(t, path)
			if testkit.WantError(t, err, c.want); !errors.Is(err, db.ErrUnusable) {
				t.Errorf("%v is not ErrUnusable", err)
			}
			if c.want != "fails its checksum" {
				_, err = db.Open(path)
				testkit.WantError(t, err, c.want)
			}
			if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, c.data) {
				t.Errorf("the file changed (%v)", err)
			}
		})
	}
}

func TestNothingWaitsForEverOnTheLock(t *testing.T) {
	impatient(t)
	path := filepath.Join(t.TempDir(), "held.db")
	holder, err := db.Open(path)
	testkit.Must(t, err)
	defer holder.Close()
	_, err = db.OpenReadOnly(path)
	testkit.WantError(t, err, "in use by another process")
}

// BenchmarkSave writes problems of 1,000 trials, in batches of 100.
func BenchmarkSave(b *testing.B) {
	path := filepath.Join(b.TempDir(), "large.db")
	store, err := db.Open(path)
	testkit.Must(b, err)
	batch := slices.Repeat(sampleTrials()[:1], 100)
	for i := 0; b.Loop(); i++ {
		entry, err := store.Enter(scheduler.H100, testkit.Program(b, fmt.Sprintf("sum f32 8x%d", i+2)), "")
		testkit.Must(b, err)
		for range 10 {
			for j := range batch {
				entry.Add(&batch[j])
			}
			testkit.Must(b, store.Save(*entry, batch...))
		}
	}
	testkit.Must(b, store.Close())
	b.ReportMetric(float64(1000*b.N)/b.Elapsed().Seconds(), "trials/s")
}
