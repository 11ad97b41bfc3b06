// Package library turns a database into code that a program can call: a C
// library, or a package of PyTorch ops. [Build] decides everything, and the two
// formats only print it, so both run the same kernel for the same call.
//
// Of this module it imports export and what export imports.
package library

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
)

// Options says which of a selection's problems go into a library.
type Options struct {
	// BatchInvariant takes the problems that were tuned so, in place of the others.
	BatchInvariant bool
	// Without lists fusions to leave out, by the start of their hashes.
	Without []string
}

// Library is the functions to export, and all that they run.
type Library struct {
	*export.Selection
	Options
	Functions []*Function
	Families  []*Family
	// Warnings is what its user should know.
	Warnings []string

	signatures  []*Signature
	stale       int
	definitions map[fusion.Hash]db.Definition
}

// Build plans a library. An [*export.Refusal] says what the user must mend.
func Build(s *export.Selection, options Options) (*Library, error) {
	l := &Library{Selection: s, Options: options, definitions: map[fusion.Hash]db.Definition{}}
	for _, e := range s.Tuned() {
		if e.Label.BatchInvariant != options.BatchInvariant {
			continue
		}
		written, err := l.define(e.Definition, e.Label, e.Label.Shape, e.Name)
		if err == nil && written != nil {
			err = written.Family.addEntry(l, written, e)
		}
		if err != nil {
			return nil, err
		}
	}
	for i := range s.Ranges {
		r := &s.Ranges[i]
		if r.Label.BatchInvariant != options.BatchInvariant {
			continue
		}
		written, err := l.define(r.Definition, r.Label, r.Largest, r.Name)
		if err == nil && written != nil {
			err = written.Family.addRange(l, written, r)
		}
		if err != nil {
			return nil, err
		}
	}
	if l.Families == nil {
		mode := map[bool]string{true: "with", false: "without"}[options.BatchInvariant]
		return nil, export.Refuse("nothing is left that was tuned on %s %s --batch-invariant", s.Device.Name, mode)
	}
	if err := l.name(); err != nil {
		return nil, err
	}
	for _, f := range l.Families {
		if err := f.finish(l); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
	}
	l.pairBackwards()
	if s.Device.Simulated {
		l.Warnings = append(l.Warnings, "these kernels were chosen by simulated times, not measured ones")
	}
	if l.stale > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("autotune's compiler has changed since %d of the winners were checked and timed: tune them again", l.stale))
	}
	return l, nil
}

// definition reads a fusion as it was written. A database that is too old to
// have it can still serve, if the fusion's source still gives the same problem.
func (l *Library) definition(hash fusion.Hash, label script.Label) (d db.Definition, err error) {
	if hash == (fusion.Hash{}) {
		program, err := script.Spec{Op: label.Op, DType: label.DType, Shape: label.Shape, Axes: label.Axes, Args: strings.Fields(label.Args)}.Load()
		if err != nil || !slices.ContainsFunc(l.Entries, func(e db.Entry) bool { return e.Label == label && e.Key() == program.Problem.Key() }) {
			return d, export.Refuse("%s was tuned by an older autotune, and its file has changed or gone: tune it again, or leave it out with --op", label)
		}
		return db.Definition{Graph: program.Written, Arguments: program.Problem.Arguments}, nil
	}
	if _, read := l.definitions[hash]; !read {
		l.definitions[hash], err = l.Store.Definition(hash)
	}
	return l.definitions[hash], err
}
