package db_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/scheduler"
)

// answers is the export, and what some lookups between the stored shapes rest on.
func answers(t *testing.T, store *db.Store) (string, []db.Vicinity) {
	t.Helper()
	var found []db.Vicinity
	for _, line := range []string{"sum f32 2x64", "sum f32 1x64", "sum f32 9x128", "softmax f32 900x64", "layer_norm f32 20x32", "max f32 8x8"} {
		v, err := store.Vicinity(testkit.Scheduler(t, line))
		testkit.Must(t, err)
		v.Table = nil
		found = append(found, v)
	}
	return exportOf(t, store), found
}

func TestTheSocketGivesWhatTheFileDoes(t *testing.T) {
	// Neither the folder's name nor the file's would fit in a socket's address.
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 40))
	testkit.Must(t, os.Mkdir(dir, 0o700))
	path := filepath.Join(dir, strings.Repeat("long", 40))
	writer := open(t, path)
	populate(t, writer, 30, 5)
	search(t, writer, rand.New(rand.NewPCG(1, 1)), scheduler.A100, testkit.Program(t, problem), "", 1280) // two pages exactly
	stop := share(t, writer)
	if info, err := os.Stat(db.SocketPath(path)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the socket is %v (%v)", info, err)
	}
	wantText, wantNear := answers(t, writer)
	reader, err := db.OpenReadOnly(path)
	testkit.Must(t, err)
	defer reader.Close()
	compare := func(when string) {
		if text, near := answers(t, reader); text != wantText || !reflect.DeepEqual(near, wantNear) {
			t.Errorf("%s, the answers differ", when)
		}
		if got := wantSound(t, path); got.Problems != 31 || got.Trials != 30*5+1280 {
			t.Errorf("%s, it has %+v", when, got)
		}
	}
	compare("through the socket")
	testkit.Must(t, errors.Join(stop(), writer.Close()))
	compare("after the writer has gone")
}

func TestOnlyOneWrites(t *testing.T) {
	path, other := filepath.Join(t.TempDir(), "held.db"), sample(t, 1, 1)
	share(t, open(t, path))
	_, err := db.Open(path)
	_, mergeErr := db.Merge(t.Context(), path, other)
	if !errors.Is(err, db.ErrInUse) || !errors.Is(mergeErr, db.ErrInUse) {
		t.Errorf("got %v and %v", err, mergeErr)
	}
}

func TestAStaleSocketDoesNoHarm(t *testing.T) {
	impatient(t)
	path := sample(t, 3, 5)
	want, socket := exported(t, path), db.SocketPath(path)
	killed := open(t, path)
	testkit.Must(t, share(t, killed)())
	testkit.Must(t, os.Link(socket, socket+".left"))
	testkit.Must(t, errors.Join(killed.Close(), os.Rename(socket+".left", socket)))
	if db.Shared(path) || exported(t, path) != want {
		t.Error("the stale socket was believed")
	}
	next := open(t, path)
	if _, err := db.OpenReadOnly(path); !errors.Is(err, db.ErrInUse) {
		t.Errorf("got %v from a writer that does not listen", err)
	}
	if share(t, next); exported(t, path) != want {
		t.Error("the next writer does not answer")
	}
}

func TestAWriterThatIsStoppedIsGivenUpOn(t *testing.T) {
	impatient(t)
	path := filepath.Join(t.TempDir(), "stopped.db")
	listener, err := open(t, path).Listen()
	testkit.Must(t, err)
	defer listener.Close()
	_, err = db.Check(t.Context(), path)
	testkit.WantError(t, err, "does not answer")
}

func TestReadersNeedNoRightToWrite(t *testing.T) {
	path := sample(t, 3, 5)
	before, want := contents(t, path), exported(t, path)
	testkit.Must(t, errors.Join(os.Chmod(path, 0o400), os.Chmod(filepath.Dir(path), 0o500)))
	defer os.Chmod(filepath.Dir(path), 0o700) //nolint:errcheck // the test's cleanup would tell
	backup, merged := filepath.Join(t.TempDir(), "backup.db"), filepath.Join(t.TempDir(), "merged.db")
	_, err := db.Backup(t.Context(), path, backup)
	_, mergeErr := db.Merge(t.Context(), merged, path)
	testkit.Must(t, errors.Join(err, mergeErr))
	if exported(t, path) != want || exported(t, backup) != want || wantSound(t, merged).Trials != 15 || string(contents(t, path)) != string(before) {
		t.Error("something has changed")
	}
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup of a private file is %v (%v)", info.Mode(), err)
	}
}

func TestABackupTakenDuringARunIsSound(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "busy.db")
	writer := open(t, path)
	share(t, writer)
	var stored atomic.Int64
	var group sync.WaitGroup
	defer group.Wait()
	const rounds, each = 60, 7
	group.Go(func() {
		defer stored.Store(rounds)
		random := rand.New(rand.NewPCG(5, 6))
		for i := range rounds {
			e := search(t, writer, random, scheduler.H100, testkit.Program(t, fmt.Sprintf("var f32 %dx8 1 correction=%d", 2+i%9, i%6)), "", each)
			cover(t, writer, e, i)
			jobs, orders, results := writer.Jobs[int](), writer.Orders[int](), writer.Results[int]()
			key, ended := []byte{byte(i + 1)}, []byte{byte(i)}
			testkit.Must(t, writer.Apply(jobs.Put(key, 0), orders.Put(key, 0), orders.Delete(ended), results.Put(ended, 0)))
			stored.Add(1)
		}
	})
	for i, before := 0, 0; before < rounds; i++ {
		before = int(stored.Load())
		backup := filepath.Join(dir, fmt.Sprint(i))
		taken, err := db.Backup(t.Context(), path, backup)
		testkit.Must(t, err)
		if got := wantSound(t, backup); !reflect.DeepEqual(got, taken) || got.Trials < before*each {
			t.Fatalf("it has %+v of %+v, after %d rounds", got, taken, before)
		}
		store := open(t, backup)
		jobs, _ := store.Jobs[int]().All()
		if order, err := store.Orders[int]().Get([]byte{byte(len(jobs))}); err != nil || order == nil && len(jobs) > 0 || len(jobs) < before {
			t.Fatalf("the last of %d jobs has no order (%v)", len(jobs), err)
		}
		if before == rounds && exportOf(t, store) != exportOf(t, writer) {
			t.Error("the last backup differs")
		}
	}
}
