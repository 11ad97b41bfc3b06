// Package workload reads lists of problems from CSV files.
//
// Of this module it imports fusion, script and scheduler.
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

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/scheduler"
)

// Limits on a workload file.
const (
	maxBytes    = 32 << 20
	maxProblems = 100_000
)

// Problem is one problem of a workload.
type Problem struct {
	*script.Program
	Name string // for exports; may be empty
	// Calls is how often the problem runs. It weights its share of a budget.
	Calls float64
}

// Load runs a fusion, and checks that the scheduler can take it.
func Load(spec script.Spec) (*script.Program, error) {
	program, err := spec.Load()
	if err != nil {
		return nil, err
	}
	if _, err := scheduler.New(program.Problem, scheduler.H100); err != nil {
		return nil, &script.FieldError{Field: script.FieldOp, Err: err}
	}
	return program, nil
}

// Read reads a workload file. Rows that are one problem become one, with their
// calls added up. An error names the file and the line.
func Read(path string) ([]Problem, error) {
	text, err := script.ReadText(path, maxBytes)
	if err != nil {
		return nil, err
	}
	t, err := findTable(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var problems []Problem
	index := map[fusion.Key]int{}
	for {
		r, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		var problem Problem
		if err == nil {
			problem, err = r.problem(filepath.Dir(path))
		}
		if err == nil && len(problems) == maxProblems {
			err = fmt.Errorf("a workload has at most %d problems", maxProblems)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, r.line, err)
		}
		if i, seen := index[problem.Problem.Key()]; seen {
			problems[i].Calls += problem.Calls
			continue
		}
		index[problem.Problem.Key()] = len(problems)
		problems = append(problems, problem)
	}
	if problems == nil {
		return nil, fmt.Errorf("%s: there is no problem below the header", path)
	}
	return problems, nil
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

func (r row) problem(dir string) (Problem, error) {
	cells := map[string]string{}
	for i, cell := range r.cells {
		name := r.columns[i]
		if slices.Contains(knownColumns, name) && cells[name] != "" && cells[name] != cell {
			return Problem{}, fmt.Errorf("there are two columns named %s", name)
		}
		cells[name] = cell
	}
	if cells["strides"] != "" {
		return Problem{}, errors.New("strides: strided inputs are not supported yet")
	}
	args := strings.FieldsFunc(aroundEquals.ReplaceAllString(cells["args"], "="), func(c rune) bool { return c == ' ' || c == ';' || c == ',' })
	program, err := Load(script.Spec{Op: cells["op"], DType: cells["dtype"], Shape: cells["shape"], Axes: cells["axes"], Args: args, Dir: dir})
	if err != nil {
		return Problem{}, err
	}
	for _, parameter := range program.Parameters {
		if name := strings.ToLower(parameter); slices.Contains(r.columns, name) && !slices.Contains(knownColumns, name) {
			return Problem{}, fmt.Errorf("the column %s would be ignored: give it in the column args, as %s=VALUE", name, parameter)
		}
	}
	problem := Problem{program, cells["name"], 1}
	if text := cells["calls"]; text != "" {
		if problem.Calls, err = strconv.ParseFloat(text, 64); err != nil || !(problem.Calls >= 0) || math.IsInf(problem.Calls, 0) {
			return Problem{}, fmt.Errorf("calls: %q is not a plain number of 0 or more", text)
		}
	}
	return problem, nil
}

var (
	knownColumns = append([]string{"axes", "args", "strides", "name", "calls"}, requiredColumns...)
	aroundEquals = regexp.MustCompile(`\s*=\s*`)
)
