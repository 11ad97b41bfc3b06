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
		if i := slices.IndexFunc(s.Terms, func(t Term) bool { return t.Factor == nil }); i >= 0 {
			s.Terms[i].Scale += v * scale
		} else {
			s.Terms = append(s.Terms, Term{nil, v * scale})
		}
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

// Constant is the term that has no factor.
func (s Sum) Constant() int64 {
	if last := s.Terms[len(s.Terms)-1]; last.Factor == nil {
		return last.Scale
	}
	return 0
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

// Alignment is the largest power of two, up to a limit, that is known to divide an index.
func Alignment(e *Expr, limit int64) int64 {
	if v, ok := e.Int64(); ok {
		return (v | limit) & -(v | limit)
	}
	switch e.Op {
	case Add, Sub, Rem:
		return min(Alignment(e.Args[0], limit), Alignment(e.Args[1], limit))
	case Mul:
		return min(Alignment(e.Args[0], limit)*Alignment(e.Args[1], limit), limit)
	}
	return 1
}
