package ptx

import (
	"math"
	"math/big"

	"github.com/autotune-dev/autotune/measure/sim"
)

var integerRoundings = map[string]func(float64) float64{
	"rni": math.RoundToEven, "rzi": math.Trunc, "rmi": math.Floor, "rpi": math.Ceil,
	"": func(x float64) float64 { return x },
}

// convert translates cvt. A register may be wider than the type that it holds.
func (t *translator) convert(to scalar) {
	if len(t.types) != 2 {
		t.fail(errUnknown)
		return
	}
	from, whole := t.types[1], integerRoundings[t.take("rni", "rzi", "rmi", "rpi")]
	register := ones(t.width(t.operands[0]))
	if to.class != floating {
		integer := from.extend
		if from.class == floating {
			integer = func(a uint64) uint64 { return saturated(whole(from.format.Float(a)), from, to) }
		}
		t.compute(sim.Unary(func(a uint64) uint64 { return to.extend(integer(a)) & register }), from)
		return
	}
	r := t.takeRounding(to)
	one := func(a uint64) uint64 {
		if from.class == floating {
			return r.result(whole(r.flushed(from.format.Float(a))))
		}
		return r.result(fromInteger(from.extend(a), from, to))
	}
	if to.pair { // the first operand goes to the upper half
		t.compute(sim.Binary(func(a, b uint64) uint64 { return one(a)<<16 | one(b) }), from, from)
	} else {
		t.compute(sim.Unary(one), from)
	}
}

// fromInteger is a float64 that rounds to a type as the integer does.
func fromInteger(a uint64, from, to scalar) float64 {
	if small := int64(a); -1<<53 <= small && small <= 1<<53 && (from.class == signed || small >= 0) {
		return float64(small)
	}
	exact := new(big.Float).SetUint64(a)
	if from.class == signed {
		exact.SetInt64(int64(a))
	}
	if x, _ := exact.Float32(); to.bits < 64 {
		return float64(x)
	}
	x, _ := exact.Float64()
	return x
}

// saturated clamps a whole number to an integer type. NaN gives 0, except that
// it gives the top bit alone if either type has 64 bits.
func saturated(x float64, from, to scalar) uint64 {
	top := uint64(1) << (to.bits - 1)
	lo, hi := 0.0, 2*float64(top)
	if to.class == signed {
		lo, hi = -float64(top), float64(top)
	}
	switch {
	case math.IsNaN(x):
		return top * sim.Truth(from.bits == 64 || to.bits == 64)
	case x >= hi && to.class == signed:
		return top - 1
	case x >= hi:
		return ones(to.bits)
	case x < 0:
		return uint64(int64(max(x, lo)))
	}
	return uint64(x)
}
