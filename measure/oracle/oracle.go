// Package oracle decides whether a kernel's outputs are right. Its three parts
// are themselves fusions, so the host's evaluator and any device can run them:
// [Inputs] makes data, [Bounds] gives the interval in which each output element
// must lie, and [Comparison] finds the first that does not.
//
// Of this module it imports only fusion and scheduler.
package oracle

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// derived makes a problem of a graph over a valid problem's shape. A tensor that
// has the name of one of its strided inputs lies as that does.
func derived(b *fusion.Builder, like *fusion.Problem, arguments ...float64) *fusion.Problem {
	strides := map[string]fusion.Strides{}
	for _, in := range like.Inputs {
		strides[in.Name] = like.InputLayout(in).Strides
	}
	p, err := fusion.NewStridedProblem(b.Graph(), like.Shape, 0, arguments, strides)
	if err != nil {
		panic(fmt.Sprintf("oracle: %v", err))
	}
	return p
}

// extremes is the least and greatest value of a type: the bounds of an element
// about which nothing is known.
func extremes(t fusion.DType) (lo, hi float64) {
	if t == fusion.Bool {
		return 0, 1
	}
	return t.Float(t.FromFloat(math.Inf(-1))), t.Float(t.FromFloat(math.Inf(1)))
}

// Comparison is the fusion that holds count elements to their bounds. Its
// inputs are the elements, their lower bounds and their upper bounds. Its one
// output is a [Verdict].
func Comparison(t fusion.DType, count int64) *fusion.Problem {
	var b fusion.Builder
	all, wide := fusion.Axis(0), t.Compute()
	if !t.IsFloat() {
		wide = fusion.I64
	}
	input := func(name string) *fusion.Node { return b.Cast(b.Input(name, t, all, nil), wide) }
	got, lo, hi := input("got"), input("lo"), input("hi")
	least, most := extremes(t)
	is := func(x *fusion.Node, v float64) *fusion.Node {
		return b.Apply(fusion.Eq, x, b.Cast(b.Float(fusion.F64, v), wide))
	}
	inside := b.Apply(fusion.And, b.Apply(fusion.Le, lo, got), b.Apply(fusion.Le, got, hi))
	verdict := b.Apply(fusion.Where, inside, b.Int(int64(Right)), b.Iota(all))
	verdict = b.Apply(fusion.Where, b.Apply(fusion.And, is(lo, least), is(hi, most)), b.Int(int64(Undecided)), verdict)
	b.Output("verdict", b.Reduce(fusion.Min, verdict, all))
	return derived(&b, &fusion.Problem{Graph: new(fusion.Graph), Shape: fusion.Shape{count}})
}

// Verdict is the index of the first element that is out of bounds, or else one
// of the two constants.
type Verdict int64

// The verdicts that are no index.
const (
	Right Verdict = math.MaxInt64 - 1 + iota
	Undecided
)

// ErrUndecided says that a check would pass any kernel.
var ErrUndecided = errors.New("the reference is NaN or unbounded in every element, so no kernel can be checked: " +
	"give the inputs a range that suits the fusion, with input(..., values = (lo, hi))")

// Explain turns a verdict on an output into an error, or nil. element reads the
// element at fault from one of the comparison's three inputs.
func (v Verdict) Explain(out fusion.Output, element func(input int) float64) error {
	switch v {
	case Right:
		return nil
	case Undecided:
		return ErrUndecided
	}
	return fmt.Errorf("element %d of %s is %g, outside [%g, %g]", v, out.Name, element(0), element(1), element(2))
}

// Reference is a problem's inputs and bounds for one round, on the host.
type Reference struct {
	Inputs  []fusion.Data
	bounds  []fusion.Data
	outputs []fusion.Output
}

// NewReference evaluates a problem's bounds for the given inputs.
func NewReference(p *fusion.Problem, inputs []fusion.Data) *Reference {
	return &Reference{inputs, fusion.Evaluate(Bounds(p), inputs), p.Outputs}
}

// Agrees checks the outputs of [Bounds] from elsewhere: the middle of each
// interval must lie in its twin.
func (r *Reference) Agrees(bounds []fusion.Data) error {
	other := &Reference{r.Inputs, bounds, r.outputs}
	return Overall([]error{nil, r.Check(other.middles()), other.Check(r.middles())})
}

func (r *Reference) middles() (middles []fusion.Data) {
	for pair := range slices.Chunk(r.bounds, 2) {
		values := pair[0].Floats()
		for i, hi := range pair[1].Floats() {
			values[i] = values[i]/2 + hi/2
		}
		middles = append(middles, fusion.DataOf(pair[0].Type, values...))
	}
	return middles
}

// Check holds outputs to the bounds. It returns [ErrUndecided] if they have
// elements, and any value of each would have passed.
func (r *Reference) Check(outputs []fusion.Data) error {
	var verdicts []error
	for i, got := range outputs {
		if got.Len() == 0 {
			continue
		}
		tensors := []fusion.Data{got, r.bounds[2*i], r.bounds[2*i+1]}
		verdict := Verdict(fusion.Evaluate(Comparison(got.Type, int64(got.Len())), tensors)[0].At(0))
		verdicts = append(verdicts, verdict.Explain(r.outputs[i], func(which int) float64 {
			return got.Type.Float(tensors[which].At(int(verdict)))
		}))
	}
	return Overall(verdicts)
}

// Overall joins the verdicts on several outputs or rounds. Any mismatch fails,
// and so does a check in which nothing was decided.
func Overall(verdicts []error) error {
	for _, err := range verdicts {
		if err != nil && !errors.Is(err, ErrUndecided) {
			return err
		}
	}
	if len(verdicts) == 0 || slices.Contains(verdicts, nil) {
		return nil
	}
	return ErrUndecided
}
