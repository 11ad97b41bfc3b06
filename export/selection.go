// Package export writes what was tuned as tables: our own, in CSV and JSON, and
// nvFuser's parameters. Its subpackages write libraries. The same database
// always gives the same bytes. docs/exports.md gives the schemas.
//
// Of this module it imports db and what db imports.
package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// Filter narrows a device's problems. An empty list admits all.
type Filter struct {
	// Ops has ops as they were tuned, or the bare names of their functions.
	Ops    []string
	DTypes []fusion.DType
	// BatchInvariant admits only the problems that were tuned so.
	BatchInvariant bool
}

// FunctionOf is an op without its file.
func FunctionOf(op string) string { return op[strings.LastIndexByte(op, ':')+1:] }

func isOp(l script.Label, op string) bool {
	return op == l.Op || strings.EqualFold(op, FunctionOf(l.Op))
}

func (f Filter) admits(l script.Label) bool {
	return (l.BatchInvariant || !f.BatchInvariant) &&
		(len(f.Ops) == 0 || slices.ContainsFunc(f.Ops, func(op string) bool { return isOp(l, op) })) &&
		(len(f.DTypes) == 0 || slices.ContainsFunc(f.DTypes, func(t fusion.DType) bool { return t.String() == l.DType }))
}

// Selection is some of one device's problems, in a store that is open.
type Selection struct {
	Store   *db.Store
	Device  scheduler.Device
	Entries []db.Entry
	Ranges  []db.Range
	// Version is the release of autotune that reads them.
	Version string
	// Stale says what has changed since one of the winners was timed, if anything has.
	Stale string
}

// Refusal is why a database cannot be exported as asked. Its user can mend it.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Refuse makes a [*Refusal], as [fmt.Errorf] would an error.
func Refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Select reads the entries that a filter admits. It refuses an op that the
// device does not have, since a misspelt one would be missed in silence.
func Select(store *db.Store, device scheduler.Device, filter Filter) (*Selection, error) {
	entries, err := store.Entries(device.Name)
	if err != nil {
		return nil, err
	}
	for _, op := range filter.Ops {
		if !slices.ContainsFunc(entries, func(e db.Entry) bool { return isOp(e.Label, op) }) {
			return nil, Refuse("no op %q was tuned on %s", op, device.Name)
		}
	}
	entries = slices.DeleteFunc(entries, func(e db.Entry) bool { return !filter.admits(e.Label) })
	ranges, err := store.Ranges(device.Name)
	ranges = slices.DeleteFunc(ranges, func(r db.Range) bool { return !filter.admits(r.Label) })
	return &Selection{Store: store, Device: device, Entries: entries, Ranges: ranges}, err
}

// Timing says whether the times were measured or simulated.
func (s *Selection) Timing() heuristics.Source { return heuristics.SourceOf(s.Device) }

// Tuned lists the entries that have a winner.
func (s *Selection) Tuned() (tuned []*db.Entry) {
	for i := range s.Entries {
		if s.Entries[i].Winner != nil {
			tuned = append(tuned, &s.Entries[i])
		}
	}
	return tuned
}
