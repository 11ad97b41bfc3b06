package export

import (
	"encoding/csv"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/autotune-dev/autotune/scheduler"
)

// Format writes a table.
type Format func(*Table, io.Writer) error

// Formats has each format by its name.
var Formats = map[string]Format{"csv": (*Table).WriteCSV, "json": (*Table).WriteJSON}

// WriteJSON writes the table as one object.
func (t *Table) WriteJSON(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), t)
}

type column struct {
	name string
	cell func(*Row) string
}

// text keeps a spreadsheet from taking a user's words for a formula.
func text(s string) string {
	if s != "" && strings.ContainsRune("=+-@\t\r", rune(s[0])) {
		return "'" + s
	}
	return s
}

// number leaves the cell empty for zero, which stands for none.
func number(x float64) string {
	if x == 0 {
		return ""
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func (t *Table) columns() []column {
	columns := []column{
		{"op", func(r *Row) string { return text(r.Op) }},
		{"dtype", func(r *Row) string { return r.DType }},
		{"shape", func(r *Row) string { return r.Shape }},
		{"axes", func(r *Row) string { return r.Axes }},
		{"args", func(r *Row) string { return text(r.Args) }},
		{"name", func(r *Row) string { return text(r.Name) }},
	}
	for _, p := range scheduler.Parameters {
		columns = append(columns, column{p.Name, func(r *Row) string { return strconv.Itoa(p.Get(&r.Config)) }})
	}
	return append(columns, []column{
		{"timing", func(*Row) string { return string(t.Timing) }},
		{"time_us", func(r *Row) string { return number(r.Micros) }},
		{"time_lo_us", func(r *Row) string { return number(r.Lo) }},
		{"time_hi_us", func(r *Row) string { return number(r.Hi) }},
		{"gb_s", func(r *Row) string { return number(r.GBs) }},
		{"bandwidth_share", func(r *Row) string { return number(r.Share) }},
		{"gain_over_default", func(r *Row) string { return number(r.Gain) }},
		{"winner", func(r *Row) string { return strconv.FormatBool(r.Winner) }},
		{"status", func(r *Row) string { return r.Status.String() }},
		{"reason", func(r *Row) string { return text(r.Reason) }},
		{"disturbed", func(r *Row) string { return strconv.FormatBool(r.Disturbed) }},
		{"registers", func(r *Row) string { return number(float64(r.Registers)) }},
		{"device", func(*Row) string { return text(t.Device.Name) }},
		{"toolchain", func(r *Row) string { return text(r.Toolchain) }},
		{"fusion", func(r *Row) string { return r.Fusion.String() }},
		{"canonical_shape", func(r *Row) string { return r.CanonicalShape.String() }},
		{"kernel", func(r *Row) string { return r.Kernel }},
		{"timed_at", func(r *Row) string { return r.When.Format(time.RFC3339) }},
		{"schema", func(*Row) string { return strconv.Itoa(t.Schema) }},
	}...)
}

// WriteCSV writes a header, then the rows. The file is also a workload.
func (t *Table) WriteCSV(w io.Writer) error {
	out, columns := csv.NewWriter(w), t.columns()
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.name
	}
	_ = out.Write(cells) // Error reports any failure
	for _, row := range t.Rows {
		for i, c := range columns {
			cells[i] = c.cell(&row)
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}
