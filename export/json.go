package export

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// heading opens every export in JSON.
type heading struct {
	Schema  int               `json:"schema"`
	Version string            `json:"autotune"`
	Device  scheduler.Device  `json:"device"`
	Timing  heuristics.Source `json:"timing"`
}

func (s *Selection) heading() heading { return heading{SchemaVersion, s.Version, s.Device, s.Timing()} }

func writeJSON[T any](w io.Writer, document T) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), document)
}

// WriteJSON writes the table as one object, which [heuristics.ReadJSON] reads.
func (t Table) WriteJSON(w io.Writer) error {
	return writeJSON(w, struct {
		heading
		Rows   rows       `json:"rows"`
		Ranges []db.Range `json:"ranges,omitempty"`
	}{t.heading(), rows{t}, t.Ranges})
}

type rows struct{ table Table }

func (r rows) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	err := r.table.each(func(e *db.Entry, row *Row) error {
		if row.Winner {
			best, err := r.table.Store.Top(e, 1+heuristics.Rivals)
			if err != nil {
				return err
			}
			row.Rivals = best[min(1, len(best)):]
		}
		return json.MarshalEncode(out, row)
	})
	if err != nil {
		return err
	}
	return out.WriteToken(jsontext.EndArray)
}
