package export

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/scheduler"
)

type column struct {
	name string
	cell func(*Row) string
}

// text keeps a spreadsheet from taking a user's words for a formula.
func text(s string) string {
	if s != "" && strings.ContainsRune("=+-@\t\r\n", rune(s[0])) {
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

func (t Table) columns() []column {
	problem := []column{
		{"op", func(r *Row) string { return text(r.Op) }},
		{"dtype", func(r *Row) string { return r.DType }},
		{"shape", func(r *Row) string { return r.Shape }},
		{"axes", func(r *Row) string { return r.Axes }},
		{"args", func(r *Row) string { return text(r.Args) }},
		{"name", func(r *Row) string { return text(r.Name) }},
	}
	var parameters []column
	for _, p := range scheduler.Parameters {
		parameters = append(parameters, column{p.Name, func(r *Row) string { return strconv.Itoa(p.Get(&r.Config)) }})
	}
	trial := []column{
		{"timing", func(*Row) string { return string(t.Timing()) }},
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
		{"schema", func(*Row) string { return strconv.Itoa(SchemaVersion) }},
		{"autotune", func(*Row) string { return text(t.Version) }},
		{"strides", func(r *Row) string { return r.Strides }},
		{"batch_invariant", func(r *Row) string { return strconv.FormatBool(r.BatchInvariant) }},
	}
	// Later parameters go last, so that no column of the schema ever moves.
	const first = 9
	return slices.Concat(problem, parameters[:first], trial, parameters[first:])
}

// WriteCSV writes a header, then the rows. The file is also a workload.
func (t Table) WriteCSV(w io.Writer) error {
	out, columns := csv.NewWriter(w), t.columns()
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.name
	}
	if err := out.Write(cells); err != nil {
		return err
	}
	err := t.each(func(_ *db.Entry, row *Row) error {
		for i, c := range columns {
			cells[i] = c.cell(row)
		}
		return out.Write(cells)
	})
	out.Flush()
	return cmp.Or(err, out.Error())
}
