package lowering

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

// The ways in which the compound states combine. Each is symmetric to the last
// bit, so that both lanes of a shuffle get the same result.

// combiner collects the statements of one combination.
type combiner struct {
	*lowerer
	stmts []kir.Stmt
}

func (c *combiner) let(name string, value *kir.Expr) *kir.Expr {
	variable := kir.NewVar(c.name(name), value.Type)
	c.stmts = append(c.stmts, kir.Let{Var: variable, Value: value})
	return variable
}

func minus(a, b *kir.Expr) *kir.Expr { return kir.Apply(kir.Sub, a, b) }

// firstExtreme combines two (value, position): NaN beats every number, and of
// equals the first wins.
func (c *combiner) firstExtreme(reducer fusion.Op, state, other []*kir.Expr) []*kir.Expr {
	rival, place := c.let("rival", other[0]), c.let("place", other[1])
	better, tied := kir.Apply(kir.Lt, state[0], rival), kir.Apply(kir.Eq, rival, state[0])
	if reducer == fusion.ArgMin {
		better = kir.Apply(kir.Lt, rival, state[0])
	}
	earlier := kir.Apply(kir.Lt, place, state[1])
	wins := kir.Apply(kir.Or, better, kir.Apply(kir.And, tied, earlier))
	if rival.Type.IsFloat() {
		nanWins := kir.Apply(kir.Or, kir.Apply(kir.Eq, state[0], state[0]), earlier)
		wins = kir.Apply(kir.Where, kir.Apply(kir.Ne, rival, rival), nanWins, wins)
	}
	wins = c.let("wins", wins)
	return []*kir.Expr{kir.Apply(kir.Where, wins, rival, state[0]), kir.Apply(kir.Where, wins, place, state[1])}
}

// laterExtreme is firstExtreme for a rival that is known to come later.
func (c *combiner) laterExtreme(reducer fusion.Op, state, other []*kir.Expr) []*kir.Expr {
	rival := c.let("rival", other[0])
	noBetter := kir.Apply(kir.Le, rival, state[0])
	if reducer == fusion.ArgMin {
		noBetter = kir.Apply(kir.Le, state[0], rival)
	}
	wins := c.let("wins", kir.Apply(kir.And, kir.Apply(kir.Not, noBetter), kir.Apply(kir.Eq, state[0], state[0])))
	return []*kir.Expr{kir.Apply(kir.Where, wins, rival, state[0]), kir.Apply(kir.Where, wins, other[1], state[1])}
}

// rescaledSum combines two (maximum, sum of exp(x - maximum)).
func (c *combiner) rescaledSum(state, other []*kir.Expr) []*kir.Expr {
	rival, theirs := c.let("rival", other[0]), c.let("their_sum", other[1])
	top, exp := c.let("top", kir.Apply(kir.Op(fusion.Maximum), state[0], rival)), kir.FlushingExp
	if top.Type == fusion.F64 {
		exp = kir.Op(fusion.Exp)
	}
	rescaled := func(name string, maximum, sum *kir.Expr) *kir.Expr {
		return c.let(name, kir.Apply(kir.Where, kir.Apply(kir.Eq, maximum, top), sum, sum.Times(kir.Apply(exp, minus(maximum, top)))))
	}
	return []*kir.Expr{top, rescaled("own_share", state[0], state[1]).Plus(rescaled("their_share", rival, theirs))}
}

// pooledDeviation combines two (count, mean, the mean's remainder, sum of squared
// distances from the mean), by Chan's formula. The mean moves from that of the
// larger part.
func (c *combiner) pooledDeviation(state, other []*kir.Expr) []*kir.Expr {
	theirs := make([]*kir.Expr, len(other))
	for i, name := range []string{"their_count", "their_mean", "their_remainder", "their_squares"} {
		theirs[i] = c.let(name, other[i])
	}
	n, m, one := state[0], theirs[0], kir.Int(state[0].Type, 1)
	count := c.let("count", n.Plus(m))
	inverse := c.let("inverse", kir.Apply(kir.Div, one, kir.Apply(kir.Op(fusion.Maximum), count, one)))
	gap := c.let("gap", minus(theirs[1], state[1]).Plus(minus(theirs[2], state[2])))
	lower := kir.Apply(kir.And, kir.Apply(kir.Eq, m, n), kir.Apply(kir.Lt, kir.Int(gap.Type, 0), gap))
	own := c.let("from_own", kir.Apply(kir.Or, kir.Apply(kir.Lt, m, n), lower))
	base := c.let("base", kir.Apply(kir.Where, own, state[1], theirs[1]))
	move := c.let("move", kir.Apply(kir.Where, own, state[2].Plus(gap.Times(m.Times(inverse))), minus(theirs[2], gap.Times(n.Times(inverse)))))
	mean := c.let("pooled_mean", base.Plus(move))
	squares := c.let("squares", state[3].Plus(theirs[3]).Plus(gap.Times(n.Times(m).Times(inverse)).Times(gap)))
	return []*kir.Expr{count, mean, minus(move, minus(mean, base)), squares}
}
