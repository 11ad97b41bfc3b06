package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/workload"
)

// readWorkload takes the file that the arguments name, or else the flags' one problem.
func (a *app) readWorkload(p *problemFlags, args []string) ([]workload.Problem, error) {
	switch {
	case len(args) == 0 && !p.given():
		return nil, badInput{errors.New("give a workload file, or --op, --dtype and --shape")}
	case len(args) == 0:
		problem, err := workload.NewProblem(p.Spec)
		return []workload.Problem{problem}, err
	case p.given():
		return nil, badInput{fmt.Errorf("give either the workload file %s or a problem's flags such as --op, not both", args[0])}
	}
	w, err := workload.Open(args[0], p.Spec)
	if err != nil {
		return nil, badInput{err}
	}
	for _, skip := range w.PassedOver {
		a.log.Warn().Int("calls", skip.Calls).Msg("passed over " + skip.String())
	}
	return w.Problems, nil
}

// listed is a line of `tune --list --json`.
type listed struct {
	script.Label
	Name  string  `json:"name,omitzero"`
	Calls float64 `json:"calls"`
}

// listProblems prints a workload file.
func (a *app) listProblems(problems []workload.Problem) error {
	rows := [][]string{{"op", "dtype", "shape", "axes", "args", "strides", "batch_invariant", "name", "calls"}}
	for _, p := range problems {
		l, args := p.Label, strings.Fields(p.Label.Args)
		for i, scalar := range p.Problem.Scalars {
			args = append(args, scalar.Name+"="+strconv.FormatFloat(p.Problem.Arguments[i], 'e', -1, 64))
		}
		if !a.json {
			rows = append(rows, []string{l.Op, l.DType, l.Shape, l.Axes, strings.Join(args, " "), l.Strides, fmt.Sprint(l.BatchInvariant), p.Name, fmt.Sprint(p.Calls)})
		} else if err := printJSON(a.stdout, listed{l, p.Name, p.Calls}); err != nil {
			return err
		}
	}
	if a.json {
		return nil
	}
	return csv.NewWriter(a.stdout).WriteAll(rows)
}
