package db_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// open makes or opens a database, until the test ends at the latest.
func open(t testing.TB, path string) *db.Store {
	t.Helper()
	store, err := db.Open(path)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, store.Close()) })
	return store
}

// share has a writer answer readers, until the function that it returns is called.
func share(t testing.TB, store *db.Store) (stop func() error) {
	t.Helper()
	listener, err := store.Listen()
	testkit.Must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc(db.RecordsPath, store.ServeRecords)
	server := &http.Server{Handler: mux}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends by being closed
	stop = func() error {
		defer serving.Wait()
		return server.Close()
	}
	t.Cleanup(func() { testkit.Must(t, stop()) })
	return stop
}

func impatient(t *testing.T) {
	usual := db.Patience
	db.Patience = 50 * time.Millisecond
	t.Cleanup(func() { db.Patience = usual })
}

// randomTrial has few enough kinds, toolchains and times for them to recur.
func randomTrial(random *rand.Rand) db.Trial {
	t, kind := sampleTrials()[0], random.IntN(8)
	t.Config.ReduceThreads, t.Kernel[7] = 1<<kind, byte(kind)
	t.Toolchain, t.When = fmt.Sprint("toolchain ", random.IntN(2)), t.When.Add(time.Duration(random.IntN(20))*time.Second)
	t.Timing = measure.Timing{Micros: float64(10 + random.IntN(90)), Lo: 9, Hi: 100, Disturbed: random.IntN(9) == 0}
	if random.IntN(12) == 0 {
		t.Result = measure.Failed(measure.Hung, errors.New("it hung"))
	}
	return t
}

// search adds trials to a problem as the tuner would, and may hold finals.
func search(t testing.TB, store *db.Store, random *rand.Rand, device scheduler.Device, program *script.Program, name string, count int) *db.Entry {
	e, err := store.Enter(device, program, name)
	testkit.Must(t, err)
	trials, err := store.Trials(e)
	testkit.Must(t, err)
	changed := len(trials)
	for range count {
		trials = append(trials, randomTrial(random))
		e.Add(&trials[len(trials)-1])
	}
	e.Calls = float64(random.IntN(3))
	if len(trials) == 0 {
		testkit.Must(t, store.Save(*e))
		return e
	}
	best := &trials[random.IntN(len(trials))]
	if best.Status == measure.OK {
		if random.IntN(3) > 0 {
			best.Timing, e.Settled = measure.Summarize([]float64{8, 8 + random.Float64(), 9}, false), e.Trials
		}
		e.Winner = &db.Winner{Tuned: best.Tuned(), Trial: best.Number, Toolchain: best.Toolchain, DefaultMicros: 100}
	}
	testkit.Must(t, store.Save(*e, append(trials[changed:], *best)...))
	return e
}

// cover stores a range that ends at a problem.
func cover(t testing.TB, store *db.Store, e *db.Entry, sizes int) {
	r := &db.Range{Device: e.Device, Label: e.Label, Definition: e.Definition, Sizes: make([][]int64, sizes)}
	r.Fusion, r.Lo, r.Hi = e.Fusion, append([]int64{1}, e.Shape[1:]...), e.Shape
	r.Kernels, r.Rules = []heuristics.Kernel{{Config: sampleTrials()[0].Config, Shape: r.Hi}}, []heuristics.Rule{{UpTo: r.Hi, Multiple: 1}}
	testkit.Must(t, store.SaveRange(r))
}

// populate fills a database with pages enough for each large bucket to have a branch.
func populate(t testing.TB, store *db.Store, problems, trials int) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range problems {
		program := testkit.Program(t, fmt.Sprintf("%s f32 %dx64", []string{"sum", "softmax", "layer_norm"}[i%3], 2+i))
		if e := search(t, store, random, scheduler.H100, program, "", trials); i == 0 {
			cover(t, store, e, 3)
		}
	}
	testkit.Must(t, store.Use(scheduler.H100.Name, "toolchain 1"))
}

// sample is the path of a populated database that nothing has open.
func sample(t testing.TB, problems, trials int) string {
	path := filepath.Join(t.TempDir(), "sample.db")
	store := open(t, path)
	populate(t, store, problems, trials)
	testkit.Must(t, store.Close())
	return path
}

// exported is all that a user can get out of a database.
func exported(t testing.TB, path string) string {
	t.Helper()
	store, err := db.OpenReadOnly(path)
	testkit.Must(t, err)
	defer store.Close()
	return exportOf(t, store)
}

func exportOf(t testing.TB, store *db.Store) string {
	t.Helper()
	devices, err := store.Devices()
	testkit.Must(t, err)
	var text bytes.Buffer
	for _, device := range devices {
		selection, err := export.Select(store, device, export.Filter{})
		testkit.Must(t, err)
		toolchain, err := store.Toolchain(device.Name)
		testkit.Must(t, cmp.Or(err, export.Table{Selection: selection, All: true}.WriteJSON(&text)))
		fmt.Fprintln(&text, toolchain)
		for _, e := range selection.Entries {
			fmt.Fprintln(&text, e.Calls, e.Settled, e.Definition, e.Stopped)
		}
	}
	return text.String()
}

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

func wantSound(t testing.TB, path string) db.Inventory {
	t.Helper()
	inventory, err := db.Check(t.Context(), path)
	if err != nil || inventory.Damage != nil {
		t.Fatalf("%s has the damage %q (%v)", path, inventory.Damage, err)
	}
	return inventory
}
