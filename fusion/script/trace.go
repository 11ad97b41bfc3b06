package script

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/autotune-dev/autotune/fusion"
)

// Limits on a fusion, far above real use.
const (
	maxSteps   = 1_000_000
	maxNodes   = 2000
	maxTensors = 64  // inputs, and outputs
	maxDepth   = 500 // of the syntax
	// The sizes are what a [meter] counts.
	maxValueSize = 1 << 16
	maxTotalSize = 1 << 20
	// maxTime stops what is slow but takes few steps, such as keys that all collide.
	maxTime = 10 * time.Second
)

// tracer records the graph that a Starlark function builds.
type tracer struct {
	fusion.Builder
	dtype         fusion.DType
	shape         fusion.Shape
	axes, dynamic fusion.Axes

	inputs, outputs []string
	arguments       []float64 // of the graph's scalars

	thread *starlark.Thread
	meter  meter
	// refused is an error that arose where Starlark has no way to return one.
	refused error
}

// trace calls the function and returns the names of its keyword parameters.
func (t *tracer) trace(src source, args map[string]string) ([]string, error) {
	t.thread = &starlark.Thread{OnMaxSteps: func(*starlark.Thread) {
		t.refuse(fmt.Errorf("the fusion did not finish within %d steps", maxSteps))
	}}
	t.thread.SetMaxExecutionSteps(maxSteps)
	defer time.AfterFunc(maxTime, func() { t.thread.Cancel(fmt.Sprint("the fusion did not finish within ", maxTime)) }).Stop()
	globals, err := src.program.Init(t.thread, t.predeclared())
	if err != nil {
		return nil, t.explain(err)
	}
	function, ok := globals[src.function].(*starlark.Function)
	if !ok {
		return nil, fmt.Errorf("%s has no function %q", src.program.Filename(), src.function)
	}
	if function.NumParams() == 0 || function.HasVarargs() || function.HasKwargs() {
		return nil, located(function.Position(), errors.New("a fusion takes the reduced axes, then named parameters"))
	}
	names, keywords, err := t.bind(function, args)
	if err != nil {
		return nil, &FieldError{FieldArg, err}
	}
	if _, err := starlark.Call(t.thread, function, starlark.Tuple{axesTuple(t.axes)}, keywords); err != nil || t.refused != nil {
		return nil, t.explain(err)
	}
	if len(t.outputs) == 0 {
		return nil, located(function.Position(), fmt.Errorf("%s never calls output(name, value)", src.function))
	}
	return names, nil
}

// bind gives each keyword parameter its value. A float becomes a scalar of the
// graph, so that one kernel serves every value of it.
func (t *tracer) bind(function *starlark.Function, args map[string]string) (names []string, keywords []starlark.Tuple, err error) {
	for i := 1; i < function.NumParams(); i++ {
		name, _ := function.Param(i)
		names = append(names, name)
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("the fusion has no parameter %q; it has [%s]", name, strings.Join(names, ", "))
		}
	}
	for i, name := range names {
		value := function.ParamDefault(i + 1)
		if text, given := args[name]; given {
			if value, err = parseArgument(text, value); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		if value == nil {
			return nil, nil, fmt.Errorf("the parameter %s has no default, so it needs a value", name)
		}
		if number, ok := value.(starlark.Float); ok {
			if err := checkName(name); err != nil {
				return nil, nil, err
			}
			t.arguments = append(t.arguments, float64(number))
			value = t.wrap(t.Scalar(name, t.dtype.Compute()))
		}
		keywords = append(keywords, starlark.Tuple{starlark.String(name), value})
	}
	return names, keywords, nil
}

// parseArgument reads a value as the type of the parameter's default, if it has
// one. A parameter that defaults to an int takes a float too.
func parseArgument(text string, preset starlark.Value) (starlark.Value, error) {
	whole, wholeErr := strconv.ParseInt(text, 10, 64)
	number, numberErr := strconv.ParseFloat(text, 64)
	truth, truthErr := strconv.ParseBool(text)
	switch preset.(type) {
	case starlark.String:
		return starlark.String(text), nil
	case starlark.Bool:
		if truthErr != nil {
			return nil, fmt.Errorf("%q is neither true nor false", text)
		}
		return starlark.Bool(truth), nil
	case starlark.Float, starlark.Int:
		if numberErr != nil {
			return nil, fmt.Errorf("%q is not a number", text)
		}
	case nil, starlark.NoneType:
	default:
		return nil, fmt.Errorf("a %s cannot be given as an argument", preset.Type())
	}
	switch _, isFloat := preset.(starlark.Float); {
	case wholeErr == nil && !isFloat:
		return starlark.MakeInt64(whole), nil
	case numberErr == nil:
		return starlark.Float(number), nil
	case truthErr == nil:
		return starlark.Bool(truth), nil
	}
	return starlark.String(text), nil
}

// refuse stops the program at its current line.
func (t *tracer) refuse(err error) {
	if t.refused == nil {
		t.refused = atLine(t.thread.CallStack(), err)
	}
	t.thread.Cancel(err.Error())
}

func (t *tracer) explain(err error) error {
	if t.refused != nil {
		return t.refused
	}
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		return atLine(failure.CallStack, errors.New(failure.Msg))
	}
	return err
}

// atLine puts the innermost position in a user's file before an error.
func atLine(stack starlark.CallStack, err error) error {
	for _, frame := range slices.Backward(stack) {
		if frame.Pos.Line > 0 && frame.Pos.Filename() != builtinFile {
			return located(frame.Pos, err)
		}
	}
	return err
}

func located(position fmt.Stringer, err error) error { return fmt.Errorf("%s: %w", position, err) }
