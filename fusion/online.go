package fusion

// Online rewrites the reductions that wait for another one, but need not: a sum
// of exponentials less their maximum, and a sum of squared distances from their
// mean. Each becomes one reduction of the original values, which saves a pass
// over them. It returns nil if the problem has neither.
//
// The result is for the scheduler. It has the same key, and cannot be evaluated.
func (p *Problem) Online() *Problem {
	found := false
	graph := p.rebuild(func(b *Builder, n *Node, args []*Node) *Node {
		if n.Op != Sum {
			return nil
		}
		if x, top := shiftedExponential(args[0], n.Over); x != nil {
			// With an infinite maximum, the sum as written has inf - inf in it.
			found = true
			return b.Apply(Add, b.Reduce(SumExp, x, n.Over), b.Apply(Sub, top, top))
		}
		if x := squaredDeviation(args[0], n.Over); x != nil {
			found = true
			return b.Reduce(Deviation, x, n.Over)
		}
		return nil
	})
	if !found {
		return nil
	}
	online := *p
	online.Graph = graph.mapAxes(unchanged)
	return &online
}

func (n *Node) reduces(op Op, x *Node, over Axes) bool {
	return n.Op == op && n.Args[0] == x && n.Over == over
}

// shiftedExponential matches exp(x - amax(x)).
func shiftedExponential(n *Node, over Axes) (x, top *Node) {
	if n.Op != Exp || n.Args[0].Op != Sub {
		return nil, nil
	}
	if x, top = n.Args[0].Args[0], n.Args[0].Args[1]; !top.reduces(Max, x, over) {
		return nil, nil
	}
	return x, top
}

// squaredDeviation matches (x - mean(x))², and returns x.
func squaredDeviation(n *Node, over Axes) *Node {
	if n.Op != Mul || n.Args[0] != n.Args[1] || n.Args[0].Op != Sub {
		return nil
	}
	x, mean := n.Args[0].Args[0], n.Args[0].Args[1]
	if mean.Op != Div || !mean.Args[0].reduces(Sum, x, over) || mean.Args[1].Op != Cast {
		return nil
	}
	if count := mean.Args[1].Args[0]; count.Op != Extent || count.Over != over {
		return nil
	}
	return x
}
