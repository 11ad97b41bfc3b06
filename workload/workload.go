// Package workload reads lists of problems, some of them ranges of shapes, from
// CSV files and from PyTorch's profiler traces.
//
// Of this module it imports fusion, script, scheduler and trace.
package workload

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload/trace"
)

// MaxProblems is the most that a workload may have.
const MaxProblems = 100_000

// Problem is one problem of a workload.
type Problem struct {
	// Program is a range's largest size, but with the whole range in its label.
	*script.Program
	Name string // for exports; may be empty
	// Calls is how often the problem runs. It weights its share of a budget.
	Calls float64
	// Range is nil for a problem of one shape.
	Range *Range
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

// NewProblem is [Load] for a shape that may have ranges. The problem runs once.
func NewProblem(spec script.Spec) (Problem, error) {
	if !strings.Contains(spec.Shape, "..") {
		program, err := Load(spec)
		return Problem{Program: program, Calls: 1}, err
	}
	r, err := parseRange(spec)
	if err != nil {
		return Problem{}, &script.FieldError{Field: script.FieldShape, Err: err}
	}
	if r.Least, err = r.At(r.Lo); err != nil {
		return Problem{}, err
	}
	program, err := r.At(r.Hi)
	if err != nil {
		return Problem{}, err
	}
	program.Label.Shape = r.String()
	return Problem{Program: program, Calls: 1, Range: r}, nil
}

// Workload is what a file holds.
type Workload struct {
	// Problems has each problem once, with the calls of all its rows added up.
	Problems []Problem
	// PassedOver is the reductions of a trace that are not among them.
	PassedOver []trace.Skip

	index map[identity]int
}

// identity tells problems apart.
type identity struct{ least, largest fusion.Key }

func (p Problem) identity() identity {
	id := identity{largest: p.Problem.Key()}
	if p.Range != nil {
		id.least = p.Range.Least.Problem.Key()
	}
	return id
}

func (w *Workload) add(p Problem) {
	id := p.identity()
	if i, seen := w.index[id]; seen {
		w.Problems[i].Calls += p.Calls
		w.Problems[i].Name = cmp.Or(w.Problems[i].Name, p.Name)
		return
	}
	w.index[id], w.Problems = len(w.Problems), append(w.Problems, p)
}

// Distinct has each problem once, as a file's [Workload.Problems] does.
func Distinct(problems []Problem) []Problem {
	w := &Workload{index: map[identity]int{}}
	for _, p := range problems {
		w.add(p)
	}
	return w.Problems
}

// Open reads a CSV file or a trace. common has whatever its problems share and the
// file does not give.
func Open(path string, common script.Spec) (*Workload, error) {
	w := &Workload{index: map[identity]int{}}
	if trace.Is(path) {
		return w, w.readTrace(path, common)
	}
	return w, w.readCSV(path, common)
}

// Read gives the problems of a file.
func Read(path string) ([]Problem, error) {
	w, err := Open(path, script.Spec{})
	if err != nil {
		return nil, err
	}
	return w.Problems, nil
}

func (w *Workload) readTrace(path string, common script.Spec) error {
	calls, skips, err := trace.Read(path)
	if err != nil {
		return err
	}
	w.PassedOver = skips
	requests := make([]*request, len(calls))
	for i, call := range calls {
		common.Op, common.DType, common.Shape, common.Axes, common.Args = call.Op, call.DType, call.Shape, call.Axes, strings.Fields(call.Args)
		common.Strides = strings.Fields(call.Strides)
		requests[i] = &request{spec: common, calls: float64(call.Calls), line: i}
	}
	for r, err := range load(requests) {
		if err == nil {
			w.add(r.problem)
			continue
		}
		call := calls[r.line]
		reason, _, _ := strings.Cut(err.Error(), ";") // the rest is advice on flags
		w.PassedOver = append(w.PassedOver, trace.Skip{Operator: call.Operator, Input: call.Input, Reason: reason, Calls: call.Calls})
	}
	if w.Problems == nil {
		why := "it has no reduction or norm"
		if len(w.PassedOver) > 0 {
			why = fmt.Sprintf("none of its reductions can be tuned, such as %s", w.PassedOver[0])
		}
		return fmt.Errorf("%s: %s", path, why)
	}
	return nil
}
