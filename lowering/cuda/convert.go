package cuda

import (
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

const wordBytes = 4

func isMinifloat(t fusion.DType) bool { return t.IsFloat() && t.Size() < wordBytes }

// cast prints the conversion that [fusion.DType.Convert] defines.
func (p *printer) cast(x *kir.Expr, to fusion.DType) (string, precedence) {
	from := x.Type
	switch {
	case isMinifloat(from) && to == fusion.F32:
		return p.call("from_"+from.String(), x), unary
	case isMinifloat(from):
		return p.cast(x.As(fusion.F32), to)
	case isMinifloat(to) && from == fusion.F32:
		return p.call("to_"+to.String(), x), unary
	case isMinifloat(to):
		return p.use("to_"+to.String()) + "(" + p.call("round_to_odd", x.As(fusion.F64)) + ")", unary
	case to == fusion.Bool:
		return p.within(x, additive) + " != 0", relational
	case to.IsFloat():
		return "(" + p.typeName(to) + ")" + p.within(x, unary), unary
	case from == fusion.F32 && to == fusion.I32:
		return p.call("__float2int_rn", x), unary // which saturates, and gives 0 for NaN
	case from == fusion.F32 && to != fusion.I64:
		return p.cast(x.As(fusion.I32), to)
	case from.IsFloat() && to == fusion.I64:
		return p.call("to_i64", x), unary
	case from.IsFloat():
		return p.cast(x.As(fusion.I64), to)
	}
	lo, hi := to.IntRange()
	if least, most := from.IntRange(); lo <= least && most <= hi {
		return "(" + p.typeName(to) + ")" + p.within(x, unary), unary
	}
	wide := fusion.I32
	if from == fusion.I64 {
		wide = from
	}
	return fmt.Sprintf("(%s)%s<%s>(%s, %d, %d)", p.typeName(to), p.use("saturate_to"), p.typeName(wide), p.expr(x), lo, hi), unary
}

func (p *printer) unpack(e *kir.Expr) string {
	if e.Type.Size() == 2 {
		return p.call("half_of", e.Args...)
	}
	return "(" + p.typeName(e.Type) + ")" + p.call("byte_of", e.Args...)
}

// pack converts two floats in one instruction where it can.
func (p *printer) pack(elements []*kir.Expr) string {
	if len(elements) == wordBytes {
		return p.call("pack_bytes", elements...)
	}
	low, high := elements[0], elements[1]
	if low.Op == kir.Cast && low.Args[0].Type == fusion.F32 {
		return p.call("pack_"+low.Type.String(), low.Args[0], high.Args[0])
	}
	return p.call("pack_halves", low, high)
}
