package oracle

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

func (b *bounder) reduce(n *fusion.Node, x interval) interval {
	over := func(op fusion.Op) func(*fusion.Node) *fusion.Node {
		return func(v *fusion.Node) *fusion.Node { return b.Reduce(op, b.Broadcast(v, n.Over), n.Over) }
	}
	length := float64(b.shape.Count(n.Over))
	unit, _ := roundoff(n.Type)
	switch {
	case n.Op == fusion.Sum && n.Type.IsFloat():
		size := over(fusion.Sum)(b.magnitude(x).hi)
		slack := b.Apply(fusion.Mul, size, b.number(float64(scheduler.Chain(int64(length))+treeError)*unit))
		sum := x.rising(over(fusion.Sum))
		return b.round(interval{b.Apply(fusion.Sub, sum.lo, slack), b.Apply(fusion.Add, sum.hi, slack)}, n.Type)
	case n.Op == fusion.Prod:
		if !n.Type.IsFloat() {
			unit = 0
		}
		return b.longProduct(x, over, (min(length, productError)+treeError)*unit)
	case n.Op.IsArg() && x.exact():
		return exactly(b.wide(over(n.Op)(x.lo)))
	case n.Op.IsArg():
		// Any position whose value may be the extreme.
		if n.Op == fusion.ArgMin {
			x = b.negate(x)
		}
		beaten, at := b.Apply(fusion.Lt, x.hi, over(fusion.Max)(x.lo)), b.wide(b.Iota(n.Over))
		return interval{
			over(fusion.Min)(b.Apply(fusion.Where, beaten, b.number(length), at)),
			over(fusion.Max)(b.Apply(fusion.Where, beaten, b.number(0), at)),
		}
	}
	return b.round(x.rising(over(n.Op)), n.Type)
}

// longProduct adds up its factors' relative errors. Far from 1 the result is
// unknown, because a partial product may have left the type's range.
func (b *bounder) longProduct(x interval, over func(fusion.Op) func(*fusion.Node) *fusion.Node, rounding float64) interval {
	const farthest = 36 // as a logarithm; it keeps an integer below 2^53, too
	product, relative := over(fusion.Prod)(x.lo), b.number(rounding)
	if !x.exact() {
		spread := b.Apply(fusion.Div, b.Apply(fusion.Sub, x.hi, x.lo), b.Apply(fusion.Abs, x.lo))
		relative = b.Apply(fusion.Add, relative, b.Apply(fusion.Mul, over(fusion.Sum)(spread), b.number(2)))
	}
	size := b.Apply(fusion.Abs, product)
	tame := b.Apply(fusion.And,
		b.Apply(fusion.Lt, b.Apply(fusion.Abs, b.Apply(fusion.Log, size)), b.number(farthest)),
		b.Apply(fusion.Lt, relative, b.number(1)))
	slack := b.unknownIf(b.Apply(fusion.Not, tame), b.Apply(fusion.Mul, size, relative))
	return interval{b.Apply(fusion.Sub, product, slack), b.Apply(fusion.Add, product, slack)}
}
