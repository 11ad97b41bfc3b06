package oracle

import (
	"math"

	"github.com/autotune-dev/autotune/fusion"
)

// Rounds is the number of sets of inputs that a check takes. Rows take turns at
// the kinds of data, so a lone row needs a second set to see a second kind.
func Rounds(p *fusion.Problem, reduced fusion.Axes) int {
	if p.Shape.Count(p.Shape.Axes()&^reduced) == 1 {
		return 2
	}
	return 1
}

// Inputs is the fusion whose outputs are p's inputs for a round. It is nil if p
// has none.
//
// Random normal data would hide most faults, so the rows have four kinds of
// data in turn. A sparse row is tiny but for large values at its ends and on
// either side of each power of two, where tiles have their edges: there one
// dropped or doubled element shows in a row of any length. A negative and a
// positive row show padding that is counted. The fourth is centred on zero.
func Inputs(p *fusion.Problem, reduced fusion.Axes, round int) *fusion.Problem {
	if len(p.Inputs) == 0 {
		return nil
	}
	g := generator{reduced: reduced}
	g.round = g.Cast(g.Scalar("round", fusion.F32), fusion.I64)
	for i, in := range p.Inputs {
		g.StridedOutput(in.Name, g.Broadcast(g.Cast(g.values(in, i, p.Shape), in.Type), in.Axes), in.Pitch)
	}
	return derived(&g.Builder, p, float64(round))
}

// HostInputs evaluates [Inputs].
func HostInputs(p *fusion.Problem, reduced fusion.Axes, round int) []fusion.Data {
	if generate := Inputs(p, reduced, round); generate != nil {
		return fusion.Evaluate(generate, nil)
	}
	return nil
}

type generator struct {
	fusion.Builder
	reduced fusion.Axes
	round   *fusion.Node
}

func (g *generator) with(op fusion.Op, x *fusion.Node, v int64) *fusion.Node {
	return g.Apply(op, x, g.Int(v))
}

// uniform hashes each element's index into [0, 1). No product reaches 2^63.
func (g *generator) uniform(axes fusion.Axes, salt int, t fusion.DType) *fusion.Node {
	const low32 = 1<<32 - 1
	h := g.Apply(fusion.Add, g.Iota(axes), g.with(fusion.Mul, g.with(fusion.Add, g.round, int64(2*salt+1)), 0x3c6ef372))
	for _, multiplier := range []int64{0x7feb352d, 0x446ca68b} {
		h = g.with(fusion.And, g.with(fusion.Mul, g.with(fusion.And, h, low32), multiplier), low32)
		h = g.Apply(fusion.Xor, h, g.with(fusion.ShiftRight, h, 15))
	}
	return g.Apply(fusion.Mul, g.Cast(g.with(fusion.ShiftRight, h, 8), t), g.Float(t, 0x1p-24))
}

// affine is offset + scale * x.
func (g *generator) affine(offset, scale float64, x *fusion.Node) *fusion.Node {
	return g.Apply(fusion.Add, g.Apply(fusion.Mul, x, g.Float(x.Type, scale)), g.Float(x.Type, offset))
}

func (g *generator) values(in *fusion.Node, salt int, shape fusion.Shape) *fusion.Node {
	u := g.uniform(in.Axes, salt, fusion.F64)
	full := in.Axes == shape.Axes()
	limits := fusion.Range{Lo: 0.5, Hi: 1.5} // of a weight or a statistic
	switch {
	case in.Values != nil:
		limits = *in.Values
	case in.Type == fusion.Bool:
		limits = fusion.Range{Lo: 0, Hi: 1}
	case !in.Type.IsFloat() && in.Axes&g.reduced == 0:
		limits = fusion.Range{Lo: 0, Hi: float64(shape.Count(g.reduced) - 1)} // a position in the row
	case !in.Type.IsFloat():
		limits = fusion.Range{Lo: -100, Hi: 100}
	case full:
		limits = fusion.Range{Lo: -8, Hi: 8}
	}
	switch width := limits.Hi - limits.Lo; {
	case !in.Type.IsFloat():
		return g.Apply(fusion.Round, g.affine(math.Ceil(limits.Lo)-0.499, math.Floor(width)+0.998, u))
	case full:
		return g.affine(limits.Lo+width/2, width/2, g.byRow(u, shape))
	default:
		return g.affine(limits.Lo, width, u)
	}
}

// byRow gives each row its kind of data, within [-1, 1].
func (g *generator) byRow(u *fusion.Node, shape fusion.Shape) *fusion.Node {
	kind := g.with(fusion.And, g.Apply(fusion.Add, g.Iota(shape.Axes()&^g.reduced), g.round), 3)
	at, length := g.Iota(g.reduced), shape.Count(g.reduced)
	besidePower := func(side int64) *fusion.Node {
		return g.with(fusion.Eq, g.Apply(fusion.And, at, g.with(fusion.Add, at, side)), 0)
	}
	edge := g.Apply(fusion.Or, g.Apply(fusion.Or, besidePower(1), besidePower(-1)), g.with(fusion.Eq, at, length-1))
	perKind := func(sparse *fusion.Node, others ...float64) *fusion.Node {
		for i, v := range others {
			sparse = g.Apply(fusion.Where, g.with(fusion.Eq, kind, int64(i+1)), g.Float(fusion.F64, v), sparse)
		}
		return sparse
	}
	atEdge := func(large, small float64) *fusion.Node {
		return g.Apply(fusion.Where, edge, g.Float(fusion.F64, large), g.Float(fusion.F64, small))
	}
	offset := perKind(atEdge(0.5, 0), -0.375, 0.0625, -1)
	scale := perKind(atEdge(0.5, 0.125/float64(max(length, 1))), 0.25, 0.25, 2)
	return g.Apply(fusion.Add, g.Apply(fusion.Mul, u, scale), offset)
}
