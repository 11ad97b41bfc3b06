package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/autotune-dev/autotune/fusion"
)

// The functions of the language that are more than one operation of the graph.

func (t *tracer) sigmoid(v []starlark.Value) (*fusion.Node, error) {
	x, err := t.floating(v[0])
	if err != nil {
		return nil, err
	}
	one := t.Float(x.Type, 1)
	return t.Apply(fusion.Div, one, t.Apply(fusion.Add, one, t.Apply(fusion.Exp, t.Apply(fusion.Neg, x)))), nil
}

func (t *tracer) clamp(v []starlark.Value) (*fusion.Node, error) {
	if v[1] == starlark.None && v[2] == starlark.None {
		return nil, errors.New("give min, max or both")
	}
	x, err := t.operand(v[0])
	for i, op := range []fusion.Op{fusion.Maximum, fusion.Minimum} {
		if limit := v[1+i]; err == nil && limit != starlark.None {
			x, err = t.apply(op, t.wrap(x), limit)
		}
	}
	return x, err
}

func (t *tracer) where(v []starlark.Value) (*fusion.Node, error) {
	mask, err := t.operand(v[0])
	if err != nil {
		return nil, err
	}
	if mask.Type != fusion.Bool {
		return nil, fmt.Errorf("the mask is %s, not bool: make one with eq, ne, lt, le, gt or ge", mask.Type)
	}
	written, args, err := t.promote(fusion.Where, v[1], v[2])
	if err != nil {
		return nil, err
	}
	return t.selected(t.Apply(fusion.Where, mask, args[0], args[1]), written), nil
}

func (t *tracer) cast(v []starlark.Value) (*fusion.Node, error) {
	x, err := t.operand(v[0])
	if err != nil {
		return nil, err
	}
	dtype, err := toDType(v[1], t.dtype)
	return t.Cast(x, dtype), err
}

// reducible reads the axes of a reduction of x.
func (t *tracer) reducible(x *fusion.Node, v starlark.Value) (fusion.Axes, error) {
	axes, err := t.toAxes(v)
	if err == nil && !x.Axes.Covers(axes) {
		err = fmt.Errorf("the value does not span axis %s", axes&^x.Axes)
	}
	return axes, err
}

func (t *tracer) reduce(op fusion.Op, value, axes starlark.Value) (*fusion.Node, error) {
	written, args, err := t.promote(op, value)
	if err != nil {
		return nil, err
	}
	over, err := t.reducible(args[0], axes)
	if err != nil {
		return nil, err
	}
	result := t.Reduce(op, args[0], over)
	if op == fusion.Max || op == fusion.Min {
		result = t.selected(result, written)
	}
	return result, nil
}

// averageable reads the operands of mean and var.
func (t *tracer) averageable(v []starlark.Value) (x, count *fusion.Node, over fusion.Axes, err error) {
	if x, err = t.floating(v[0]); err != nil {
		return nil, nil, 0, err
	}
	over, err = t.reducible(x, v[1])
	return x, t.Cast(t.Extent(over), x.Type), over, err
}

func (t *tracer) mean(v []starlark.Value) (*fusion.Node, error) {
	x, count, over, err := t.averageable(v)
	if err != nil {
		return nil, err
	}
	return t.Apply(fusion.Div, t.Reduce(fusion.Sum, x, over), count), nil
}

// variance sums squared distances from the mean, because E[x²] − E[x]² loses
// every digit when the mean is large.
func (t *tracer) variance(v []starlark.Value) (*fusion.Node, error) {
	x, count, over, err := t.averageable(v)
	if err != nil {
		return nil, err
	}
	correction := t.Int(1)
	if v[2] != starlark.None {
		if correction, err = t.operand(v[2]); err != nil {
			return nil, err
		}
	}
	freedom := count
	if correction != t.Int(0) {
		freedom = t.Apply(fusion.Maximum, t.Apply(fusion.Sub, count, t.convert(correction, x.Type)), t.Float(x.Type, 0))
	}
	centred := t.Apply(fusion.Sub, x, t.Apply(fusion.Div, t.Reduce(fusion.Sum, x, over), count))
	return t.Apply(fusion.Div, t.Reduce(fusion.Sum, t.Apply(fusion.Mul, centred, centred), over), freedom), nil
}
