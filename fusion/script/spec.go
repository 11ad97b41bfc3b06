// Package script is the front end: it runs a fusion written in Starlark, a
// user's or a built-in one, and returns the problem that it describes.
//
// Of this module it imports only fusion.
package script

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/autotune-dev/autotune/fusion"
)

// Spec is a problem as a user writes it.
type Spec struct {
	Op    string   `json:"op"` // a built-in name, or FILE.star:FUNCTION
	DType string   `json:"dtype"`
	Shape string   `json:"shape"`
	Axes  string   `json:"axes,omitzero"`  // empty for the last axis
	Args  []string `json:"args,omitempty"` // each NAME=VALUE
	// Strides has an INPUT=S,S,1 for each input that is a slice of a larger tensor.
	Strides []string `json:"strides,omitempty"`
	// BatchInvariant keeps one order of reduction for every number of rows.
	BatchInvariant bool `json:"batch_invariant,omitzero"`

	// Dynamic lists the axes, beyond the outermost, whose extents the kernel
	// takes at run time.
	Dynamic string `json:"-"`
	// Dir is the folder that a relative FILE is found in. If Sources is not nil, a
	// FILE is found there, and no file is read.
	Dir     string  `json:"-"`
	Sources Sources `json:"-"`
}

// Field names a part of a [Spec], as its flag does.
type Field string

// The fields that can be at fault.
const (
	FieldOp      Field = "op"
	FieldDType   Field = "dtype"
	FieldShape   Field = "shape"
	FieldAxes    Field = "axes"
	FieldArg     Field = "arg"
	FieldDynamic Field = "dynamic"
	FieldStrides Field = "strides"
)

// FieldError is what is wrong with a [Spec], and where.
type FieldError struct {
	Field Field
	Err   error
}

func (e *FieldError) Error() string { return fmt.Sprintf("%s: %v", e.Field, e.Err) }
func (e *FieldError) Unwrap() error { return e.Err }

// Label is a problem in the user's terms, tidied.
type Label struct {
	Op    string `json:"op"`
	DType string `json:"dtype"`
	Shape string `json:"shape"`
	Axes  string `json:"axes"`
	Args  string `json:"args,omitzero"` // those that are part of the key

	Strides        string `json:"strides,omitzero"` // each INPUT=S,S,1, with spaces between
	BatchInvariant bool   `json:"batch_invariant,omitzero"`
}

func (l Label) String() string {
	text := fmt.Sprintf("%s %s %s", l.Op, l.DType, l.Shape)
	if l.Axes != fmt.Sprint(strings.Count(l.Shape, "x")) {
		text += " axes " + l.Axes
	}
	if l.Strides != "" {
		text += " strides " + l.Strides
	}
	if l.BatchInvariant {
		text += " batch-invariant"
	}
	return strings.TrimSpace(text + " " + l.Args)
}

// Program is what a [Spec] describes.
type Program struct {
	Label   Label
	Problem *fusion.Problem
	// Written and Shape are the graph and the index space as the user sees them,
	// with the same inputs and outputs as Problem.
	Written *fusion.Graph
	Shape   fusion.Shape
	// Parameters names the function's keyword parameters.
	Parameters []string

	spec Spec
	text unique.Handle[string] // of its file, if it has one
}

// Portable describes the program to a process that cannot read its file, and adds
// that file's text, as it was read, to sources.
func (p *Program) Portable(sources Sources) Spec {
	if file, _, inFile := strings.CutLast(p.Label.Op, ":"); inFile {
		sources[file] = p.text.Value()
	}
	spec := p.spec
	spec.Op, spec.Shape, spec.Dynamic, spec.Dir, spec.Sources = p.Label.Op, p.Label.Shape, "", "", nil
	return spec
}

// Load runs the fusion. Every error is a [*FieldError].
func (s Spec) Load() (*Program, error) {
	t, args, err := s.parse()
	if err != nil {
		return nil, err
	}
	source, err := s.findSource()
	if err != nil {
		return nil, &FieldError{FieldOp, err}
	}
	parameters, err := t.trace(source, args)
	if field, ok := errors.AsType[*FieldError](err); ok {
		return nil, field
	} else if err != nil {
		return nil, &FieldError{FieldOp, err}
	}
	graph := t.Graph()
	strides, listed, err := applyStrides(graph, t.shape, s.Strides)
	if err != nil {
		return nil, &FieldError{FieldStrides, err}
	}
	graph.BatchInvariant = s.BatchInvariant
	problem, err := fusion.NewStridedProblem(graph, t.shape, t.dynamic, t.arguments, strides)
	if err != nil {
		return nil, &FieldError{FieldShape, err}
	}
	var keyed []string
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.ContainsFunc(graph.Scalars, func(n *fusion.Node) bool { return n.Name == name }) {
			keyed = append(keyed, name+"="+args[name])
		}
	}
	label := Label{source.op, t.dtype.String(), t.shape.String(), t.axes.String(), strings.Join(keyed, " "), listed, s.BatchInvariant}
	return &Program{label, problem, graph, t.shape, parameters, s, source.text}, nil
}

func (s Spec) parse() (t *tracer, args map[string]string, err error) {
	t = new(tracer)
	required := []struct {
		field         Field
		text, example string
	}{{FieldOp, s.Op, "rms_norm"}, {FieldDType, s.DType, "bf16"}, {FieldShape, s.Shape, "8192x4096"}}
	for _, r := range required {
		if strings.TrimSpace(r.text) == "" {
			return nil, nil, &FieldError{r.field, fmt.Errorf("missing; give one such as %s", r.example)}
		}
	}
	if t.dtype, err = fusion.ParseDType(s.DType); err != nil || t.dtype > fusion.F64 {
		return nil, nil, &FieldError{FieldDType, fmt.Errorf("%q is not one of f32, f16, bf16 and f64", s.DType)}
	}
	if t.shape, err = fusion.ParseShape(s.Shape); err != nil {
		return nil, nil, &FieldError{FieldShape, err}
	}
	t.axes = fusion.Axis(len(t.shape) - 1)
	if strings.TrimSpace(s.Axes) != "" {
		if t.axes, err = fusion.ParseAxes(s.Axes, len(t.shape)); err != nil {
			return nil, nil, &FieldError{FieldAxes, err}
		}
	}
	if s.Dynamic != "" {
		if t.dynamic, err = fusion.ParseAxes(s.Dynamic, len(t.shape)); err != nil {
			return nil, nil, &FieldError{FieldDynamic, err}
		}
	}
	args = map[string]string{}
	for _, arg := range s.Args {
		name, value, _ := strings.Cut(arg, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" || value == "" {
			return nil, nil, &FieldError{FieldArg, fmt.Errorf("%q is not of the form NAME=VALUE", arg)}
		}
		if _, twice := args[name]; twice {
			return nil, nil, &FieldError{FieldArg, fmt.Errorf("%s is given twice", name)}
		}
		args[name] = value
	}
	return t, args, nil
}
