package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/autotune-dev/autotune/fusion"
)

// operand makes a node of a tensor or a number.
func (t *tracer) operand(v starlark.Value) (*fusion.Node, error) {
	switch v := v.(type) {
	case tensor:
		return v.node, nil
	case starlark.Float:
		return t.Float(t.dtype.Compute(), float64(v)), nil
	case starlark.Int:
		if whole, ok := v.Int64(); ok {
			return t.Int(whole), nil
		}
		return nil, fmt.Errorf("%s does not fit in 64 bits: write it as a float", v)
	case starlark.Bool:
		return nil, errors.New("a Starlark bool is not a tensor: make masks with eq, ne, lt, le, gt and ge")
	}
	return nil, fmt.Errorf("got %s, want a tensor or a number", v.Type())
}

// commonType is the type in which op is computed on these operands.
func (t *tracer) commonType(op fusion.Op, operands []*fusion.Node) (fusion.DType, error) {
	masks, floats, doubles := 0, 0, 0
	for _, n := range operands {
		switch n.Type.Compute() {
		case fusion.Bool:
			masks++
		case fusion.F32:
			floats++
		case fusion.F64:
			doubles++
		}
	}
	logical := op == fusion.And || op == fusion.Or || op == fusion.Not
	switch {
	case logical && masks < len(operands):
		return 0, errors.New("& | ~ take masks: make them with eq, ne, lt, le, gt and ge")
	case logical, op == fusion.Where && masks == len(operands):
		return fusion.Bool, nil
	case doubles > 0:
		return fusion.F64, nil
	case floats > 0, op == fusion.Div, fusion.Exp <= op && op <= fusion.Erf:
		return t.dtype.Compute(), nil
	}
	return fusion.I64, nil
}

// convert casts n to the type of a computation. A number is not rounded on the
// way: it takes the precision of what it meets.
func (t *tracer) convert(n *fusion.Node, to fusion.DType) *fusion.Node {
	switch {
	case n.Op != fusion.Const || !to.IsFloat():
		return t.Cast(n, to)
	case n.Type.IsFloat():
		return t.Float(to, fusion.F64.Float(n.Bits))
	}
	return t.Float(to, float64(int64(n.Bits)))
}

// promote brings values to the type in which op is computed on them.
func (t *tracer) promote(op fusion.Op, values ...starlark.Value) (written, promoted []*fusion.Node, err error) {
	for _, v := range values {
		n, err := t.operand(v)
		if err != nil {
			return nil, nil, err
		}
		written = append(written, n)
	}
	common, err := t.commonType(op, written)
	for _, n := range written {
		promoted = append(promoted, t.convert(n, common))
	}
	return written, promoted, err
}

// apply is a pointwise operation other than where.
func (t *tracer) apply(op fusion.Op, values ...starlark.Value) (*fusion.Node, error) {
	written, args, err := t.promote(op, values...)
	switch {
	case err != nil:
		return nil, err
	case op == fusion.Round && !args[0].Type.IsFloat():
		return written[0], nil
	case op == fusion.Maximum || op == fusion.Minimum:
		return t.selected(t.Apply(op, args...), written), nil
	}
	return t.Apply(op, args...), nil
}

// selected gives an integer that was picked from among candidates their type.
// Arithmetic, which can leave a type's range, stays i64.
func (t *tracer) selected(result *fusion.Node, candidates []*fusion.Node) *fusion.Node {
	narrow := result.Type
	for _, n := range candidates {
		if n.Op != fusion.Const {
			narrow = n.Type
		}
	}
	lo, hi := narrow.IntRange()
	for _, n := range candidates {
		fits := n.Op == fusion.Const && narrow != fusion.Bool && lo <= int64(n.Bits) && int64(n.Bits) <= hi
		if result.Type.IsFloat() || n.Type != narrow && !fits {
			return result
		}
	}
	return t.Cast(result, narrow)
}

// floating makes a node of v in the type that functions such as exp work in.
func (t *tracer) floating(v starlark.Value) (*fusion.Node, error) {
	_, args, err := t.promote(fusion.Exp, v)
	if err != nil {
		return nil, err
	}
	return args[0], nil
}
