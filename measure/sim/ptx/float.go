package ptx

import (
	"errors"
	"math"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure/sim"
)

var errFusable = errors.New("it has no rounding modifier, so ptxas is free to fuse it with its neighbour")

// rounding is how an instruction turns an exact value into its result.
type rounding struct {
	format          fusion.DType
	mode            string // rn, rz, rm or rp
	flush, saturate bool
}

func (t *translator) takeRounding(of scalar) rounding {
	r := rounding{of.format, t.take("rn", "rz", "rm", "rp"), t.take("ftz") != "", t.take("sat") != ""}
	if of.format != fusion.F32 && r.mode != "" && r.mode != "rn" {
		t.fail(errUnknown)
	}
	return r
}

func (r rounding) flushed(x float64) float64 {
	smallestNormal := 0x1p-126
	if r.format == fusion.F64 {
		smallestNormal = 0x1p-1022
	}
	if r.flush && math.Abs(x) < smallestNormal {
		return math.Copysign(0, x)
	}
	return x
}

func (r rounding) operand(bits uint64) float64 { return r.flushed(r.format.Float(bits)) }

func (r rounding) result(x float64) uint64 {
	if r.saturate && !(x > 0) {
		x = 0
	} else if r.saturate {
		x = min(x, 1)
	}
	y := r.format.Float(r.format.FromFloat(x))
	switch {
	case r.mode == "rz" && math.Abs(y) > math.Abs(x), r.mode == "rm" && y > x, r.mode == "rp" && y < x:
		y = float64(math.Nextafter32(float32(y), float32(math.Copysign(math.Inf(1), x-y))))
	}
	return r.format.FromFloat(r.flushed(y))
}

// multiplyAdd is a*b + c. For float32 operands it is rounded to odd, so that
// rounding it again in any mode is the same as rounding the exact value.
func (r rounding) multiplyAdd(a, b, c float64) float64 {
	sum := math.FMA(a, b, c)
	if r.format == fusion.F64 {
		return sum
	}
	product := float64(a * b) // exact
	part := sum - product
	if lost := product - (sum - part) + (c - part); math.Float64bits(sum)&1 == 0 && (lost < 0 || lost > 0) {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}

// floatArithmetic translates arithmetic on f32 and f64. An approximation gives
// the rounded exact value, which is within what the ISA allows it.
func (t *translator) floatArithmetic(of scalar) {
	r := t.takeRounding(of)
	approximate := t.take("approx", "full") != ""
	if of.bits < 32 || of.pair {
		t.fail(errUnknown)
	}
	if r.mode == "" && (t.opcode == "add" || t.opcode == "sub" || t.opcode == "mul") {
		t.fail(errFusable)
	}
	if t.opcode == "fma" {
		t.compute(sim.Ternary(func(a, b, c uint64) uint64 {
			return r.result(r.multiplyAdd(r.operand(a), r.operand(b), r.operand(c)))
		}), of, of, of)
		return
	}
	if f := floatBinary(t.opcode, r, t.take("NaN") != ""); f != nil {
		t.compute(sim.Binary(func(a, b uint64) uint64 { return r.result(f(r.operand(a), r.operand(b))) }), of, of)
		return
	}
	f := floatUnary[t.opcode]
	if f == nil {
		t.fail(errUnknown)
		return
	}
	// The flushing approximations on f64 see and make only the upper word.
	keep := uint64(math.MaxUint64)
	if approximate && r.flush && of.bits == 64 {
		keep <<= 32
	}
	t.compute(sim.Unary(func(a uint64) uint64 { return r.result(f(r.operand(a&keep))) & keep }), of)
}

var floatUnary = map[string]func(float64) float64{
	"abs": math.Abs, "sqrt": math.Sqrt, "ex2": math.Exp2, "lg2": math.Log2, "tanh": math.Tanh,
	"neg":   func(a float64) float64 { return -a },
	"rcp":   func(a float64) float64 { return 1 / a },
	"rsqrt": func(a float64) float64 { return 1 / math.Sqrt(a) },
}

func floatBinary(opcode string, r rounding, keepNaN bool) func(a, b float64) float64 {
	// Without .NaN, min and max give the operand that is a number.
	numbers := func(pick func(a, b float64) float64) func(a, b float64) float64 {
		return func(a, b float64) float64 {
			switch {
			case !keepNaN && math.IsNaN(a):
				return b
			case !keepNaN && math.IsNaN(b):
				return a
			}
			return pick(a, b)
		}
	}
	return map[string]func(a, b float64) float64{
		"add":      func(a, b float64) float64 { return r.multiplyAdd(a, 1, b) },
		"sub":      func(a, b float64) float64 { return r.multiplyAdd(a, 1, -b) },
		"mul":      func(a, b float64) float64 { return a * b },
		"div":      func(a, b float64) float64 { return a / b },
		"min":      numbers(func(a, b float64) float64 { return min(a, b) }),
		"max":      numbers(func(a, b float64) float64 { return max(a, b) }),
		"copysign": func(sign, magnitude float64) float64 { return math.Copysign(magnitude, sign) },
	}[opcode]
}
