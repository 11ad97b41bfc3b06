package kir

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// Term is Factor * Scale. A nil Factor stands for 1.
type Term struct {
	Factor *Expr
	Scale  int64
}

// Sum is an index as a sum of terms, the largest scale first and the constant
// last.
type Sum struct {
	Type  fusion.DType
	Terms []Term
}

// Linear multiplies an index out.
func Linear(e *Expr) Sum {
	s := Sum{Type: e.Type}
	s.add(e, 1)
	slices.SortStableFunc(s.Terms, func(a, b Term) int { return cmp.Compare(b.rank(), a.rank()) })
	return s
}

func (t Term) rank() int64 {
	if t.Factor == nil {
		return math.MinInt64
	}
	return t.Scale
}

func (s *Sum) add(e *Expr, scale int64) {
	if v, ok := e.Int64(); ok {
		s.Terms = append(s.Terms, Term{nil, v * scale})
		return
	}
	if e.Op == Add || e.Op == Sub {
		s.add(e.Args[0], scale)
		if e.Op == Sub {
			scale = -scale
		}
		s.add(e.Args[1], scale)
		return
	}
	if e.Op == Mul {
		if v, ok := e.Args[1].Int64(); ok {
			s.add(e.Args[0], scale*v)
			return
		}
	}
	s.Terms = append(s.Terms, Term{e, scale})
}

// Split divides the terms into those that satisfy f and the rest.
func (s Sum) Split(f func(Term) bool) (chosen, rest Sum) {
	chosen.Type, rest.Type = s.Type, s.Type
	for _, t := range s.Terms {
		if f(t) {
			chosen.Terms = append(chosen.Terms, t)
		} else {
			rest.Terms = append(rest.Terms, t)
		}
	}
	return chosen, rest
}

// Onto adds the terms to an expression.
func (s Sum) Onto(total *Expr) *Expr {
	for _, t := range s.Terms {
		op, term := Add, Int(s.Type, max(t.Scale, -t.Scale))
		if t.Scale < 0 {
			op = Sub
		}
		if t.Factor != nil {
			term = t.Factor.Times(term)
		}
		total = Apply(op, total, term)
	}
	return total
}

// Constant is the total of the terms that have no factor.
func (s Sum) Constant() (total int64) {
	for _, t := range s.Terms {
		if t.Factor == nil {
			total += t.Scale
		}
	}
	return total
}

// Expr is the sum as an expression.
func (s Sum) Expr() *Expr { return s.Onto(Int(s.Type, 0)) }

// DivRem divides an index that has no negative term by a constant, and keeps the
// terms that are multiples of it out of the division.
func DivRem(e *Expr, divisor int64) (quotient, remainder *Expr) {
	multiples, others := Linear(e).Split(func(t Term) bool { return t.Scale%divisor == 0 })
	for i := range multiples.Terms {
		multiples.Terms[i].Scale /= divisor
	}
	rest, by := others.Expr(), Int(e.Type, divisor)
	return multiples.Expr().Plus(Apply(Div, rest, by)), Apply(Rem, rest, by)
}
