package db

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure"
)

// Compact copies all that is readable of a database, which may be in use, to a new file.
func Compact(from, to string) (Inventory, error) { return copyTo(to, from, true) }

// Backup is Compact for a database that is sound. It refuses any other.
func Backup(from, to string) (Inventory, error) { return copyTo(to, from, false) }

func copyTo(to, from string, salvaging bool) (inventory Inventory, err error) {
	if _, err := os.Lstat(to); err == nil {
		return inventory, &fs.PathError{Op: "create", Path: to, Err: fs.ErrExist}
	}
	s, err := openSource(from, &inventory)
	if err != nil {
		return inventory, err
	}
	err = create(to, func(out *Store) error { return out.fill([]*source{s}, s.small, salvaging) }, os.Link)
	return inventory, errors.Join(err, s.Close())
}

// Merge makes a database the union of itself, if it exists, and some others. The
// result does not depend on their order, nor on how often each is merged. Only its
// own jobs are kept.
func Merge(into string, others ...string) (inventory Inventory, err error) {
	var sources []*source
	defer func() {
		for _, s := range sources {
			err = errors.Join(err, s.Close())
		}
	}()
	// Its own file is locked until it is replaced, against writers and other merges.
	own, err := Open(into)
	if err != nil {
		return inventory, err
	}
	first, err := readSource(own, &inventory)
	if err != nil {
		return inventory, err
	}
	sources = append(sources, first)
	small := first.small
	for _, path := range others {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, own.info()) {
			continue
		}
		s, err := openSource(path, &inventory)
		if err != nil {
			return inventory, err
		}
		if sources = append(sources, s); inventory.Damage != nil {
			return inventory, s.damaged(inventory.Damage[0])
		}
		for _, name := range []bucket{metaBucket, devicesBucket, fusionsBucket, rangesBucket} {
			for key, value := range s.small[name] {
				if old := small[name][key]; old == nil || supersedes(name, value, old) {
					small[name][key] = value
				}
			}
		}
	}
	return inventory, create(into, func(out *Store) error {
		return errors.Join(out.file.Chmod(own.info().Mode()), out.fill(sources, small, false))
	}, os.Rename)
}

func (s *Store) info() fs.FileInfo {
	info, _ := s.file.Stat() // it is open
	return info
}

// supersedes orders two values of a key. Of two ranges, the one with more sizes is better.
func supersedes(name bucket, value, old []byte) bool {
	var a, b Range
	if name == rangesBucket {
		_, _ = json.Unmarshal(value, &a), json.Unmarshal(old, &b) // they have passed their checksums
	}
	return cmp.Or(cmp.Compare(len(a.Sizes), len(b.Sizes)), bytes.Compare(value, old)) > 0
}

// version is one source's entry for a problem.
type version struct {
	*source
	entry  Entry
	trials []Trial
}

// fill writes the small records, and every problem of the sources, to a new database.
func (s *Store) fill(sources []*source, small map[bucket]map[string][]byte, salvaging bool) error {
	const batchTrials = 50_000
	versions, inventory := map[string][]version{}, sources[0].Inventory
	var order []string
	for _, from := range sources {
		for _, e := range from.entries {
			key := string(e.recordKey())
			order, versions[key] = append(order, key), append(versions[key], version{source: from, entry: e})
		}
	}
	if len(sources) > 1 {
		order = slices.Sorted(maps.Keys(versions))
	}
	err := s.update(func(tx transaction) error {
		for name, records := range small {
			for _, key := range slices.Sorted(maps.Keys(records)) {
				if err := tx.put(name, []byte(key), slices.Clip(records[key])); err != nil {
					return err
				}
			}
		}
		return tx.put(metaBucket, formatKey, []byte{FormatVersion})
	})
	for err == nil && len(order) > 0 {
		var batch []version
		for size := 0; size < batchTrials && len(order) > 0; order = order[1:] {
			all := slices.Clone(versions[order[0]])
			for i := range all {
				v := &all[i]
				if v.trials, err = v.trialsOf(&v.entry); err != nil {
					return err
				} else if inventory.Damage != nil && !salvaging {
					return v.damaged(inventory.Damage[0])
				}
			}
			batch = append(batch, unite(all))
			size += 1 + batch[len(batch)-1].entry.Trials
		}
		err = s.update(func(tx transaction) (err error) {
			for _, v := range batch {
				if v.entry.ID, err = tx.newID(); err == nil {
					err = tx.save(&v.entry, v.trials)
				}
				if err != nil {
					return err
				}
				inventory.Problems, inventory.Trials = inventory.Problems+1, inventory.Trials+len(v.trials)
			}
			return nil
		})
	}
	if err == nil && inventory.Damage != nil && !salvaging {
		return sources[0].damaged(inventory.Damage[0])
	}
	return err
}

// unite makes one version of several. One that has every trial keeps its order and
// its winner.
func unite(versions []version) version {
	if len(versions) == 1 {
		return versions[0]
	}
	// A trial that raced in the finals supersedes its first take.
	union := map[string]Trial{}
	for _, v := range versions {
		for _, t := range v.trials {
			id := fmt.Sprint(t.When.Unix(), t.Kernel, t.Toolchain, t.Config)
			if old, seen := union[id]; !seen || cmp.Or(len(t.Samples)-len(old.Samples), compareTrials(t, old)) > 0 {
				union[id] = t
			}
		}
	}
	trials := slices.SortedFunc(maps.Values(union), compareTrials)
	named := slices.MaxFunc(versions, func(a, b version) int { return cmp.Compare(a.entry.naming(), b.entry.naming()) }).entry
	calls := slices.MaxFunc(versions, func(a, b version) int { return cmp.Compare(a.entry.Calls, b.entry.Calls) }).entry.Calls
	for i := range versions {
		e := &versions[i].entry
		e.ID, e.Label, e.Name, e.Definition, e.Calls = 0, named.Label, named.Name, named.Definition, calls
	}
	whole := slices.DeleteFunc(slices.Clone(versions), func(v version) bool {
		return !slices.EqualFunc(slices.SortedFunc(slices.Values(v.trials), compareTrials), trials, func(a, b Trial) bool { return compareTrials(a, b) == 0 })
	})
	if len(whole) > 0 {
		return slices.MaxFunc(whole, func(a, b version) int {
			x, _ := json.Marshal(a.entry)
			y, _ := json.Marshal(b.entry)
			return cmp.Or(a.entry.Settled-b.entry.Settled, bytes.Compare(x, y), slices.CompareFunc(a.trials, b.trials, compareTrials))
		})
	}
	e := versions[0].entry
	e.Winner, e.Refusal = nil, ""
	e.adopt(trials)
	return version{entry: e, trials: trials}
}

func (e *Entry) naming() string {
	return fmt.Sprint(e.Name != "", e.Definition != fusion.Hash{}, e.Name, e.Label, e.Definition)
}

func compareTrials(a, b Trial) int {
	return cmp.Or(a.When.Compare(b.When), cmp.Compare(a.Toolchain, b.Toolchain), bytes.Compare(a.encode(0), b.encode(0)))
}

// adopt numbers trials as all that an entry has. It keeps its winner if that is among
// them, and else takes the best under the latest toolchain. The next tune holds finals.
func (e *Entry) adopt(trials []Trial) {
	old := e.Winner
	e.Trials, e.Settled, e.Stopped, e.Winner = 0, 0, Stop{}, nil
	var passed []Trial
	for i := range trials {
		t := &trials[i]
		won := old != nil && old.Trial == t.Number
		if e.Add(t); won {
			e.Winner = &Winner{old.Tuned, t.Number, old.Toolchain, old.DefaultMicros}
		}
		if t.Status == measure.OK {
			passed = append(passed, *t)
		}
	}
	if e.Winner != nil || passed == nil {
		return
	}
	latest := passed[len(passed)-1].Toolchain
	passed = slices.DeleteFunc(passed, func(t Trial) bool { return t.Toolchain != latest })
	// A time from the finals is to be trusted before a lucky first one.
	best := slices.MinFunc(passed, func(a, b Trial) int {
		return cmp.Or(min(len(b.Samples), 1)-min(len(a.Samples), 1), cmp.Compare(a.Micros, b.Micros))
	})
	e.Winner = &Winner{Tuned: best.Tuned(), Trial: best.Number, Toolchain: latest}
}
