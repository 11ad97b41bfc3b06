package oracle

import (
	"math"

	"github.com/autotune-dev/autotune/fusion"
)

// How far a right kernel may be from the exact result, in units of roundoff.
const (
	libraryError = 16      // of exp, log, rsqrt, tanh, erf and division
	treeError    = 16      // of the part of a sum that threads share
	productError = 1 << 17 // of a long product, at most
)

// Bounds is the fusion that takes p's inputs and gives two outputs for each of
// p's: the least and the greatest value that a right kernel can write. It is p
// in interval arithmetic on float64. So the tolerance follows the fusion, through
// cancellation, rounding steps and near ties alike.
func Bounds(p *fusion.Problem) *fusion.Problem {
	b := bounder{shape: p.Shape, of: make([]interval, len(p.Nodes)), addend: make([]bool, len(p.Nodes))}
	for _, n := range p.Inputs {
		b.of[n.ID] = exactly(b.wide(b.StridedInput(n.Name, n.Type, n.Axes, nil, n.Pitch)))
		if n.Type == fusion.I64 && n.Values != nil {
			b.of[n.ID] = b.round(b.of[n.ID], n.Type)
		}
	}
	for _, n := range p.Scalars {
		b.of[n.ID] = exactly(b.rounded(b.Scalar(n.Name, fusion.F64), n.Type))
	}
	for _, n := range p.Nodes {
		for _, arg := range n.Args {
			b.addend[arg.ID] = b.addend[arg.ID] || n.Op == fusion.Add || n.Op == fusion.Sum
		}
	}
	for _, n := range p.Nodes {
		if n.Op != fusion.Input && n.Op != fusion.Scalar {
			b.of[n.ID] = b.bound(n)
		}
	}
	for _, out := range p.Outputs {
		x := b.of[out.ID]
		least, most := extremes(out.Type)
		unknown := b.Apply(fusion.Not, b.Apply(fusion.Le, x.lo, x.hi))
		end := func(bound *fusion.Node, otherwise float64) *fusion.Node {
			return b.Broadcast(b.Cast(b.Apply(fusion.Where, unknown, b.number(otherwise), bound), out.Type), out.Axes)
		}
		b.Output("lo_"+out.Name, end(x.lo, least))
		b.Output("hi_"+out.Name, end(x.hi, most))
	}
	return derived(&b.Builder, p, p.Arguments...)
}

// interval encloses a value of any type. NaN at an end means that nothing is
// known. If the ends are one node, every kernel computes exactly that.
type interval struct{ lo, hi *fusion.Node }

func exactly(x *fusion.Node) interval { return interval{x, x} }
func (x interval) exact() bool        { return x.lo == x.hi }

// rising applies a function that never falls.
func (x interval) rising(f func(*fusion.Node) *fusion.Node) interval {
	return interval{f(x.lo), f(x.hi)}
}

type bounder struct {
	fusion.Builder
	shape  fusion.Shape
	of     []interval
	addend []bool // whether a node is added to something, and so may be fused unrounded
}

func (b *bounder) number(v float64) *fusion.Node    { return b.Float(fusion.F64, v) }
func (b *bounder) wide(x *fusion.Node) *fusion.Node { return b.Cast(x, fusion.F64) }

func (b *bounder) rounded(x *fusion.Node, t fusion.DType) *fusion.Node {
	return b.wide(b.Cast(x, t))
}

// round encloses what t makes of a value. A kernel's integers are exact, but
// beyond 2^52 the bounds themselves are rounded, so there they move apart.
func (b *bounder) round(x interval, t fusion.DType) interval {
	if t == fusion.I64 {
		slack := b.Apply(fusion.Round, b.Apply(fusion.Mul, b.magnitude(x).hi, b.number(0x1p-50)))
		return interval{b.Apply(fusion.Sub, x.lo, slack), b.Apply(fusion.Add, x.hi, slack)}
	}
	return x.rising(func(end *fusion.Node) *fusion.Node { return b.rounded(end, t) })
}

func (b *bounder) unknownIf(cond, x *fusion.Node) *fusion.Node {
	return b.Apply(fusion.Where, cond, b.number(math.NaN()), x)
}

func roundoff(t fusion.DType) (relative, absolute float64) {
	if t == fusion.F64 {
		return 0x1p-52, 0x1p-1072 // twice the unit: the bounds are rounded too
	}
	return 0x1p-24, 0x1p-147
}

// widen moves the ends apart by so many units of t's roundoff. It scales them,
// so that an infinity stays one.
func (b *bounder) widen(x interval, units float64, t fusion.DType) interval {
	relative, absolute := roundoff(t)
	move := func(end *fusion.Node, sign float64) *fusion.Node {
		outward := b.Apply(fusion.Where, b.Apply(fusion.Lt, end, b.number(0)), b.number(1-sign*units*relative), b.number(1+sign*units*relative))
		return b.Apply(fusion.Add, b.Apply(fusion.Mul, end, outward), b.number(sign*absolute))
	}
	return interval{move(x.lo, -1), move(x.hi, 1)}
}

func (b *bounder) bound(n *fusion.Node) interval {
	var args [3]interval
	for i, arg := range n.Args {
		args[i] = b.of[arg.ID]
	}
	x, y, t := args[0], args[1], n.Type
	pairwise := func(op fusion.Op, y interval) interval {
		return interval{b.Apply(op, x.lo, y.lo), b.Apply(op, x.hi, y.hi)}
	}
	switch n.Op {
	case fusion.Const:
		if v := t.Float(n.Element()); t == fusion.I64 && math.Abs(v) > 1<<52 {
			return b.round(exactly(b.number(v)), t)
		}
		return exactly(b.number(t.Float(n.Element())))
	case fusion.Iota, fusion.Extent:
		return exactly(b.wide(b.Like(n)))
	case fusion.Cast:
		return b.cast(x, n.Args[0].Type, t)
	case fusion.Broadcast:
		return x.rising(func(end *fusion.Node) *fusion.Node { return b.Broadcast(end, n.Axes) })
	case fusion.Neg:
		return b.negate(x)
	case fusion.Abs:
		return b.magnitude(x)
	case fusion.Not:
		return b.not(x)
	case fusion.Add: // correctly rounded, like the next, and so monotone
		return b.round(pairwise(fusion.Add, y), t)
	case fusion.Sub:
		return b.round(pairwise(fusion.Sub, interval{y.hi, y.lo}), t)
	case fusion.Mul:
		return b.product(n, x, y)
	case fusion.Div:
		return b.round(b.widen(b.quotient(x, y), libraryError, t), t)
	case fusion.Maximum, fusion.Or:
		return pairwise(fusion.Maximum, y)
	case fusion.Minimum, fusion.And:
		return pairwise(fusion.Minimum, y)
	case fusion.Where:
		return b.where(x, y, args[2])
	}
	switch {
	case n.Op.IsComparison():
		return b.compare(n.Op, x, y)
	case n.Op.IsReduction():
		return b.reduce(n, x)
	}
	return b.function(n.Op, x, t)
}

func (b *bounder) function(op fusion.Op, x interval, t fusion.DType) interval {
	if op == fusion.Exp {
		x = b.widen(x, 3, t) // the fast form rounds x * log2(e)
	}
	y := x.rising(func(end *fusion.Node) *fusion.Node { return b.Apply(op, end) })
	if !x.exact() && (op == fusion.Log || op == fusion.Sqrt || op == fusion.Rsqrt) {
		y.hi = b.unknownIf(b.Apply(fusion.Ne, y.lo, y.lo), y.hi)
	}
	switch op {
	case fusion.Round:
		return y
	case fusion.Sqrt:
		return b.round(y, t)
	case fusion.Rsqrt:
		y.lo, y.hi = y.hi, y.lo
	}
	return b.round(b.widen(y, libraryError, t), t)
}

func (b *bounder) cast(x interval, from, to fusion.DType) interval {
	switch {
	case to == fusion.Bool:
		return b.compare(fusion.Ne, x, exactly(b.number(0)))
	case to == from.Compute():
		return x
	case to.IsFloat() || x.exact():
		return x.rising(func(end *fusion.Node) *fusion.Node { return b.wide(b.Cast(end, to)) })
	}
	return x.rising(func(end *fusion.Node) *fusion.Node {
		return b.unknownIf(b.Apply(fusion.Ne, end, end), b.wide(b.Cast(end, to)))
	})
}

func (b *bounder) negate(x interval) interval {
	return interval{b.Apply(fusion.Neg, x.hi), b.Apply(fusion.Neg, x.lo)}
}

func (b *bounder) magnitude(x interval) interval {
	if x.exact() {
		return exactly(b.Apply(fusion.Abs, x.lo))
	}
	negated := b.negate(x)
	return interval{
		b.Apply(fusion.Maximum, b.Apply(fusion.Maximum, x.lo, negated.lo), b.number(0)),
		b.Apply(fusion.Maximum, x.hi, negated.hi),
	}
}

// corners encloses an operation that is monotone in each operand by itself.
func (b *bounder) corners(op fusion.Op, x, y interval) interval {
	hull := exactly(b.Apply(op, x.lo, y.lo))
	seen := map[*fusion.Node]bool{hull.lo: true}
	for _, corner := range []*fusion.Node{b.Apply(op, x.lo, y.hi), b.Apply(op, x.hi, y.lo), b.Apply(op, x.hi, y.hi)} {
		if !seen[corner] {
			seen[corner] = true
			hull = interval{b.Apply(fusion.Minimum, hull.lo, corner), b.Apply(fusion.Maximum, hull.hi, corner)}
		}
	}
	return hull
}

func (b *bounder) product(n *fusion.Node, x, y interval) interval {
	var z interval
	if x == y {
		z = b.magnitude(x).rising(func(end *fusion.Node) *fusion.Node { return b.Apply(fusion.Mul, end, end) })
	} else {
		z = b.corners(fusion.Mul, x, y)
	}
	rounded := b.round(z, n.Type)
	switch {
	case !b.addend[n.ID] || !n.Type.IsFloat():
		return rounded
	case n.Type == fusion.F64:
		return b.widen(z, 1, n.Type)
	}
	return interval{b.Apply(fusion.Minimum, z.lo, rounded.lo), b.Apply(fusion.Maximum, z.hi, rounded.hi)}
}

func (b *bounder) quotient(x, y interval) interval {
	z := b.corners(fusion.Div, x, y)
	if y.exact() {
		return z
	}
	pole := b.Apply(fusion.And, b.Apply(fusion.Le, y.lo, b.number(0)), b.Apply(fusion.Le, b.number(0), y.hi))
	return z.rising(func(end *fusion.Node) *fusion.Node { return b.unknownIf(pole, end) })
}
