package fusion

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/x448/float16"
)

func TestHalfAgreesWithAnIndependentLibrary(t *testing.T) {
	for bits := range uint64(1 << 16) {
		got, want := F16.Float(bits), float64(float16.Frombits(uint16(bits)).Float32())
		if got != want && !(math.IsNaN(got) && math.IsNaN(want)) {
			t.Fatalf("%#x is %g, want %g", bits, got, want)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		x := float32(math.Ldexp(float64(random.IntN(1<<14)-1<<13), random.IntN(45)-38))
		if got, want := F16.FromFloat(float64(x)), uint64(float16.Fromfloat32(x).Bits()); got != want {
			t.Fatalf("%g becomes %#x, want %#x", x, got, want)
		}
	}
}

func TestEveryFiniteValueSurvivesARoundTrip(t *testing.T) {
	for _, dtype := range []DType{F16, BF16, F8E4M3, F8E5M2, I8, U8} {
		for bits := range uint64(1) << (8 * dtype.Size()) {
			if v := dtype.Float(bits); !math.IsNaN(v) && !math.IsInf(v, 0) && dtype.FromFloat(v) != bits {
				t.Fatalf("%s %#x comes back as %#x", dtype, bits, dtype.FromFloat(v))
			}
		}
	}
}

func TestCasts(t *testing.T) {
	inf := math.Inf(1)
	for _, c := range []struct {
		to       DType
		in, want float64
	}{
		{BF16, 1 + 0x1p-8, 1}, {BF16, 1 + 3*0x1p-8, 1 + 0x1p-6}, {BF16, 1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-7}, {BF16, 1e39, inf},
		{F16, 65519, 65504}, {F16, 65520, inf},
		{F8E4M3, 1e9, 448}, {F8E4M3, -inf, -448}, {F8E4M3, 0x1p-9, 0x1p-9}, {F8E4M3, 0x1p-10, 0}, {F8E5M2, inf, 57344},
		{I8, 2.5, 2}, {I8, 3.5, 4}, {I8, 300, 127}, {I8, -inf, -128}, {U8, -3, 0}, {I32, math.NaN(), 0}, {I64, 1e30, math.MaxInt64},
		{Bool, 0.25, 1}, {Bool, math.NaN(), 1}, {Bool, 0, 0},
	} {
		if got := c.to.Float(c.to.FromFloat(c.in)); got != c.want {
			t.Errorf("%g as %s is %g, want %g", c.in, c.to, got, c.want)
		}
	}
}
