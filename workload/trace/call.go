package trace

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// call is an operator's arguments. Each slice has an element for every argument.
type call struct {
	dims, strides []fusion.Shape
	types, values []string
}

var dtypes = map[string]string{"float": "f32", "double": "f64", "c10::Half": "f16", "c10::BFloat16": "bf16"}

func judge(s signature) *verdict {
	v := &verdict{operator: s.name, input: "unrecorded inputs"}
	var c call
	// What is missing, or is a list of tensors, is left empty.
	_, _ = json.Unmarshal([]byte(s.types), &c.types), json.Unmarshal([]byte(s.values), &c.values)
	if json.Unmarshal([]byte(s.dims), &c.dims) != nil || len(c.dims) != len(c.types) {
		c = call{}
	}
	if json.Unmarshal([]byte(s.strides), &c.strides) != nil || len(c.strides) != len(c.dims) {
		c.strides = make([]fusion.Shape, len(c.dims))
	}
	t := translatorOf(s.name)
	if t.input < len(c.dims) {
		v.input = cmp.Or(dtypes[c.types[t.input]], c.types[t.input]) + " " + cmp.Or(c.dims[t.input].String(), "scalar")
		v.elements = 1
		for _, extent := range c.dims[t.input] {
			v.elements *= extent
		}
	}
	v.Problem, v.err = t.apply(c)
	return v
}

// translator makes a problem of an operator's call.
type translator struct {
	// input is the argument that has the problem's shape and type.
	input int
	// inPlace says that the operator takes its input as it lies in memory. The
	// others make a contiguous copy first.
	inPlace bool
	// describe completes a draft, which starts as the input with no op or axes.
	describe func(c call, d *draft) error
}

type draft struct {
	op, args, strides string
	shape             fusion.Shape
	axes              fusion.Axes
}

func (t *translator) apply(c call) (Problem, error) {
	switch {
	case t.describe == nil:
		return Problem{}, errNoOp
	case t.input >= len(c.dims):
		return Problem{}, errors.New("the trace lacks its shapes")
	case len(c.values) != len(c.dims):
		return Problem{}, errors.New("the trace lacks its arguments' values, which PyTorch records from 2.1")
	}
	d := draft{shape: c.dims[t.input]}
	if len(d.shape) == 0 {
		return Problem{}, errNoReduction
	}
	if err := d.shape.Validate(); err != nil {
		return Problem{}, err
	}
	if err := t.describe(c, &d); err != nil {
		return Problem{}, err
	}
	dtype, ok := dtypes[c.types[t.input]]
	if !ok {
		return Problem{}, errors.New("its type is not one of f32, f16, bf16 and f64")
	}
	if t.inPlace {
		if err := d.permute(c.strides[t.input]); err != nil {
			return Problem{}, err
		}
	}
	return Problem{d.op, dtype, d.shape.String(), d.axes.String(), d.args, d.strides}, nil
}

// permute puts the axes in the order that they have in memory, as for a transposed
// or a channels-last tensor, and notes the strides of a slice.
func (d *draft) permute(strides fusion.Shape) error {
	if len(strides) != len(d.shape) || slices.Contains(d.shape, 0) {
		return nil
	}
	order := slices.Collect(d.shape.Axes().All())
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(strides[b], strides[a]) })
	shape, listed := make(fusion.Shape, len(order)), make([]string, len(order))
	var axes fusion.Axes
	reach, sliced := int64(1), false
	for i, axis := range slices.Backward(order) {
		if stride := strides[axis]; d.shape[axis] > 1 && stride != reach {
			if stride < reach || reach == 1 {
				return fmt.Errorf("with the strides %v it is a broadcast, or has no contiguous axis", []int64(strides))
			}
			reach, sliced = stride, true
		}
		shape[i], listed[i] = d.shape[axis], fmt.Sprint(reach)
		if reach *= shape[i]; d.axes.Has(axis) {
			axes |= fusion.Axis(i)
		}
	}
	if d.shape, d.axes = shape, axes; sliced {
		d.strides = "x=" + strings.Join(listed, ",")
	}
	return nil
}

// value is an argument as the trace has it: empty for None, a tensor, or one not given.
func (c call) value(i int) string {
	if i < len(c.values) {
		return c.values[i]
	}
	return ""
}

// given reports whether an optional tensor is.
func (c call) given(i int) bool { return i < len(c.dims) && len(c.dims[i]) > 0 }

// over reads a dim argument. None, or an empty list, is every axis.
func (d *draft) over(dims string) (err error) {
	if d.axes = d.shape.Axes(); dims != "" && dims != "[]" {
		d.axes, err = fusion.ParseAxes(dims, len(d.shape))
	}
	return err
}

// overLast reads a normalized_shape argument.
func (d *draft) overLast(normalized string) error {
	kept := len(d.shape) - strings.Count(normalized, ",") - 1
	if normalized == "" || kept < 0 {
		return fmt.Errorf("its normalized shape is %q", normalized)
	}
	d.axes = d.shape.Axes() &^ fusion.AllAxes(kept)
	return nil
}

func (d *draft) withEps(text string) {
	if eps, err := strconv.ParseFloat(text, 64); err == nil {
		d.args = "eps=" + strconv.FormatFloat(eps, 'e', -1, 64)
	}
}
