package ptx

import (
	"math/bits"

	"github.com/autotune-dev/autotune/measure/sim"
)

type (
	unary  = func(a uint64) uint64
	binary = func(a, b uint64) uint64
)

// intArithmetic translates the integer, logic and shift instructions. Operands
// are extended to 64 bits, and the result is cut to its own width.
func (t *translator) intArithmetic(of scalar) {
	mask := ones(of.bits)
	if f := intUnary(t.opcode, of); f != nil {
		t.compute(sim.Unary(func(a uint64) uint64 { return f(of.extend(a)) & mask }), of)
		return
	}
	if f := intBinary(t.opcode, of); f != nil {
		t.compute(sim.Binary(func(a, b uint64) uint64 { return f(of.extend(a), of.extend(b)) & mask }), of, of)
		return
	}
	switch t.opcode {
	case "shl": // a count beyond the width shifts everything out, as in Go
		t.compute(sim.Binary(func(a, n uint64) uint64 { return a << n & mask }), of, word)
	case "shr":
		t.compute(sim.Binary(func(a, n uint64) uint64 { return shiftRight(of, a, n) & mask }), of, word)
	case "mul", "mad":
		t.multiply(of)
	case "shf": // the 32 bits that remain of the high word b and the low one a
		left := t.take("l", "r") == "l"
		if t.take("wrap") == "" {
			t.fail(errUnknown)
		}
		t.compute(sim.Ternary(func(a, b, n uint64) uint64 {
			if left {
				return (b<<32 | a) << (n & 31) >> 32
			}
			return (b<<32 | a) >> (n & 31) & mask
		}), of, of, word)
	case "prmt":
		t.compute(sim.Ternary(permute), of, of, of)
	case "bfe": // d = the field of a at position b, of length c
		t.compute(sim.Ternary(func(a, position, length uint64) uint64 {
			if field := (scalar{class: of.class, bits: int(min(length&0xff, 64))}); field.bits > 0 {
				return field.extend(shiftRight(of, a, position&0xff)) & mask
			}
			return 0
		}), of, word, word)
	case "bfi": // f = b, with a put in at position c, for length d
		position, length := t.fixed(t.operands[3])&0xff, t.fixed(t.operands[4])&0xff
		field := (uint64(1)<<length - 1) << position & mask
		t.operands = t.operands[:3]
		t.compute(sim.Binary(func(a, b uint64) uint64 { return a<<position&field | b&^field }), of, of)
	default:
		t.fail(errUnknown)
	}
}

func shiftRight(of scalar, a, n uint64) uint64 {
	if of.class == signed {
		return uint64(int64(of.extend(a)) >> n)
	}
	return of.extend(a) >> n
}

func intUnary(opcode string, of scalar) unary {
	switch opcode {
	case "not":
		return func(a uint64) uint64 { return ^a }
	case "neg":
		return func(a uint64) uint64 { return -a }
	case "abs":
		return func(a uint64) uint64 {
			if of.less(a, 0) {
				return -a
			}
			return a
		}
	}
	return nil
}

func intBinary(opcode string, of scalar) binary {
	divide := func(a, b uint64) uint64 {
		switch {
		case b == 0: // the ISA leaves the value open
			return 0
		case of.class == signed:
			return uint64(int64(a) / int64(b))
		}
		return a / b
	}
	least := func(a, b uint64) uint64 {
		if of.less(b, a) {
			return b
		}
		return a
	}
	return map[string]binary{
		"add": func(a, b uint64) uint64 { return a + b },
		"sub": func(a, b uint64) uint64 { return a - b },
		"and": func(a, b uint64) uint64 { return a & b },
		"or":  func(a, b uint64) uint64 { return a | b },
		"xor": func(a, b uint64) uint64 { return a ^ b },
		"div": divide,
		"rem": func(a, b uint64) uint64 { return a - divide(a, b)*b },
		"min": least,
		"max": func(a, b uint64) uint64 { return a ^ b ^ least(a, b) },
	}[opcode]
}

// multiply gives the low half of the product, its high half, or all of it.
func (t *translator) multiply(of scalar) {
	result, product := of, func(a, b uint64) uint64 { return of.extend(a) * of.extend(b) }
	switch whole := product; t.take("lo", "hi", "wide") {
	case "":
		t.fail(errUnknown)
	case "wide":
		result.bits *= 2
	case "hi":
		product = func(a, b uint64) uint64 {
			if of.bits < 64 {
				return whole(a, b) >> of.bits
			}
			high, _ := bits.Mul64(a, b)
			if of.class == signed {
				high -= a>>63*b + b>>63*a
			}
			return high
		}
	}
	if mask := ones(result.bits); t.opcode == "mul" {
		t.compute(sim.Binary(func(a, b uint64) uint64 { return product(a, b) & mask }), of, of)
	} else {
		t.compute(sim.Ternary(func(a, b, c uint64) uint64 { return (product(a, b) + c) & mask }), of, of, result)
	}
}

// permute picks four of the eight bytes of b:a. The top bit of a selector asks
// for the byte's sign in its place.
func permute(a, b, selectors uint64) (d uint64) {
	for i := range 4 {
		selector := selectors >> (4 * i)
		picked := uint8((b<<32 | a) >> (8 * (selector & 7)))
		if selector&8 != 0 {
			picked = uint8(int8(picked) >> 7)
		}
		d |= uint64(picked) << (8 * i)
	}
	return d
}
