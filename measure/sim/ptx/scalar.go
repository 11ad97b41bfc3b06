package ptx

import (
	"math"

	"github.com/autotune-dev/autotune/fusion"
)

// scalar is one of PTX's fundamental types.
type scalar struct {
	class  class
	bits   int
	format fusion.DType // of a float, or of each half of a pair
	pair   bool
}

type class uint8

const (
	unsigned class = iota // untyped bits and predicates too
	signed
	floating
)

var scalars = map[string]scalar{
	"pred": {bits: 1},
	"b8":   {bits: 8}, "b16": {bits: 16}, "b32": {bits: 32}, "b64": {bits: 64},
	"u8": {bits: 8}, "u16": {bits: 16}, "u32": {bits: 32}, "u64": {bits: 64},
	"s8": {class: signed, bits: 8}, "s16": {class: signed, bits: 16}, "s32": {class: signed, bits: 32}, "s64": {class: signed, bits: 64},
	"f16": {floating, 16, fusion.F16, false}, "f16x2": {floating, 32, fusion.F16, true},
	"bf16": {floating, 16, fusion.BF16, false}, "bf16x2": {floating, 32, fusion.BF16, true},
	"f32": {floating, 32, fusion.F32, false}, "f64": {floating, 64, fusion.F64, false},
}

var predicate, word = scalars["pred"], scalars["b32"]

func ones(bits int) uint64 { return math.MaxUint64 >> (64 - bits) }

// extend reads an integer of this type from the low end of a register, and
// extends it to 64 bits.
func (s scalar) extend(x uint64) uint64 {
	if spare := 64 - s.bits; s.class == signed {
		return uint64(int64(x<<spare) >> spare)
	}
	return x & ones(s.bits)
}

// less orders two integers of this type.
func (s scalar) less(x, y uint64) bool {
	if s.class == signed {
		return int64(s.extend(x)) < int64(s.extend(y))
	}
	return s.extend(x) < s.extend(y)
}
