package fusion

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// DType is the type of a tensor's elements.
type DType uint8

// The element types. Arithmetic happens in F32, F64, I64 and Bool only; the
// others are storage formats.
const (
	F32 DType = iota
	F16
	BF16
	F64
	F8E4M3
	F8E5M2
	I64
	I32
	I8
	U8
	Bool
)

type dtypeInfo struct {
	name    string
	size    int
	aliases []string // PyTorch's spellings
}

var dtypes = [...]dtypeInfo{
	F32:    {"f32", 4, []string{"float32", "float", "fp32"}},
	F16:    {"f16", 2, []string{"float16", "half", "fp16"}},
	BF16:   {"bf16", 2, []string{"bfloat16"}},
	F64:    {"f64", 8, []string{"float64", "double", "fp64"}},
	F8E4M3: {"f8e4m3", 1, []string{"float8_e4m3fn"}},
	F8E5M2: {"f8e5m2", 1, []string{"float8_e5m2"}},
	I64:    {"i64", 8, []string{"int64", "long"}},
	I32:    {"i32", 4, []string{"int32", "int"}},
	I8:     {"i8", 1, []string{"int8"}},
	U8:     {"u8", 1, []string{"uint8"}},
	Bool:   {"bool", 1, nil},
}

// ParseDType reads a type's name, ours or PyTorch's.
func ParseDType(text string) (DType, error) {
	name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "torch.")
	for t, info := range dtypes {
		if name == info.name || slices.Contains(info.aliases, name) {
			return DType(t), nil
		}
	}
	return 0, fmt.Errorf("unknown type %q", text)
}

func (t DType) String() string { return dtypes[t].name }

// Size is the number of bytes in an element.
func (t DType) Size() int { return dtypes[t].size }

// IsFloat reports whether t is a floating-point type.
func (t DType) IsFloat() bool { return t <= F8E5M2 }

// Compute is the type in which arithmetic on t is carried out.
func (t DType) Compute() DType {
	switch {
	case t == F64 || t == Bool:
		return t
	case t.IsFloat():
		return F32
	}
	return I64
}

// IntRange is the least and greatest value of an integer or Bool type.
func (t DType) IntRange() (lo, hi int64) {
	switch t {
	case I32:
		return math.MinInt32, math.MaxInt32
	case I8:
		return math.MinInt8, math.MaxInt8
	case U8:
		return 0, math.MaxUint8
	case Bool:
		return 0, 1
	}
	return math.MinInt64, math.MaxInt64
}
