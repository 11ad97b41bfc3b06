package script_test

import (
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
)

func TestBadStridesNameTheirCause(t *testing.T) {
	for cause, strides := range map[string][]string{
		"not of the form INPUT=S,S,1": {"x"},
		`no input "z"`:                {"z=64,1"},
		"as many strides, not 3":      {"x=64,8,1"},
		"innermost stride must be 1":  {"x=1,8"},
		"elements overlap":            {"x=31,1"},
		"strides are positive":        {"x=0,1"},
		"at most 2^40":                {"x=9000000000000000000,1"},
		"x is given twice":            {"x=64,1", "x=32,1"},
	} {
		spec := testkit.Spec("rms_norm f32 8x32")
		spec.Strides = strides
		_, err := spec.Load()
		testkit.WantError(t, err, cause)
	}
}

func TestOnlyTheAlignmentOfStridesIsInTheKey(t *testing.T) {
	key := func(strides string) fusion.Key {
		spec := testkit.Spec("rms_norm f32 8x32")
		spec.Strides, spec.BatchInvariant = []string{strides}, true
		program, err := spec.Load()
		testkit.Must(t, err)
		read, err := fusion.ParseGraph(program.Problem.String())
		if testkit.Must(t, err); read.Inputs[0].Pitch == 0 || !read.BatchInvariant {
			t.Errorf("the graph came back as\n%s", read)
		}
		return program.Problem.Key()
	}
	if key("x=96,1") != key(" x = (100, 1) ") || key("x=96,1") == key("x=98,1") {
		t.Error("strides of 96 and 100 are one problem, and 98 another")
	}
}
