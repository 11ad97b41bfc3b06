// Package replay runs searches on recorded timings, to judge them without a
// card. A CSV file of parameters and times goes in; the rows tried come out.
//
// Of this module it imports search and gzfile.
package replay

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/internal/gzfile"
	"github.com/autotune-dev/autotune/search"
)

// Limits on a recording.
const (
	maxBytes      = 256 << 20
	maxRows       = 1 << 20
	maxParameters = 64
)

// Recording is the time of every configuration of one kernel on one card.
type Recording struct {
	// Names and Parameters have an element for each column but the last.
	Names      []string
	Parameters [][]float64
	// Times has an element for each row, which is +Inf if it failed.
	Times []float64
}

// Read reads a CSV file, gzipped or not, whose columns are numeric parameters
// and then a time, which is empty for a failure.
func Read(path string) (*Recording, error) {
	file, err := gzfile.Open(path, maxBytes)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := parse(csv.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func parse(reader *csv.Reader) (*Recording, error) {
	header, err := reader.Read()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	last := len(header) - 1
	if last < 1 || last > maxParameters || !strings.HasPrefix(strings.TrimSpace(header[last]), "time") {
		return nil, fmt.Errorf("the header must name 1 to %d parameters, and then a time such as time_ms", maxParameters)
	}
	r := &Recording{Names: header[:last], Parameters: make([][]float64, last)}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if err := r.add(cells); err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
	if len(r.Times) == 0 || math.IsInf(slices.Min(r.Times), 1) {
		return nil, errors.New("no row has a time")
	}
	return r, nil
}

func (r *Recording) add(cells []string) (err error) {
	if len(r.Times) == maxRows {
		return fmt.Errorf("a recording has at most %d rows", maxRows)
	}
	for i, name := range r.Names {
		v, err := strconv.ParseFloat(strings.TrimSpace(cells[i]), 64)
		if err != nil || math.IsNaN(v) {
			return fmt.Errorf("%s: %q is not a number", name, cells[i])
		}
		r.Parameters[i] = append(r.Parameters[i], v)
	}
	took := math.Inf(1)
	if text := strings.TrimSpace(cells[len(r.Names)]); text != "" {
		if took, err = strconv.ParseFloat(text, 64); err != nil || !(took > 0) {
			return fmt.Errorf("the time %q is neither empty nor a number above 0", text)
		}
	}
	r.Times = append(r.Times, took)
	return nil
}

// Space is what a search may know of the recording: its parameters.
func (r *Recording) Space() search.Space {
	return search.Space{Size: len(r.Times), Parameters: r.Parameters}
}

// Prior gives, for each row, its time in another recording of the same kernel. A few
// rows that it lacks count as middling; if many, all are estimated from those that it has.
func (r *Recording) Prior(other *Recording) ([]float64, error) {
	if !slices.Equal(slices.Sorted(slices.Values(r.Names)), slices.Sorted(slices.Values(other.Names))) {
		return nil, fmt.Errorf("its parameters are %s, and the space's are %s", strings.Join(other.Names, " "), strings.Join(r.Names, " "))
	}
	columns := make([][]float64, len(r.Names))
	for i, name := range r.Names {
		columns[i] = other.Parameters[slices.Index(other.Names, name)]
	}
	known := make(map[string]float64, len(other.Times))
	for row, took := range other.Times {
		known[rowKey(columns, row)] = took
	}
	times, lacking := make([]float64, len(r.Times)), 0
	middling := slices.Sorted(slices.Values(other.Times))[len(other.Times)/2]
	for row := range times {
		if times[row] = known[rowKey(r.Parameters, row)]; times[row] == 0 {
			times[row], lacking = middling, lacking+1
		}
	}
	if lacking > len(times)/4 {
		if times = search.Transfer(r.Space(), search.Sample{Size: len(other.Times), Parameters: columns, Costs: other.Times}); times == nil {
			return nil, errors.New("it has too few rows to learn from")
		}
	}
	return times, nil
}

func rowKey(columns [][]float64, row int) string {
	var key []byte
	for _, values := range columns {
		key = append(strconv.AppendFloat(key, values[row], 'g', -1, 64), ',')
	}
	return string(key)
}
