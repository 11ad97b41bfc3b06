package sim

import (
	"math"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

// The loops below are small enough for the compiler to inline, together with
// the function literal that each is given.

func each1(d, a *Lanes, f func(x uint64) uint64) {
	for i := range d {
		d[i] = f(a[i])
	}
}

func each2(d, a, b *Lanes, f func(x, y uint64) uint64) {
	for i := range d {
		d[i] = f(a[i], b[i])
	}
}

func each3(d, a, b, c *Lanes, f func(x, y, z uint64) uint64) {
	for i := range d {
		d[i] = f(a[i], b[i], c[i])
	}
}

// Unary makes a Function from what it does to one lane.
func Unary(f func(x uint64) uint64) Function { return func(d, a, _, _ *Lanes) { each1(d, a, f) } }

// Binary is like [Unary].
func Binary(f func(x, y uint64) uint64) Function {
	return func(d, a, b, _ *Lanes) { each2(d, a, b, f) }
}

// Ternary is like [Unary].
func Ternary(f func(x, y, z uint64) uint64) Function {
	return func(d, a, b, c *Lanes) { each3(d, a, b, c, f) }
}

// Move copies its operand.
func Move(d, a, _, _ *Lanes) { *d = *a }

// Truth is a predicate's bits.
func Truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func f32(bits uint64) float32 { return math.Float32frombits(uint32(bits)) }
func bits32(x float32) uint64 { return uint64(math.Float32bits(x)) }

// The operations that most of a kernel's instructions are.
var commonF32 = map[kir.Op]Function{
	kir.Add: func(d, a, b, _ *Lanes) { each2(d, a, b, func(x, y uint64) uint64 { return bits32(f32(x) + f32(y)) }) },
	kir.Mul: func(d, a, b, _ *Lanes) { each2(d, a, b, func(x, y uint64) uint64 { return bits32(f32(x) * f32(y)) }) },
	kir.FMA: func(d, a, b, c *Lanes) {
		each3(d, a, b, c, func(x, y, z uint64) uint64 {
			return bits32(float32(float64(f32(x))*float64(f32(y)) + float64(f32(z)))) // the product is exact
		})
	},
	kir.Sub: func(d, a, b, _ *Lanes) {
		each2(d, a, b, func(x, y uint64) uint64 { return bits32(f32(x) - f32(y)) })
	},
	kir.Op(fusion.Maximum): func(d, a, b, _ *Lanes) {
		each2(d, a, b, func(x, y uint64) uint64 { return bits32(max(f32(x), f32(y))) })
	},
	kir.Div: func(d, a, b, _ *Lanes) { each2(d, a, b, func(x, y uint64) uint64 { return bits32(f32(x) / f32(y)) }) },
	kir.FlushingExp: Unary(func(x uint64) uint64 {
		if power := float64(f32(x) * math.Log2E); !(power < -126) {
			return bits32(float32(math.Exp2(power)))
		}
		return 0
	}),
	kir.FastExp: Unary(func(x uint64) uint64 {
		root := float32(math.Exp(float64(f32(x)*(math.Log2E/2)) * math.Ln2))
		return bits32(root * root)
	}),
}

// Operation is what op does to operands of type t.
func Operation(op kir.Op, t fusion.DType) Function {
	if op == kir.FastDiv {
		op = kir.Div
	}
	switch f := commonF32[op]; {
	case op == kir.Where:
		return func(d, a, b, c *Lanes) {
			each3(d, a, b, c, func(mask, x, y uint64) uint64 { return x&-mask | y&(mask-1) })
		}
	case f != nil && t == fusion.F32:
		return f
	case t.IsFloat():
		return floatOperation(op, t)
	}
	return intOperation(op, t)
}

// floatOperation computes in float64 and rounds once, which for float32 gives
// the correctly rounded sum, product, quotient and square root.
func floatOperation(op kir.Op, t fusion.DType) Function {
	switch shared := fusion.Op(op); {
	case op == kir.FMA:
		return Ternary(func(x, y, z uint64) uint64 { return t.FromFloat(math.FMA(t.Float(x), t.Float(y), t.Float(z))) })
	case shared.IsComparison():
		f := shared.Comparison[float64]()
		return Binary(func(x, y uint64) uint64 { return uint64(f(t.Float(x), t.Float(y))) })
	case shared.OnFloat() != nil:
		f := shared.OnFloat()
		return Unary(func(x uint64) uint64 { return t.FromFloat(f(t.Float(x))) })
	default:
		f := shared.OnFloats()
		return Binary(func(x, y uint64) uint64 { return t.FromFloat(f(t.Float(x), t.Float(y))) })
	}
}

// intOperation wraps round, as the card does.
func intOperation(op kir.Op, t fusion.DType) Function {
	mask := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	switch shared := fusion.Op(op); {
	case op == kir.Add:
		return func(d, a, b, _ *Lanes) { each2(d, a, b, func(x, y uint64) uint64 { return (x + y) & mask }) }
	case op == kir.Mul:
		return func(d, a, b, _ *Lanes) { each2(d, a, b, func(x, y uint64) uint64 { return x * y & mask }) }
	case op == kir.Div: // inactive lanes may hold a zero
		return Binary(func(x, y uint64) uint64 { return x / max(y, 1) })
	case op == kir.Rem:
		return Binary(func(x, y uint64) uint64 { return x % max(y, 1) })
	case op == kir.Funnel:
		return Ternary(func(low, high, by uint64) uint64 { return (high<<32 | low) >> (by & 31) & mask })
	case op == kir.ShiftRight:
		return Binary(func(x, y uint64) uint64 { return uint64(t.Int(x)>>y) & mask })
	case shared.IsComparison():
		f := shared.Comparison[int64]()
		return Binary(func(x, y uint64) uint64 { return uint64(f(t.Int(x), t.Int(y))) })
	case shared < fusion.Add:
		f := shared.OnInt()
		return Unary(func(x uint64) uint64 { return uint64(f(t.Int(x))) & mask })
	default:
		f := shared.OnInts()
		return Binary(func(x, y uint64) uint64 { return uint64(f(t.Int(x), t.Int(y))) & mask })
	}
}

// Conversion is a cast of the fusion language.
func Conversion(from, to fusion.DType) Function {
	if from == fusion.BF16 && to == fusion.F32 {
		return func(d, a, _, _ *Lanes) { each1(d, a, func(x uint64) uint64 { return x << 16 }) }
	}
	return Unary(func(x uint64) uint64 { return to.Convert(from, x) })
}

// costs is the length of the card's code for an operation on 32 bits, where
// that is not 1.
var costs = map[kir.Op]int{
	kir.Op(fusion.Neg): 0, kir.Op(fusion.Abs): 0, kir.Not: 0, // modifiers of an operand
	kir.Op(fusion.Exp): 8, kir.Op(fusion.Log): 22, kir.Op(fusion.Tanh): 16, kir.Op(fusion.Erf): 26,
	kir.Op(fusion.Sqrt): 8, kir.Op(fusion.Rsqrt): 4, kir.Div: 9, kir.Rem: 9,
	kir.FastExp: 3, kir.FlushingExp: 2, kir.FastDiv: 2,
}

func cost(op kir.Op, t fusion.DType) int {
	n, listed := costs[op]
	if !listed {
		n = 1
	}
	return n * max(t.Size()/4, 1)
}
