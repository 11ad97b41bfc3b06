package db_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/scheduler"
)

var pageSize = os.Getpagesize()

// census counts the trials of a database, each with its problem.
func census(t testing.TB, path string) map[string]int {
	t.Helper()
	store, err := db.OpenReadOnly(path)
	testkit.Must(t, err)
	defer store.Close()
	entries, err := store.Entries(scheduler.H100.Name)
	testkit.Must(t, err)
	counts := map[string]int{}
	for _, e := range entries {
		trials, err := store.Trials(&e)
		testkit.Must(t, err)
		_, err = store.Problem(&e)
		testkit.Must(t, err)
		if e.Winner != nil && trials[e.Winner.Trial-1].Config != e.Winner.Config {
			t.Errorf("the winner of %s is another trial's", e.Label)
		}
		for _, trial := range trials {
			counts[fmt.Sprint(e.Shape, trial.Kernel, trial.When.Unix(), trial.Micros)]++
		}
	}
	return counts
}

// wreck is a sound database to damage.
type wreck struct {
	data   []byte
	export string
	census map[string]int
}

func newWreck(t testing.TB, problems, trials int) wreck {
	path := sample(t, problems, trials)
	return wreck{contents(t, path), exported(t, path), census(t, path)}
}

// salvage holds for any damage: it is named or harmless, and what is saved was there.
func (w wreck) salvage(t testing.TB, data []byte) (saved db.Inventory, err error) {
	t.Helper()
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	path, out := filepath.Join(dir, "damaged.db"), filepath.Join(dir, "new.db")
	testkit.Must(t, os.WriteFile(path, data, 0o600))
	found, checkErr := db.Check(t.Context(), path)
	if checkErr == nil && found.Damage == nil {
		if exported(t, path) != w.export {
			t.Fatal("damage went unseen")
		}
		store := open(t, path)
		search(t, store, rand.New(rand.NewPCG(1, 1)), scheduler.A100, testkit.Program(t, problem), "", 100)
		testkit.Must(t, store.Close())
		return wantSound(t, path), nil
	}
	_, backupErr := db.Backup(t.Context(), path, out)
	saved, err = db.Compact(t.Context(), path, out)
	if !errors.Is(backupErr, db.ErrUnusable) || (err == nil) != (checkErr == nil) || !bytes.Equal(contents(t, path), data) {
		t.Fatalf("backup gave %v, check %v and compact %v, or the file changed", backupErr, checkErr, err)
	}
	if err != nil {
		return saved, err
	}
	if got := wantSound(t, out); got.Trials != saved.Trials || got.Trials != found.Trials || saved.Damage == nil {
		t.Fatalf("check found %+v, compact saved %+v, and the result has %+v", found, saved, got)
	}
	for trial, count := range census(t, out) {
		if count > w.census[trial] {
			t.Fatalf("%s is made up, after %q", trial, saved.Damage)
		}
	}
	return saved, nil
}

func TestEachKindOfDamageIsNamed(t *testing.T) {
	const problems, each = 12, 40
	w := newWreck(t, problems, each)
	swap := func(old, changed string) []byte { return bytes.ReplaceAll(w.data, []byte(old), []byte(changed)) }
	zero := func(pages int) []byte { return slices.Concat(make([]byte, pages*pageSize), w.data[pages*pageSize:]) }
	for want, c := range map[string]struct {
		data  []byte
		least int
	}{
		"meta page 0 is damaged":         {zero(1), problems * each},
		"meta page 1 is damaged":         {zero(2), problems * each},
		"in trials fails its checksum":   {swap("it hung", "it sang"), problems * each * 8 / 10},
		"trials\n":                       {swap("it hung", "it sang"), problems * each * 8 / 10},
		"in entries fails its checksum":  {swap(`"5x64"`, `"6x64"`), (problems - 1) * each},
		"lost 1 of its problems":         {swap(`"5x64"`, `"6x64"`), (problems - 1) * each},
		"in toolchains fails":            {swap("toolchain 0\x02", "toolchain 7\x02"), problems * each},
		"has lost its fusion":            {swap("rsqrt", "rsqrx"), problems * each * 2 / 3},
		"the bucket ranges is missing":   {swap("ranges", "rangez"), problems * each},
		"it is truncated, to 20 of its ": {w.data[:20*pageSize+100], 0},
	} {
		saved, err := w.salvage(t, c.data)
		if damage := strings.Join(saved.Damage, "\n") + "\n"; err != nil || !strings.Contains(damage, want) || saved.Trials < c.least {
			t.Errorf("want %q and %d trials, got %d after %q (%v)", want, c.least, saved.Trials, damage, err)
		}
	}
}

func TestWhatIsNoDatabaseIsRefused(t *testing.T) {
	w := newWreck(t, 1, 1)
	for want, data := range map[string][]byte{
		"it is empty":               {},
		"nothing in it can be read": make([]byte, len(w.data)),
		"nothing in it":             []byte("op,dtype,shape\n"),
		"another program's":         boltFile(t, nil, "accounts", "k", "v"),
		"version 99":                boltFile(t, w.data, "autotune", "format", "\x63"),
	} {
		_, err := w.salvage(t, data)
		testkit.WantError(t, err, want)
	}
}

// Whichever page goes, be it a branch or the root, at most its own records go with it.
func TestAZeroedPageCostsOnlyItsRecords(t *testing.T) {
	const problems, each = 12, 40
	w, named := newWreck(t, problems, each), 0
	for start := 0; start < len(w.data); start += pageSize {
		data := slices.Clone(w.data)
		if clear(data[start : start+pageSize]); bytes.Equal(data, w.data) {
			continue
		}
		page := w.data[start : start+pageSize]
		saved, err := w.salvage(t, data)
		shared := bytes.Contains(page, []byte("rsqrt")) || bytes.Contains(page, []byte("input")) // fusions, which many problems need
		if lost := problems*each - saved.Trials; err != nil || !shared && lost > max(pageSize/70, each*bytes.Count(page, []byte(`"traffic"`))) {
			t.Errorf("page %d cost %d trials: %q (%v)", start/pageSize, lost, saved.Damage, err)
		}
		named += min(len(saved.Damage), 1)
	}
	if named < 20 {
		t.Errorf("only %d pages mattered", named)
	}
}

func TestATruncatedFileKeepsWhatIsLeft(t *testing.T) {
	const problems, each = 12, 100
	w := newWreck(t, problems, each)
	used := len(bytes.TrimRight(w.data, "\x00"))
	for size := used - 1; size > 0; size -= 3*pageSize + 1 {
		saved, err := w.salvage(t, w.data[:size])
		if err == nil && !strings.Contains(saved.Damage[0], "truncated") || size > used*9/10 && saved.Trials < problems*each/2 {
			t.Errorf("at %d bytes of %d: %d trials, after %q", size, used, saved.Trials, saved.Damage)
		}
	}
}

// FuzzDamage flips bits. Half of the seeds hit the header of a page or of its first elements.
func FuzzDamage(f *testing.F) {
	w, random := newWreck(f, 12, 20), rand.New(rand.NewPCG(7, 8))
	used := len(bytes.TrimRight(w.data, "\x00"))/pageSize + 1
	for i := range 80 {
		f.Add(uint8(random.IntN(used)), uint16(random.IntN([]int{64, pageSize}[i%2])), byte(1<<random.IntN(8)))
	}
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, bits byte) {
		data := slices.Clone(w.data)
		data[int(page)%used*pageSize+int(offset)%pageSize] ^= bits
		if saved, err := w.salvage(t, data); err != nil {
			t.Errorf("%v after %q", err, saved.Damage)
		}
	})
}

func TestCompactKeepsEverythingAndDropsFreeSpace(t *testing.T) {
	for _, path := range []string{sample(t, 12, 40), "testdata/format-1.bolt", "testdata/format-2.bolt"} {
		out := filepath.Join(t.TempDir(), "new.db")
		saved, err := db.Compact(t.Context(), path, out)
		if err != nil || saved.Damage != nil || exported(t, out) != exported(t, path) {
			t.Errorf("%s: got %+v (%v), or another export", path, saved, err)
		}
		if _, err := db.Compact(t.Context(), path, out); !errors.Is(err, os.ErrExist) {
			t.Errorf("got %v for a file that exists", err)
		}
	}

	// Deletions rebalance pages, and large records overflow theirs. Neither is damage.
	path, random := filepath.Join(t.TempDir(), "queue.db"), rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		store := open(t, path)
		var changes []db.Change
		for i := range 300 {
			if key := []byte(fmt.Sprint(i)); random.IntN(3) == 0 && round%4 == 0 {
				changes = append(changes, store.Orders[string]().Put(key, strings.Repeat("x", 1<<random.IntN(15))))
			} else if random.IntN(4) <= round%4 {
				changes = append(changes, store.Orders[string]().Delete(key))
			}
		}
		testkit.Must(t, errors.Join(store.Apply(changes...), store.Close()))
		wantSound(t, path)
	}
	_, err := db.Compact(t.Context(), path, path+".new")
	if testkit.Must(t, err); len(contents(t, path+".new")) > len(contents(t, path))/4 {
		t.Error("the free space is still there")
	}
}
