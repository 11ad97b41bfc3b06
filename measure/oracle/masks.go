package oracle

import "github.com/autotune-dev/autotune/fusion"

// A mask's interval is [0, 0], [1, 1], or [0, 1] where rounding decides.

func (b *bounder) not(x interval) interval {
	return interval{b.Apply(fusion.Sub, b.number(1), x.hi), b.Apply(fusion.Sub, b.number(1), x.lo)}
}

func (b *bounder) compare(op fusion.Op, x, y interval) interval {
	if x.exact() && y.exact() {
		return exactly(b.wide(b.Apply(op, x.lo, y.lo)))
	}
	var surely, surelyNot *fusion.Node
	switch op {
	case fusion.Ne:
		return b.not(b.compare(fusion.Eq, x, y))
	case fusion.Eq:
		surely = b.Apply(fusion.And, b.Apply(fusion.Le, x.hi, y.lo), b.Apply(fusion.Le, y.hi, x.lo))
		surelyNot = b.Apply(fusion.Or, b.Apply(fusion.Lt, x.hi, y.lo), b.Apply(fusion.Lt, y.hi, x.lo))
	case fusion.Lt:
		surely, surelyNot = b.Apply(fusion.Lt, x.hi, y.lo), b.Apply(fusion.Le, y.hi, x.lo)
	default:
		surely, surelyNot = b.Apply(fusion.Le, x.hi, y.lo), b.Apply(fusion.Lt, y.hi, x.lo)
	}
	return interval{b.wide(surely), b.wide(b.Apply(fusion.Not, surelyNot))}
}

func (b *bounder) where(mask, x, y interval) interval {
	surely, maybe := b.Apply(fusion.Eq, mask.lo, b.number(1)), b.Apply(fusion.Eq, mask.hi, b.number(1))
	end := func(ifTrue, ifFalse *fusion.Node, either fusion.Op) *fusion.Node {
		if !mask.exact() {
			ifFalse = b.Apply(fusion.Where, maybe, b.Apply(either, ifTrue, ifFalse), ifFalse)
		}
		return b.Apply(fusion.Where, surely, ifTrue, ifFalse)
	}
	return interval{end(x.lo, y.lo, fusion.Minimum), end(x.hi, y.hi, fusion.Maximum)}
}
