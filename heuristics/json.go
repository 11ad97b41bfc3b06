package heuristics

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// SchemaVersion is that of the exported tables which [ReadJSON] reads.
const SchemaVersion = 1

// exported is what a lookup needs of an exported table.
type exported struct {
	Schema int              `json:"schema"`
	Device scheduler.Device `json:"device"`
	Rows   []exportedRow    `json:"rows"`
	Ranges []Range          `json:"ranges"`
}

type exportedRow struct {
	Tuned
	Fusion  fusion.Hash  `json:"fusion"`
	Shape   fusion.Shape `json:"canonical_shape"`
	Dynamic fusion.Axes  `json:"dynamic"`
	Winner  bool         `json:"winner"`
	Rivals  []Tuned      `json:"rivals"`
}

// ReadJSON makes a table from what `autotune export --format json` wrote, so
// that a program can look up configurations with no database.
func ReadJSON(r io.Reader) (*Table, error) {
	var file exported
	err := json.UnmarshalRead(r, &file)
	switch {
	case file.Schema > SchemaVersion:
		return nil, fmt.Errorf("the table's schema is version %d and this release reads version %d, so upgrade autotune", file.Schema, SchemaVersion)
	case err != nil:
		return nil, fmt.Errorf("not a table that autotune exported: %w", err)
	case file.Schema < 1 || file.Rows == nil || file.Device.SMs < 1:
		return nil, errors.New("not a table that autotune exported: it lacks schema, device or rows")
	}
	for i, row := range file.Rows {
		if err := row.Shape.Validate(); err != nil {
			return nil, fmt.Errorf("row %d: %w", i, err)
		}
	}
	for i, r := range file.Ranges {
		broken := func(rule Rule) bool {
			return rule.Multiple < 1 || rule.Kernel < 0 || rule.Kernel >= len(r.Kernels) || len(rule.UpTo) != len(r.Lo)
		}
		if r.Lo.Validate() != nil || len(r.Hi) != len(r.Lo) || slices.ContainsFunc(r.Rules, broken) {
			return nil, fmt.Errorf("range %d: its bounds, rules and kernels do not agree", i)
		}
	}
	// In the order of a database's keys, so that the two tables break ties alike.
	slices.SortStableFunc(file.Rows, func(a, b exportedRow) int {
		return cmp.Or(slices.Compare(a.Fusion[:], b.Fusion[:]), slices.Compare(a.Shape, b.Shape), cmp.Compare(a.Dynamic, b.Dynamic))
	})
	b := NewBuilder(file.Device)
	for _, row := range file.Rows {
		if row.Winner {
			b.Add(fusion.KeyOf(row.Fusion, row.Shape), row.Tuned, row.Rivals...)
		}
	}
	return b.Table(file.Ranges...), nil
}
