package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// Merge makes a database the union of itself, if it exists, and some others. The
// result depends neither on their order or grouping, nor on how often each is merged.
// Only its own jobs are kept. If it fails, no file has changed.
func Merge(ctx context.Context, into string, others ...string) (Inventory, error) {
	var sources []*source
	defer func() {
		for _, s := range sources {
			s.close()
		}
	}()
	merged, place := contents{small: records{}, like: into}, os.Link
	// Its own file is locked until it is replaced, against writers and other merges.
	switch own, err := openExclusive(into, func(path string) (*Store, error) { return lock(path, true) }); {
	case err == nil:
		s := &source{Store: own, small: records{}}
		if sources, place = append(sources, s), os.Rename; !isEmpty(into) {
			err = s.load()
		}
		if err := cmp.Or(err, s.sound()); err != nil {
			return Inventory{}, err
		}
		merged.small = s.small
	case !errors.Is(err, fs.ErrNotExist):
		return Inventory{}, err
	}
	for _, path := range others {
		if sameFile(path, into) {
			continue
		}
		s, err := openSource(path)
		if err != nil {
			return Inventory{}, err
		}
		if sources = append(sources, s); s.damage != nil {
			return Inventory{}, s.sound()
		}
		merged.small.join(s.small)
	}
	merged.problems = unionOf(sources).each
	inventory, err := merged.write(ctx, into, place)
	if _, statErr := os.Stat(into); errors.Is(err, fs.ErrExist) && statErr == nil { // another merge made it first
		return Merge(ctx, into, others...)
	}
	return inventory, err
}

func isEmpty(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == 0
}

func sameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

// join keeps the greater of two values of a key. Of two ranges, that has more sizes.
func (r records) join(other records) {
	for _, name := range []bucket{metaBucket, devicesBucket, fusionsBucket, rangesBucket} {
		for key, value := range other[name] {
			var a, b Range
			old := r[name][key]
			if name == rangesBucket && old != nil {
				_, _ = json.Unmarshal(value, &a), json.Unmarshal(old, &b) // their sources have read them
			}
			if cmp.Or(len(a.Sizes)-len(b.Sizes), bytes.Compare(value, old)) > 0 {
				r.set(name, []byte(key), value)
			}
		}
	}
}

// union has, by an entry's key, that entry in each source that has it.
type union map[string][]holding

type holding struct {
	*source
	entry *Entry
}

func unionOf(sources []*source) union {
	u := union{}
	for _, s := range sources {
		for i := range s.entries {
			key := string(s.entries[i].recordKey())
			u[key] = append(u[key], holding{s, &s.entries[i]})
		}
	}
	return u
}

func (u union) each(yield func(problem, error) bool) {
	for _, key := range slices.Sorted(maps.Keys(u)) {
		var versions []problem
		for _, h := range u[key] {
			trials, err := h.trialsOf(h.entry)
			if err := cmp.Or(err, h.sound()); err != nil {
				yield(problem{}, err)
				return
			}
			versions = append(versions, problem{*h.entry, trials})
		}
		if !yield(unite(versions), nil) {
			return
		}
	}
}

// unite makes one version of a problem from several. One that has every trial keeps
// its order and its winner. If none does, the trials alone decide both, so that it
// does not matter which were merged first.
func unite(versions []problem) problem {
	if len(versions) == 1 {
		return versions[0]
	}
	named := slices.MaxFunc(versions, func(a, b problem) int { return cmp.Compare(a.entry.naming(), b.entry.naming()) }).entry
	calls := slices.MaxFunc(versions, func(a, b problem) int { return cmp.Compare(a.entry.Calls, b.entry.Calls) }).entry.Calls
	var all []Trial
	for i := range versions {
		e := &versions[i].entry
		e.ID, e.Label, e.Name, e.Definition, e.Calls = 0, named.Label, named.Name, named.Definition, calls
		all = append(all, versions[i].trials...)
	}
	mixed := problem{versions[0].entry, distinct(all)}
	mixed.entry.Winner, mixed.entry.Refusal = nil, ""
	mixed.entry.adopt(mixed.trials)
	// A version that an earlier merge mixed must not outrank one that a tuner wrote.
	whole := slices.DeleteFunc(versions, func(v problem) bool {
		return len(v.trials) < len(mixed.trials) || slices.CompareFunc(distinct(v.trials), mixed.trials, compareTrials) != 0 || v.compare(mixed) == 0
	})
	if len(whole) == 0 {
		return mixed
	}
	return slices.MaxFunc(whole, problem.compare)
}

func (a problem) compare(b problem) int {
	x, _ := json.Marshal(a.entry) // it was read from JSON
	y, _ := json.Marshal(b.entry)
	return cmp.Or(a.entry.Settled-b.entry.Settled, bytes.Compare(x, y), slices.CompareFunc(a.trials, b.trials, compareTrials))
}

func (e *Entry) naming() string {
	return fmt.Sprint(e.Name != "", e.Definition != fusion.Hash{}, e.Name, e.Label, e.Definition)
}

// distinct has the last take of each trial, in order of time.
func distinct(trials []Trial) []Trial {
	type identity struct {
		when      int64
		kernel    KernelHash
		toolchain string
		config    scheduler.Config
	}
	takes := map[identity]Trial{}
	for _, t := range trials {
		id := identity{t.When.Unix(), t.Kernel, t.Toolchain, t.Config}
		if old, seen := takes[id]; !seen || compareTakes(t, old) > 0 {
			takes[id] = t
		}
	}
	return slices.SortedFunc(maps.Values(takes), compareTrials)
}

// compareTakes orders the takes of one trial. The finals give it samples, or fail it.
func compareTakes(a, b Trial) int {
	return cmp.Or(compareBools(a.Status != measure.OK, b.Status != measure.OK), len(a.Samples)-len(b.Samples), compareTrials(a, b))
}

func compareTrials(a, b Trial) int {
	if order := cmp.Or(a.When.Compare(b.When), cmp.Compare(a.Toolchain, b.Toolchain)); order != 0 {
		return order
	}
	return bytes.Compare(a.encode(0), b.encode(0))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// adopt numbers trials as all that an entry has. It keeps its winner if that is among
// them, and else takes the best under the latest toolchain. The next tune holds finals.
func (e *Entry) adopt(trials []Trial) {
	old := e.Winner
	e.Trials, e.Settled, e.Stopped, e.Winner = 0, 0, Stop{}, nil
	type build struct {
		toolchain string
		kernel    KernelHash
	}
	failed := map[build]bool{}
	for i := range trials {
		t := &trials[i]
		won := old != nil && old.Trial == t.Number && t.Status == measure.OK
		if e.Add(t); won {
			e.Winner = new(*old)
			e.Winner.Trial = t.Number
		}
		if t.Status != measure.OK {
			failed[build{t.Toolchain, t.Kernel}] = true
		}
	}
	// A kernel that failed on one host does not win for having passed on another.
	passed := slices.DeleteFunc(slices.Clone(trials), func(t Trial) bool { return failed[build{t.Toolchain, t.Kernel}] })
	if e.Winner != nil || len(passed) == 0 {
		return
	}
	latest := passed[len(passed)-1].Toolchain
	best := slices.MinFunc(passed, func(a, b Trial) int {
		// A time from the finals is to be trusted before a lucky first one.
		return cmp.Or(compareBools(a.Toolchain != latest, b.Toolchain != latest), compareBools(a.Disturbed, b.Disturbed),
			compareBools(a.Samples == nil, b.Samples == nil), cmp.Compare(a.Micros, b.Micros))
	})
	e.Winner = &Winner{Tuned: best.Tuned(), Trial: best.Number, Toolchain: latest}
}
