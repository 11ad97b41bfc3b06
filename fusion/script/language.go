package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.starlark.net/starlark"

	"github.com/autotune-dev/autotune/fusion"
)

// call is one call of a function of the language.
type call struct {
	name     string
	args     starlark.Tuple
	keywords []starlark.Tuple
}

// values binds the arguments to the named parameters. One whose name ends in
// "?" is optional, and is None if it is left out.
func (c call) values(parameters ...string) ([]starlark.Value, error) {
	values := make([]starlark.Value, len(parameters))
	var pairs []any
	for i, name := range parameters {
		values[i] = starlark.None
		pairs = append(pairs, name, &values[i])
	}
	return values, starlark.UnpackArgs(c.name, c.args, c.keywords, pairs...)
}

// predeclared is the language: the names that a fusion can use.
func (t *tracer) predeclared() starlark.StringDict {
	names := starlark.StringDict{"DTYPE": starlark.String(t.dtype.String())}
	define := func(name string, body func([]starlark.Value) (starlark.Value, error), parameters ...string) {
		names[name] = starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
			values, err := call{name, args, keywords}.values(parameters...)
			if err != nil {
				return nil, err
			}
			return body(values)
		})
	}
	node := func(name string, body func([]starlark.Value) (*fusion.Node, error), parameters ...string) {
		define(name, func(v []starlark.Value) (starlark.Value, error) {
			n, err := body(v)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return t.wrap(n), nil
		}, parameters...)
	}
	pointwise := func(op fusion.Op) func([]starlark.Value) (*fusion.Node, error) {
		return func(v []starlark.Value) (*fusion.Node, error) { return t.apply(op, v...) }
	}

	node("input", t.input, "name", "along?", "dtype?", "values?")
	define("output", t.output, "name", "value", "dtype?")
	define("other", t.other, "axes")
	node("iota", t.position(t.Iota), "axis")
	node("extent", t.position(t.Extent), "axis")

	for _, op := range []fusion.Op{fusion.Abs, fusion.Exp, fusion.Log, fusion.Sqrt, fusion.Rsqrt, fusion.Tanh, fusion.Erf, fusion.Round} {
		node(op.String(), pointwise(op), "x")
	}
	for _, op := range []fusion.Op{fusion.Maximum, fusion.Minimum, fusion.Eq, fusion.Ne, fusion.Lt, fusion.Le} {
		node(op.String(), pointwise(op), "a", "b")
	}
	node("gt", func(v []starlark.Value) (*fusion.Node, error) { return t.apply(fusion.Lt, v[1], v[0]) }, "a", "b")
	node("ge", func(v []starlark.Value) (*fusion.Node, error) { return t.apply(fusion.Le, v[1], v[0]) }, "a", "b")
	node("sigmoid", t.sigmoid, "x")
	node("clamp", t.clamp, "x", "min?", "max?")
	node("where", t.where, "mask", "a", "b")
	node("cast", t.cast, "x", "dtype")

	for op := fusion.Sum; op <= fusion.ArgMin; op++ {
		node(op.String(), func(v []starlark.Value) (*fusion.Node, error) { return t.reduce(op, v[0], v[1]) }, "x", "axes")
	}
	node("mean", t.mean, "x", "axes")
	node("var", t.variance, "x", "axes", "correction?")

	for operator, function := range comparisonFunctions {
		define(guardName(operator), func(v []starlark.Value) (starlark.Value, error) {
			if x, ok := v[0].(tensor); ok {
				return nil, fmt.Errorf("%s cannot be compared with %s: use %s(a, b)", x.describe(), operator, function)
			}
			return v[0], nil
		}, "x")
	}
	t.meter.define(names)
	return names
}

// A name becomes part of an identifier in generated code, and of a file's name.
var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %q must be up to 64 ASCII letters, digits and underscores, and not start with a digit", name)
	}
	return nil
}

func declare(declared *[]string, v starlark.Value) (string, error) {
	name, ok := starlark.AsString(v)
	switch {
	case !ok:
		return "", fmt.Errorf("got %s for the name, want a string", v.Type())
	case slices.Contains(*declared, name):
		return "", fmt.Errorf("%q is declared twice", name)
	case len(*declared) == maxTensors:
		return "", fmt.Errorf("more than %d are declared", maxTensors)
	}
	*declared = append(*declared, name)
	return name, checkName(name)
}

func (t *tracer) input(v []starlark.Value) (*fusion.Node, error) {
	name, err := declare(&t.inputs, v[0])
	if err != nil {
		return nil, err
	}
	axes := t.shape.Axes()
	if v[1] != starlark.None {
		if axes, err = t.toAxes(v[1]); err != nil {
			return nil, err
		}
	}
	dtype, err := toDType(v[2], t.dtype)
	if err != nil {
		return nil, err
	}
	values, err := toRange(v[3])
	return t.Input(name, dtype, axes, values), err
}

func (t *tracer) output(v []starlark.Value) (starlark.Value, error) {
	name, nameErr := declare(&t.outputs, v[0])
	value, valueErr := t.operand(v[1])
	preset := t.dtype
	if valueErr == nil && !value.Type.IsFloat() {
		preset = value.Type
	}
	dtype, typeErr := toDType(v[2], preset)
	for _, err := range []error{nameErr, valueErr, typeErr} {
		if err != nil {
			return nil, fmt.Errorf("output: %w", err)
		}
	}
	t.Output(name, t.Cast(value, dtype))
	return starlark.None, nil
}

func (t *tracer) other(v []starlark.Value) (starlark.Value, error) {
	axes, err := t.toAxes(v[0])
	return axesTuple(t.shape.Axes() &^ axes), err
}

func (t *tracer) position(build func(fusion.Axes) *fusion.Node) func([]starlark.Value) (*fusion.Node, error) {
	return func(v []starlark.Value) (*fusion.Node, error) {
		axes, err := t.toAxes(v[0])
		return build(axes), err
	}
}

func (t *tracer) toAxes(v starlark.Value) (axes fusion.Axes, err error) {
	list, ok := v.(starlark.Iterable)
	if !ok {
		list = starlark.Tuple{v}
	}
	for element := range starlark.Elements(list) {
		axis, err := starlark.AsInt32(element)
		if err != nil {
			return 0, fmt.Errorf("got %s for an axis, want an int", element.Type())
		}
		if axes, err = axes.With(axis, len(t.shape)); err != nil {
			return 0, err
		}
	}
	return axes, nil
}

func axesTuple(axes fusion.Axes) starlark.Tuple {
	var tuple starlark.Tuple
	for axis := range axes.All() {
		tuple = append(tuple, starlark.MakeInt(axis))
	}
	return tuple
}

func toDType(v starlark.Value, preset fusion.DType) (fusion.DType, error) {
	if v == starlark.None {
		return preset, nil
	}
	name, ok := starlark.AsString(v)
	if !ok {
		return 0, fmt.Errorf(`got %s for dtype, want a string such as "f32"`, v.Type())
	}
	return fusion.ParseDType(name)
}

func toRange(v starlark.Value) (*fusion.Range, error) {
	if v == starlark.None {
		return nil, nil
	}
	if pair, ok := v.(starlark.Indexable); ok && pair.Len() == 2 {
		lo, loOK := starlark.AsFloat(pair.Index(0))
		hi, hiOK := starlark.AsFloat(pair.Index(1))
		if loOK && hiOK && lo <= hi && hi-lo < 1e300 {
			return &fusion.Range{Lo: lo, Hi: hi}, nil
		}
	}
	return nil, errors.New("values must be a pair of finite numbers (lo, hi) with lo <= hi")
}
