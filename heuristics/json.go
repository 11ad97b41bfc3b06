package heuristics

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// SchemaVersion is that of the exported tables which [ReadJSON] reads.
const SchemaVersion = 1

// exported is what a lookup needs of an exported table.
type exported struct {
	Schema int              `json:"schema"`
	Device scheduler.Device `json:"device"`
	Rows   []struct {
		Tuned
		Fusion fusion.Hash  `json:"fusion"`
		Shape  fusion.Shape `json:"canonical_shape"`
		Winner bool         `json:"winner"`
	} `json:"rows"`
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
	winners := make(map[fusion.Key]Tuned, len(file.Rows))
	for i, row := range file.Rows {
		if err := row.Shape.Validate(); err != nil {
			return nil, fmt.Errorf("row %d: %w", i, err)
		}
		if row.Winner {
			winners[fusion.KeyOf(row.Fusion, row.Shape)] = row.Tuned
		}
	}
	return NewTable(file.Device, winners), nil
}
