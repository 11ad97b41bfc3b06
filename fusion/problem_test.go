package fusion_test

import (
	"math"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
)

func TestCanonicalShapes(t *testing.T) {
	for line, want := range map[string]string{
		"layer_norm f16 32x512x768":             "16384x768",
		"softmax f32 1x12x1x64":                 "12x64",
		"sum f32 4x5x6x7 0+1":                   "20x42",
		"sum f32 1x1":                           "1",
		"batch_norm f16 8x64x7x7 0+2+3":         "8x64x49",
		"group_norm f16 2x32x10x8x8 2+3+4":      "2x32x10x64",
		"var f64 8x7x5x1 1+3":                   "8x7x5",
		"cross_entropy bf16 4x128x50257":        "512x50257",
		"group_norm f16 2x64x64x32x10 1+2+4":    "2x4096x32x10",
		"sum_squares bf16 28672x8192 -1,-2":     "234881024",
		"rms_norm torch.bfloat16 [8,16,4096] 2": "128x4096",
	} {
		if got := testkit.Program(t, line).Problem.Shape.String(); got != want {
			t.Errorf("%s has the canonical shape %s, want %s", line, got, want)
		}
	}
}

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"layer_norm f16 32x512x768", "layer_norm half 16384X768 -1", true},
		{"rms_norm f32 8x64 1 eps=1e-3", "rms_norm f32 8x64", true},
		{"var f32 8x64 1 correction=1", "var f32 8x64", true},
		{"var f32 8x64 1 correction=0", "var f32 8x64", false},
		{"sum f32 64x64 0", "sum f32 64x64 1", false},
		{"sum f32 8x64", "sum f16 8x64", false},
		{"max f32 8x64", "min f32 8x64", false},
	} {
		if same := testkit.Program(t, c.a).Problem.Key() == testkit.Program(t, c.b).Problem.Key(); same != c.same {
			t.Errorf("%q and %q have one key: %v", c.a, c.b, same)
		}
	}
}

func TestBadShapes(t *testing.T) {
	for _, text := range []string{"", "8x", "8,192", "-4x4", "4.5", "1x1x1x1x1x1x1x1x1", "99999999999999999999", "1048576x1048577", "1..8x4"} {
		if shape, err := fusion.ParseShape(text); err == nil {
			t.Errorf("%q was read as %s", text, shape)
		}
	}
}

// The right values here follow from each op's definition.
func TestReference(t *testing.T) {
	ln3, root := math.Log(3), math.Sqrt(12.5)
	for _, c := range []struct {
		line         string
		inputs, want [][]float64
	}{
		{"sum f64 2x3 0", [][]float64{{1, 2, 3, 4, 5, 6}}, [][]float64{{5, 7, 9}}},
		{"mean f64 2x2x2 0+2", [][]float64{{1, 2, 3, 4, 5, 6, 7, 8}}, [][]float64{{3.5, 5.5}}},
		{"argmax f64 2x2x2 0+2", [][]float64{{1, 2, 9, 4, 5, 6, 9, 8}}, [][]float64{{3, 0}}},
		{"prod f64 3", [][]float64{{2, 3, -4}}, [][]float64{{-24}}},
		{"abs_max f64 3", [][]float64{{2, 3, -4}}, [][]float64{{4}}},
		{"softmax f64 2", [][]float64{{0, ln3}}, [][]float64{{0.25, 0.75}}},
		{"logsumexp f64 2", [][]float64{{0, ln3}}, [][]float64{{math.Log(4)}}},
		{"softmax_bwd f64 2", [][]float64{{0.25, 0.75}, {1, 0}}, [][]float64{{0.1875, -0.1875}}},
		{"rms_norm f64 2 0 eps=0", [][]float64{{3, 4}, {1, 2}}, [][]float64{{3 / root, 8 / root}}},
		{"layer_norm f64 2x2 1 eps=5", [][]float64{{1, 5, 4, 0}, {3, 6}, {1, 0}}, [][]float64{{-1, 4, 3, -4}, {3, 2}, {1.0 / 3, 1.0 / 3}}},
		{"batch_norm f64 2x2 0 eps=5", [][]float64{{1, 4, 5, 0}, {3, 6}, {1, 0}}, [][]float64{{-1, 4, 3, -4}, {3, 2}, {1.0 / 3, 1.0 / 3}}},
		{"cross_entropy_bwd f64 2x2", [][]float64{{0, ln3, 5, 5}, {1, -100}, {2, 2}}, [][]float64{{0.5, -0.5, 0, 0}}},
	} {
		p := testkit.Program(t, c.line).Problem
		for i, out := range fusion.Evaluate(p, testkit.Inputs(p, c.inputs...)) {
			if got := out.Floats(); !slices.EqualFunc(got, c.want[i], func(a, b float64) bool { return math.Abs(a-b) < 1e-14 }) {
				t.Errorf("%s: %s is %v, want %v", c.line, p.Outputs[i].Name, got, c.want[i])
			}
		}
	}
}
