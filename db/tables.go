package db

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// Table answers for any problem on a device.
func (s *Store) Table(device scheduler.Device) (*heuristics.Table, error) {
	// In the order of their keys, which has a shape's static entry before its dynamic ones.
	entries, err := s.scanJSON[Entry](entriesBucket, devicePrefix(device.Name))
	if err != nil {
		return nil, err
	}
	ranges, err := s.Ranges(device.Name)
	if err != nil {
		return nil, err
	}
	return s.table(device, entries, ranges)
}

func (s *Store) table(device scheduler.Device, entries []Entry, ranges []Range) (*heuristics.Table, error) {
	b := heuristics.NewBuilder(device)
	for _, e := range entries {
		if best, err := s.Top(&e, 1+heuristics.Rivals); err != nil {
			return nil, err
		} else if best != nil {
			b.Add(e.Key(), e.Winner.Tuned, best[1:]...)
		}
	}
	rules := make([]heuristics.Range, len(ranges))
	for i, r := range ranges {
		rules[i] = r.Range
	}
	return b.Table(rules...), nil
}

// TableOf holds the winners of some entries.
func TableOf(device scheduler.Device, entries ...Entry) *heuristics.Table {
	b := heuristics.NewBuilder(device)
	for _, e := range entries {
		if e.Winner != nil {
			b.Add(e.Key(), e.Winner.Tuned)
		}
	}
	return b.Table()
}

// Vicinity is all that bears on the answer for one problem.
type Vicinity struct {
	// Table answers for the problem as the device's whole table does.
	Table *heuristics.Table
	// Own is the problem's entry, if it has a winner. If not, Near has the nearest that do.
	Own    *Entry
	Near   []Entry
	Ranges []Range
}

// Vicinity reads only a few entries, however large the database is.
func (s *Store) Vicinity(sched *scheduler.Scheduler) (v Vicinity, err error) {
	key := sched.Problem.Key()
	own, err := s.scanJSON[Entry](entriesBucket, entryKey(sched.Device.Name, key, 0))
	if err != nil {
		return v, err
	}
	if i := slices.IndexFunc(own, func(e Entry) bool { return e.Winner != nil && e.Key() == key }); i >= 0 {
		return Vicinity{Table: TableOf(sched.Device, own[i]), Own: &own[i]}, nil
	}
	if err := s.view(func(tx transaction) error { v.Near, err = tx.near(sched); return err }); err != nil {
		return v, err
	}
	if v.Ranges, err = s.rangesOf(sched.Device.Name, key.Fusion); err != nil {
		return v, err
	}
	v.Table, err = s.table(sched.Device, v.Near, v.Ranges)
	return v, err
}

// near walks the keys both ways from the problem's own. They are in order of the
// outermost extent, so it can stop where that alone is too far off.
func (tx transaction) near(sched *scheduler.Scheduler) (entries []Entry, err error) {
	key, want := sched.Problem.Key(), sched.Problem.Shape
	prefix, list := familyPrefix(sched.Device.Name, key.Fusion), heuristics.Shortlist[[]byte]{Shape: want, Reduced: sched.Reduced}
	cursor, shape := tx.cursor(entriesBucket, prefix), make(fusion.Shape, len(want))
	visit := func(key, sealed []byte) (onward bool) {
		extents, ok := bytes.CutPrefix(key, prefix)
		if !ok || len(extents)/8 != len(shape) {
			return ok
		}
		for axis := range shape {
			shape[axis] = int64(binary.BigEndian.Uint64(extents[8*axis:]))
		}
		if heuristics.Distance(want, shape, sched.Reduced) <= list.Limit() && bytes.Contains(sealed, winnerMember) {
			list.Offer(slices.Clone(shape), key[:len(prefix)+8*len(shape)])
		}
		return heuristics.Distance(want[:1], shape[:1], sched.Reduced) <= list.Limit()
	}
	start := entryKey(sched.Device.Name, key, 0)
	for more := visit(cursor.Seek(start)); more; {
		more = visit(cursor.Next())
	}
	cursor.Seek(start)
	for visit(cursor.Prev()) {
	}
	for _, n := range list.Nearest {
		err = errors.Join(err, tx.scan(entriesBucket, n.Value, func(_, data []byte) error {
			entries = append(entries, Entry{})
			return json.Unmarshal(data, &entries[len(entries)-1])
		}))
	}
	return entries, err
}

// winnerMember is in the record of an entry that has a winner, and in no other:
// inside a string its quotes would be escaped.
var winnerMember = []byte(`"winner":{`)
