package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/autotune-dev/autotune/fusion"
)

// tensor is a node as a Starlark value.
type tensor struct {
	tracer *tracer
	node   *fusion.Node
}

func (t *tracer) wrap(n *fusion.Node) tensor {
	if t.Len() > maxNodes {
		t.refuse(fmt.Errorf("the fusion has more than %d operations", maxNodes))
	}
	return tensor{t, n}
}

// result wraps what a function of the language returns.
func (t *tracer) result(n *fusion.Node, err error) (starlark.Value, error) {
	if err != nil {
		return nil, err
	}
	return t.wrap(n), nil
}

func (x tensor) String() string        { return fmt.Sprintf("tensor(%s[%s])", x.node.Type, x.node.Axes) }
func (x tensor) Type() string          { return "tensor" }
func (x tensor) Freeze()               {}
func (x tensor) Hash() (uint32, error) { return 0, errors.New("a tensor cannot be a key") }

func (x tensor) Truth() starlark.Bool {
	x.tracer.refuse(errors.New(x.describe() + " has no truth value: use where(mask, a, b), and & | ~ in place of and, or, not"))
	return false
}

func (x tensor) describe() string {
	if x.node.Op == fusion.Scalar {
		return "the float parameter " + x.node.Name + ", known only at run time,"
	}
	return "a tensor"
}

var binaryOperators = map[syntax.Token]fusion.Op{
	syntax.PLUS: fusion.Add, syntax.MINUS: fusion.Sub, syntax.STAR: fusion.Mul, syntax.SLASH: fusion.Div,
	syntax.AMP: fusion.And, syntax.PIPE: fusion.Or,
}

func (x tensor) Binary(operator syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	op, ok := binaryOperators[operator]
	if !ok {
		return nil, fmt.Errorf("tensors have no operator %s", operator)
	}
	if side == starlark.Right {
		return x.tracer.result(x.tracer.apply(op, y, x))
	}
	return x.tracer.result(x.tracer.apply(op, x, y))
}

func (x tensor) Unary(operator syntax.Token) (starlark.Value, error) {
	switch operator {
	case syntax.MINUS:
		return x.tracer.result(x.tracer.apply(fusion.Neg, x))
	case syntax.TILDE:
		return x.tracer.result(x.tracer.apply(fusion.Not, x))
	}
	return x, nil
}

// CompareSameType is reached through Starlark's own max, min and sorted.
func (x tensor) CompareSameType(syntax.Token, starlark.Value, int) (bool, error) {
	return false, errors.New("tensors cannot be ordered: use maximum, minimum, amax or amin")
}
