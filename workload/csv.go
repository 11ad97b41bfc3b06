package workload

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion/script"
)

// Limits on a file.
const (
	maxCSVBytes  = 32 << 20
	maxTitleRows = 1000
	maxCalls     = 1e18 // so that sums and weights stay finite
)

// readCSV gives errors that name the file and the line.
func (w *Workload) readCSV(path string, common script.Spec) error {
	text, err := script.ReadText(path, maxCSVBytes)
	if err != nil {
		return err
	}
	t, err := findTable(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	// Every row is read before any fusion runs, so that too many are refused at once.
	common.Dir, _ = filepath.Split(path)
	requests, line, err := t.requests(common)
	if err != nil {
		return fmt.Errorf("%s:%d: %w", path, line, err)
	} else if requests == nil {
		return fmt.Errorf("%s: there is no problem below the header", path)
	}
	for r, err := range load(requests) {
		if err == nil {
			err = t.checkColumns(r.problem)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, r.line, err)
		}
		w.add(r.problem)
	}
	return nil
}

// requests has one for all the rows that ask the same, or else the line of an error.
func (t *table) requests(common script.Spec) (requests []*request, line int, err error) {
	seen := map[string]*request{}
	for {
		row, err := t.next()
		if errors.Is(err, io.EOF) {
			return requests, 0, nil
		} else if err != nil {
			return nil, row.line, err
		}
		r, err := row.request(common)
		if err != nil {
			return nil, row.line, err
		}
		s := r.spec
		key := fmt.Sprintf("%q %q %q %t", []string{s.Op, s.DType, s.Shape, s.Axes}, s.Args, s.Strides, s.BatchInvariant)
		if first := seen[key]; first != nil {
			first.name, first.calls = cmp.Or(first.name, r.name), first.calls+r.calls
		} else if seen[key], requests = r, append(requests, r); len(requests) > MaxProblems {
			return nil, row.line, fmt.Errorf("a workload has at most %d different rows", MaxProblems)
		}
	}
}

// table reads the rows below a header.
type table struct {
	reader  *csv.Reader
	columns []string
}

var requiredColumns = []string{"op", "dtype", "shape"}

// findTable finds the header: the first row that names the required columns,
// with commas, semicolons or tabs between them. Rows above it are titles.
func findTable(text []byte) (*table, error) {
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	missing := requiredColumns
	for _, separator := range ",;\t" {
		t := &table{reader: csv.NewReader(bytes.NewReader(text))}
		t.reader.Comma, t.reader.FieldsPerRecord, t.reader.TrimLeadingSpace = separator, -1, separator != '\t'
		for range 1 + maxTitleRows {
			cells, err := t.reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			t.columns = nil
			for _, cell := range cells {
				t.columns = append(t.columns, columnName(cell))
			}
			lacks := slices.DeleteFunc(slices.Clone(requiredColumns), func(name string) bool { return slices.Contains(t.columns, name) })
			if len(lacks) == 0 {
				return t, nil
			}
			if len(lacks) < len(missing) {
				missing = lacks
			}
		}
	}
	return nil, fmt.Errorf("no header row has the columns op, dtype and shape: %s missing", strings.Join(missing, ", "))
}

// columnName takes "Batch Invariant" and "batch-invariant" for batch_invariant.
func columnName(cell string) string {
	name := strings.ToLower(strings.TrimSpace(cell))
	if i := slices.IndexFunc(knownColumns, func(known string) bool { return wordGaps.Replace(known) == wordGaps.Replace(name) }); i >= 0 {
		return knownColumns[i]
	}
	return name
}

type row struct {
	line           int
	columns, cells []string
}

// next skips rows that are empty, and comments.
func (t *table) next() (row, error) {
	for {
		cells, err := t.reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return row{line: bad.StartLine}, bad.Err
		} else if err != nil {
			return row{}, err
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) == 0 || strings.HasPrefix(cells[0], "#") && len(cells) < len(requiredColumns) {
			continue
		}
		r := row{columns: t.columns, cells: cells}
		r.line, _ = t.reader.FieldPos(0)
		if len(cells) > len(t.columns) {
			return r, fmt.Errorf("the row has %d cells and the header %d: write axes as 0+2, or quote a cell that holds %q", len(cells), len(t.columns), t.reader.Comma)
		}
		return r, nil
	}
}

func (r row) request(spec script.Spec) (*request, error) {
	cells := map[string]string{}
	for i, cell := range r.cells {
		name := r.columns[i]
		if slices.Contains(knownColumns, name) && cells[name] != "" && cells[name] != cell {
			return nil, fmt.Errorf("there are two columns named %s", name)
		}
		cells[name] = cell
	}
	if text := cells["batch_invariant"]; text != "" {
		invariant, err := strconv.ParseBool(text)
		if err != nil {
			return nil, fmt.Errorf("batch_invariant: %q is neither true nor false", text)
		}
		spec.BatchInvariant = spec.BatchInvariant || invariant
	}
	spec.Strides = strings.Fields(aroundPunctuation.ReplaceAllString(cells["strides"], "$1"))
	spec.Op, spec.DType, spec.Shape, spec.Axes = cells["op"], cells["dtype"], cells["shape"], cells["axes"]
	spec.Args = strings.FieldsFunc(aroundPunctuation.ReplaceAllString(cells["args"], "$1"), func(c rune) bool { return c == ' ' || c == ';' || c == ',' })
	request := &request{spec: spec, name: cells["name"], calls: 1, line: r.line}
	if text := cells["calls"]; text != "" {
		var err error
		if request.calls, err = strconv.ParseFloat(text, 64); err != nil || !(0 <= request.calls && request.calls <= maxCalls) {
			return nil, fmt.Errorf("calls: %q is not a plain number from 0 to %g", text, maxCalls)
		}
	}
	return request, nil
}

func (t *table) checkColumns(p Problem) error {
	for _, parameter := range p.Parameters {
		if name := strings.ToLower(parameter); slices.Contains(t.columns, name) && !slices.Contains(knownColumns, name) {
			return fmt.Errorf("the column %s would be ignored: give it in the column args, as %s=VALUE", name, parameter)
		}
	}
	return nil
}

var (
	knownColumns      = append([]string{"axes", "args", "strides", "batch_invariant", "name", "calls"}, requiredColumns...)
	wordGaps          = strings.NewReplacer(" ", "", "_", "", "-", "")
	aroundPunctuation = regexp.MustCompile(`\s*(=|,|\.\.)\s*`)
)
