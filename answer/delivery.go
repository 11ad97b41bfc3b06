package answer

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/scheduler"
)

// Filter is an [export.Filter] as a user writes it.
type Filter struct {
	Ops, DTypes    []string
	BatchInvariant bool
}

// Parse checks the types.
func (f Filter) Parse() (export.Filter, error) {
	filter := export.Filter{Ops: f.Ops, BatchInvariant: f.BatchInvariant}
	for _, text := range f.DTypes {
		dtype, err := fusion.ParseDType(text)
		if err != nil {
			return filter, Bad("dtype", "%w", err)
		}
		filter.DTypes = append(filter.DTypes, dtype)
	}
	return filter, nil
}

// Select reads the problems that a filter admits, and refuses if there are none.
func Select(store *db.Store, device scheduler.Device, filter export.Filter, version string) (*export.Selection, error) {
	s, err := export.Select(store, device, filter)
	switch {
	case err != nil:
		return nil, err
	case len(s.Entries) == 0 && (filter.DTypes != nil || filter.BatchInvariant):
		return nil, export.Refuse("%s has nothing tuned on %s that the filters admit", store.Path(), device.Name)
	case len(s.Entries) == 0:
		return nil, nothingTuned(s)
	}
	s.Version = version
	s.Stale, err = staleness(s)
	return s, err
}

func nothingTuned(s *export.Selection) error {
	return Bad("db", "%s has nothing tuned on %s", s.Store.Path(), s.Device.Name)
}

// staleness says what has changed since some winner of a selection was timed, or is "".
func staleness(s *export.Selection) (string, error) {
	// To tell a change of compiler takes a lowering, and a change touches most kernels.
	const lowered = 64
	for i := range s.Ranges {
		if why, err := s.Store.RangeStaleness(&s.Ranges[i]); why != "" || err != nil {
			return why, err
		}
	}
	tuned := s.Tuned()
	toolchain, err := s.Store.Toolchain(s.Device.Name)
	for i, e := range tuned {
		if i%(len(tuned)/lowered+1) == 0 || toolchain != "" && e.Winner.Toolchain != toolchain {
			if why, err := s.Store.Staleness(e, s.Device); why != "" || err != nil {
				return why, err
			}
		}
	}
	return "", err
}

// Format is one way to export: as a file, or as a folder.
type Format struct {
	File   func(export.Table, io.Writer) error
	Folder func(*library.Library) (export.Folder, error)
	// MediaType is a file's.
	MediaType string
	// takesAll reports whether it can hold every trial.
	takesAll bool
}

var formats = map[string]Format{
	"csv":     {File: export.Table.WriteCSV, MediaType: "text/csv; charset=utf-8", takesAll: true},
	"json":    {File: export.Table.WriteJSON, MediaType: "application/json", takesAll: true},
	"nvfuser": {File: export.Table.WriteNVFuser, MediaType: "application/json"},
	"cuda":    {Folder: (*library.Library).CUDA},
	"torch": {Folder: func(l *library.Library) (export.Folder, error) {
		compiler, err := nvrtc.Load()
		if err != nil {
			return nil, fmt.Errorf("the package holds compiled kernels, and %w", err)
		}
		return l.Torch(compiler)
	}},
}

// Formats names the formats.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// Export is what to export.
type Export struct {
	Filter
	Format string
	// All asks for every trial, and not just the winners.
	All bool
	// Without is as in [library.Options].
	Without []string
}

// Check finds the format, if it can do what is asked.
func (e *Export) Check() (Format, error) {
	f, known := formats[e.Format]
	switch {
	case !known:
		return f, Bad("format", "%q is not one of %s", e.Format, strings.Join(Formats(), ", "))
	case e.All && !f.takesAll:
		return f, Bad("all", "only csv and json hold every trial")
	case f.File != nil && e.Without != nil:
		return f, Bad("without", "only cuda and torch have functions")
	}
	return f, nil
}

// Table is what a format's File writes.
func (e *Export) Table(s *export.Selection) (export.Table, error) {
	if !e.All && s.Tuned() == nil {
		return export.Table{}, nothingTuned(s)
	}
	return export.Table{Selection: s, All: e.All}, nil
}

// Library is what a format's Folder writes.
func (e *Export) Library(s *export.Selection) (*library.Library, error) {
	if s.Tuned() == nil {
		return nil, nothingTuned(s)
	}
	return library.Build(s, library.Options{BatchInvariant: e.BatchInvariant, Without: e.Without})
}
