package fusion

import "math"

// An element travels as its bit pattern in the low end of a uint64, with the
// rest zero. The methods below are the one definition of the language's casts.

// FromFloat converts v to t. It rounds to nearest even, saturates in fp8 and
// the integers, and turns NaN into an integer's 0.
func (t DType) FromFloat(v float64) uint64 {
	switch {
	case t == F32:
		return uint64(math.Float32bits(float32(v)))
	case t == F64:
		return math.Float64bits(v)
	case t.IsFloat():
		return minifloats[t].encode(v)
	case t == Bool && v != 0:
		return 1
	case math.IsNaN(v):
		return 0
	case v >= 1<<63:
		return t.FromInt(math.MaxInt64)
	}
	return t.FromInt(int64(math.RoundToEven(max(v, -1<<63))))
}

// FromInt converts v to t, saturating in a narrower integer.
func (t DType) FromInt(v int64) uint64 {
	switch {
	case t == F32:
		return uint64(math.Float32bits(float32(v)))
	case t.IsFloat():
		return t.FromFloat(float64(v))
	case t == Bool && v != 0:
		return 1
	}
	lo, hi := t.IntRange()
	return uint64(min(max(v, lo), hi)) & (math.MaxUint64 >> (64 - 8*t.Size()))
}

// Float is the value of an element of type t.
func (t DType) Float(bits uint64) float64 {
	switch {
	case t == F32:
		return float64(math.Float32frombits(uint32(bits)))
	case t == F64:
		return math.Float64frombits(bits)
	case t == BF16:
		return float64(math.Float32frombits(uint32(bits << 16)))
	case t.IsFloat():
		return minifloats[t].decode(bits)
	}
	return float64(t.Int(bits))
}

// Int is the value of an element of an integer or Bool type.
func (t DType) Int(bits uint64) int64 {
	switch t {
	case I32:
		return int64(int32(bits))
	case I8:
		return int64(int8(bits))
	}
	return int64(bits)
}

// Convert casts an element of type from to t.
func (t DType) Convert(from DType, bits uint64) uint64 {
	if from.IsFloat() {
		return t.FromFloat(from.Float(bits))
	}
	return t.FromInt(from.Int(bits))
}

// minifloat describes a floating-point format narrower than float32.
type minifloat struct {
	mantissa int    // explicit bits
	bias     int    // of the exponent
	sign     uint64 // the sign bit; all the bits below it make a NaN
	largest  uint64 // the greatest finite pattern
	overflow uint64 // what anything larger becomes
}

var minifloats = [...]minifloat{
	F16:    {mantissa: 10, bias: 15, sign: 0x8000, largest: 0x7bff, overflow: 0x7c00},
	BF16:   {mantissa: 7, bias: 127, sign: 0x8000, largest: 0x7f7f, overflow: 0x7f80},
	F8E4M3: {mantissa: 3, bias: 7, sign: 0x80, largest: 0x7e, overflow: 0x7e},
	F8E5M2: {mantissa: 2, bias: 15, sign: 0x80, largest: 0x7b, overflow: 0x7b},
}

func powerOfTwo(exponent int) float64 { return math.Float64frombits(uint64(exponent+1023) << 52) }

func (m *minifloat) encode(v float64) uint64 {
	if math.IsNaN(v) {
		return m.sign - 1
	}
	magnitude := min(math.Abs(v), 0x1p200)
	// Subnormals share the spacing of the smallest normal binade. A mantissa
	// that rounds up to the next binade carries into the exponent by itself.
	exponent := max(int(math.Float64bits(magnitude)>>52)-1023, 1-m.bias)
	steps := int64(math.RoundToEven(magnitude * powerOfTwo(m.mantissa-exponent)))
	bits := min(uint64(exponent+m.bias-1)<<m.mantissa+uint64(steps), m.overflow)
	return bits | math.Float64bits(v)>>63*m.sign
}

func (m *minifloat) decode(bits uint64) float64 {
	magnitude := bits & (m.sign - 1)
	var v float64
	switch {
	case magnitude <= m.largest:
		field := max(magnitude>>m.mantissa, 1)
		v = float64(int64(magnitude-(field-1)<<m.mantissa)) * powerOfTwo(int(field)-m.bias-m.mantissa)
	case magnitude&(1<<m.mantissa-1) == 0:
		v = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits&m.sign != 0 {
		return -v
	}
	return v
}
