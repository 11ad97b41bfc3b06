package fusion_test

import (
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
)

func TestEveryBuiltinGraphSurvivesItsText(t *testing.T) {
	for _, op := range script.Builtins() {
		for _, shape := range []string{" bf16 4x6x8 2", " f64 1x6x1 2"} {
			program := testkit.Program(t, op+shape)
			if op == "group_norm" {
				program = testkit.Program(t, op+" f32 2x3x4x5 2+3")
			}
			for _, g := range []*fusion.Graph{program.Written, program.Problem.Graph} {
				parsed, err := fusion.ParseGraph(g.String())
				testkit.Must(t, err)
				if parsed.String() != g.String() || len(parsed.Inputs) != len(g.Inputs) || len(parsed.Scalars) != len(g.Scalars) {
					t.Errorf("%s comes back as\n%s", op, parsed)
				}
			}
		}
	}
}

func TestTextThatIsNoGraphIsRefused(t *testing.T) {
	const x = "%0: f32[0] = input x\n"
	for text, words := range map[string]string{
		"":                                         "canonical form",
		x + "output y = %1\n":                      "%1 is not defined yet",
		x + "%1: f32[0] = conjure %0\n":            "no such operation",
		x + "%1: f32[] = sum %0 over 1\n":          "not a graph",
		"%0: f32[0] = input x);abort(\n":           "not an identifier",
		x + "%1: f64[0] = neg %0\noutput y = %1\n": "canonical form",
	} {
		_, err := fusion.ParseGraph(text)
		testkit.WantError(t, err, words)
	}
}
