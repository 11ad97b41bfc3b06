package fusion_test

import (
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
)

// Whatever a parser accepts is within the limits, and prints as something that it reads the same.

func FuzzShape(f *testing.F) {
	for _, text := range []string{"8192x4096", "4096X8192", "8 × 2", "[4096, 8192]", "(3,)", "0x5", "1x1x1x1x1x1x1x1x1", "99999999999999999999", "8,192", "[", "-1", "1..2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		shape, err := fusion.ParseShape(text)
		if err != nil {
			return
		}
		again, err := fusion.ParseShape(shape.String())
		if count := shape.Count(shape.Axes()); err != nil || !slices.Equal(again, shape) || count < 0 || count > fusion.MaxElements {
			t.Errorf("%q is %v, and then %v (%v)", text, shape, again, err)
		}
	})
}

func FuzzAxes(f *testing.F) {
	for _, text := range []string{"-1", "0+2+3", "0,2", "(0, -1)", "[1,]", "0+0", "8", "-9223372036854775808", "", "+1"} {
		f.Add(text, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, n uint8) {
		rank := 1 + int(n)%fusion.MaxRank
		axes, err := fusion.ParseAxes(text, rank)
		if err != nil {
			return
		}
		if again, err := fusion.ParseAxes(axes.String(), rank); err != nil || again != axes || !fusion.AllAxes(rank).Covers(axes) {
			t.Errorf("%q is %v, and then %v (%v)", text, axes, again, err)
		}
	})
}

func FuzzGraph(f *testing.F) {
	for _, line := range []string{"sum f32 4x8", "argmax f16 4x8 0", "layer_norm bf16 4x8", "cross_entropy f64 4x8"} {
		f.Add(testkit.Program(f, line).Problem.String())
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, err := fusion.ParseGraph(text)
		if err != nil {
			return
		}
		p, err := fusion.NewProblem(g, slices.Repeat(fusion.Shape{2}, fusion.MaxRank), 0, make([]float64, len(g.Scalars)))
		testkit.Must(t, err)
		if _, err := fusion.ParseGraph(p.String()); err != nil || g.String() != text {
			t.Errorf("%s\nbecomes\n%s (%v)", text, p, err)
		}
	})
}
