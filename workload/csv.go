package workload

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion/script"
)

const maxCSVBytes = 32 << 20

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
	for common.Dir = filepath.Dir(path); ; {
		r, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		var problem Problem
		if err == nil {
			problem, err = r.problem(common)
		}
		if err == nil {
			err = w.add(problem)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, r.line, err)
		}
	}
	if w.Problems == nil {
		return fmt.Errorf("%s: there is no problem below the header", path)
	}
	return nil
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
		for {
			cells, err := t.reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			t.columns = nil
			for _, cell := range cells {
				t.columns = append(t.columns, strings.ToLower(strings.TrimSpace(cell)))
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

func (r row) problem(spec script.Spec) (Problem, error) {
	cells := map[string]string{}
	for i, cell := range r.cells {
		name := r.columns[i]
		if slices.Contains(knownColumns, name) && cells[name] != "" && cells[name] != cell {
			return Problem{}, fmt.Errorf("there are two columns named %s", name)
		}
		cells[name] = cell
	}
	if text := cells["batch_invariant"]; text != "" {
		invariant, err := strconv.ParseBool(text)
		if err != nil {
			return Problem{}, fmt.Errorf("batch_invariant: %q is neither true nor false", text)
		}
		spec.BatchInvariant = spec.BatchInvariant || invariant
	}
	spec.Strides = strings.Fields(aroundPunctuation.ReplaceAllString(cells["strides"], "$1"))
	spec.Op, spec.DType, spec.Shape, spec.Axes = cells["op"], cells["dtype"], cells["shape"], cells["axes"]
	spec.Args = strings.FieldsFunc(aroundPunctuation.ReplaceAllString(cells["args"], "$1"), func(c rune) bool { return c == ' ' || c == ';' || c == ',' })
	problem, err := NewProblem(spec)
	if err != nil {
		return Problem{}, err
	}
	for _, parameter := range problem.Parameters {
		if name := strings.ToLower(parameter); slices.Contains(r.columns, name) && !slices.Contains(knownColumns, name) {
			return Problem{}, fmt.Errorf("the column %s would be ignored: give it in the column args, as %s=VALUE", name, parameter)
		}
	}
	problem.Name = cells["name"]
	if text := cells["calls"]; text != "" {
		if problem.Calls, err = strconv.ParseFloat(text, 64); err != nil || !(problem.Calls >= 0) || math.IsInf(problem.Calls, 0) {
			return Problem{}, fmt.Errorf("calls: %q is not a plain number of 0 or more", text)
		}
	}
	return problem, nil
}

var (
	knownColumns      = append([]string{"axes", "args", "strides", "batch_invariant", "name", "calls"}, requiredColumns...)
	aroundPunctuation = regexp.MustCompile(`\s*(=|,|\.\.)\s*`)
)
