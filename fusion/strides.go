package fusion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A strided tensor is a slice of a larger one. Its innermost stride is 1, and a
// kernel takes the others at run time. All that the graph knows of them is their
// pitch: a power of two that divides each.

// Strides is the distance, in elements, between neighbours along each axis of
// the index space. It is 0 along an axis that the tensor does not span.
type Strides [MaxRank]int64

// pitchBytes is the widest access, beyond which alignment does not matter.
const pitchBytes = 16

// NewStrides checks the strides of a tensor that spans some axes of a shape, given
// one for each of those, and finds their pitch.
func NewStrides(list []int64, t DType, shape Shape, axes Axes) (strides Strides, pitch int, err error) {
	switch {
	case len(list) != axes.Len():
		return strides, 0, fmt.Errorf("it has %d axes, and so needs as many strides, not %d", axes.Len(), len(list))
	case list[len(list)-1] != 1:
		return strides, 0, errors.New("the innermost stride must be 1")
	}
	pitch = pitchBytes / t.Size()
	order := slices.Collect(axes.All())
	for i, axis := range order {
		if strides[axis] = list[i]; list[i] < 1 || float64(list[i])*float64(shape[axis]) > MaxElements {
			return strides, 0, errors.New("strides are positive, and span at most 2^40 elements")
		}
		for i < len(list)-1 && shape[axis] != 1 && list[i]%int64(pitch) != 0 {
			pitch /= 2
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(strides[a], strides[b]) })
	span := int64(1)
	for _, axis := range order {
		if shape[axis] > 1 && strides[axis] < span {
			return strides, 0, fmt.Errorf("with the stride %d, elements overlap: it is no slice of a larger tensor", strides[axis])
		}
		span += max(shape[axis]-1, 0) * strides[axis]
	}
	return strides, pitch, nil
}

// Layout is where a tensor's elements lie in its memory.
type Layout struct {
	Shape   Shape
	Axes    Axes
	Strides Strides
}

// Layout is that of an input or an output. Where the problem has no strides for
// a strided one, each run of it is followed by a short gap.
func (p *Problem) Layout(name string, axes Axes, pitch int) Layout {
	l := Layout{Shape: p.Shape, Axes: axes}
	if given, ok := p.Strides[name]; ok && pitch > 0 {
		l.Strides = given
		return l
	}
	stride := int64(1)
	for axis, extent := range slices.Backward(p.Shape) {
		if !axes.Has(axis) {
			continue
		}
		if l.Strides[axis], stride = stride, stride*extent; pitch > 0 {
			stride += int64(pitch) - stride%int64(pitch)
		}
	}
	return l
}

// InputLayout is the layout of one of the problem's inputs.
func (p *Problem) InputLayout(in *Node) Layout { return p.Layout(in.Name, in.Axes, in.Pitch) }

// Layouts is those of the inputs, then those of the outputs.
func (p *Problem) Layouts() (layouts []Layout) {
	for _, in := range p.Inputs {
		layouts = append(layouts, p.InputLayout(in))
	}
	for _, out := range p.Outputs {
		layouts = append(layouts, p.Layout(out.Name, out.Axes, out.Pitch))
	}
	return layouts
}

// Span is the number of elements from the first to the last, with the gaps.
func (l Layout) Span() int64 {
	if l.Shape.Count(l.Axes) == 0 {
		return 0
	}
	span := int64(1)
	for axis := range l.Axes.All() {
		span += (l.Shape[axis] - 1) * l.Strides[axis]
	}
	return span
}

// offset is where the i-th element in row-major order lies.
func (l Layout) offset(i int64) (offset int64) {
	for axis, extent := range slices.Backward(l.Shape) {
		if l.Axes.Has(axis) {
			offset, i = offset+i%extent*l.Strides[axis], i/extent
		}
	}
	return offset
}

// Scatter lays row-major data out. Every bit of the gaps is set, which makes a
// NaN of every floating-point type.
func (l Layout) Scatter(dense Data) Data {
	memory := Data{dense.Type, slices.Repeat([]byte{0xff}, int(l.Span())*dense.Type.Size())}
	for i := range dense.Len() {
		memory.Set(int(l.offset(int64(i))), dense.At(i))
	}
	return memory
}

// Gather is the inverse of Scatter.
func (l Layout) Gather(memory Data) Data {
	dense := NewData(memory.Type, l.Shape.Count(l.Axes))
	for i := range dense.Len() {
		dense.Set(i, memory.At(int(l.offset(int64(i)))))
	}
	return dense
}

// InMemory gives row-major inputs as a kernel reads them.
func (p *Problem) InMemory(inputs []Data) []Data {
	inputs = slices.Clone(inputs)
	for i, in := range p.Inputs {
		if in.Pitch > 0 {
			inputs[i] = p.InputLayout(in).Scatter(inputs[i])
		}
	}
	return inputs
}
