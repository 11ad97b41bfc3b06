package script_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
)

// load runs a function whose body starts on line 3, after x is declared.
func load(t *testing.T, body string, args ...string) (*script.Program, error) {
	t.Helper()
	text := "def f(axes, eps = 0.5, n = 2, flag = False):\n    x = input(\"x\")\n    " + strings.ReplaceAll(body, "\n", "\n    ") + "\n"
	return script.Spec{Op: testkit.Source(t, text), DType: "f32", Shape: "2x3", Args: args}.Load()
}

func TestMistakesNameTheirLineAndCause(t *testing.T) {
	for body, want := range map[string]string{
		`output("y", where(x == 3, x, 0))`:                "use eq(a, b)",
		`output("y", where(3 > x, x, 0))`:                 "use gt(a, b)",
		`output("y", x if eps == 0.5 else -x)`:            "the float parameter eps",
		`output("y", x * True)`:                           "a Starlark bool is not a tensor",
		`output("y", gt(x, 0) and lt(x, 1))`:              "no truth value",
		`output("y", max(x, x))`:                          "use maximum",
		`output("y", x & x)`:                              "take masks",
		`output("y", x % 2)`:                              "no operator %",
		`output("y", where(x, 1, 0))`:                     "the mask is f32",
		`output("y", sum(x, 2))`:                          "axis 2 is out of range",
		`output("y", sum(sum(x, 1), 1))`:                  "does not span axis 1",
		`output("y", cast(x, "f12"))`:                     `unknown type "f12"`,
		`output("../y", x)`:                               "ASCII letters",
		`output("y", input("x"))`:                         "declared twice",
		`output("y", input("w", values = (2, 1)))`:        "lo <= hi",
		`output("y", "x")`:                                "want a tensor or a number",
		`output("y", missing(x))`:                         "undefined: missing",
		`output("y", x +)`:                                "want primary expression",
		`[0 for i in range(1 << 30)]`:                     "did not finish within",
		`output("y", [x + i for i in range(100000)][-1])`: "more than 2000 operations",
	} {
		_, err := load(t, body)
		testkit.WantError(t, err, want)
		testkit.WantError(t, err, "fusion.star:3:")
	}
}

func TestOtherRefusals(t *testing.T) {
	_, err := script.Spec{Op: testkit.Source(t, "\nload(\"other.star\", \"g\")\n"), DType: "f32", Shape: "2"}.Load()
	testkit.WantError(t, err, "fusion.star:2:1: load is not allowed")
	_, err = load(t, "pass")
	testkit.WantError(t, err, "never calls output")
	for arg, want := range map[string]string{"esp=1": `no parameter "esp"`, "eps=small": "not a number", "flag=maybe": "neither true nor false", "n": "NAME=VALUE"} {
		_, err = load(t, `output("y", x)`, arg)
		testkit.WantError(t, err, want)
	}
	_, err = testkit.Spec("max f32 3x0").Load()
	testkit.WantError(t, err, "over an empty axis")
}

func TestOnlyFloatsAreRunTimeArguments(t *testing.T) {
	key := func(args ...string) (fusion.Key, []float64) {
		program, err := load(t, `output("y", -x if flag else x * n + eps)`, args...)
		testkit.Must(t, err)
		return program.Problem.Key(), program.Problem.Arguments
	}
	plain, _ := key()
	if other, arguments := key("eps=3"); other != plain || !slices.Equal(arguments, []float64{3}) {
		t.Errorf("eps=3 changed the key, or gave the arguments %v", arguments)
	}
	for _, arg := range []string{"n=3", "flag=true"} {
		if other, _ := key(arg); other == plain {
			t.Errorf("%s did not change the key", arg)
		}
	}
}

func TestTheKeyIsTheGraphAndNotTheText(t *testing.T) {
	key := func(body string) fusion.Key {
		program, err := load(t, body)
		testkit.Must(t, err)
		return program.Problem.Key()
	}
	plain := key(`output("y", exp(x) + abs(x))`)
	if key("b = abs(x)\nunused = log(x)\noutput(\"y\", exp(x) + b)") != plain {
		t.Error("an edit that leaves the graph as it was changed the key")
	}
	if key(`output("y", exp(x) - abs(x))`) == plain {
		t.Error("an edit of the graph kept the key")
	}
}

func TestTypesAndValues(t *testing.T) {
	for _, c := range []struct {
		expression string
		dtype      fusion.DType
		want       []float64
	}{
		{`cast(x * 50, "i8")`, fusion.I8, []float64{-125, -25, 0, 25, 75, 127}},
		{`cast(x * 50, "i8") * 3`, fusion.I64, []float64{-375, -75, 0, 75, 225, 381}},
		{`amax(clamp(cast(x, "i32"), -1, 2), axes)`, fusion.I32, []float64{0, 2}},
		{`sum(gt(x, 0), axes)`, fusion.I64, []float64{0, 3}},
		{`iota(-1) / 2`, fusion.F32, []float64{0, 0.5, 1}},
		{`iota(0) * extent(1) + (1 << 60) - (1 << 60)`, fusion.I64, []float64{0, 3}},
		{`where(gt(x, 0), sqrt(x * x), 7)`, fusion.F32, []float64{7, 7, 7, 0.5, 1.5, 3}},
		{`where(ge(x, 0), 0, log(-x) * 0)`, fusion.F32, []float64{0, 0, 0, 0, 0, 0}},
		{`round(x)`, fusion.F32, []float64{-2, 0, 0, 0, 2, 3}},
		{`~lt(x, 0) & le(x, 1)`, fusion.Bool, []float64{0, 0, 1, 1, 0, 0}},
	} {
		program, err := load(t, `output("y", `+c.expression+")")
		testkit.Must(t, err)
		got := fusion.Evaluate(program.Problem, testkit.Inputs(program.Problem, []float64{-2.5, -0.5, 0, 0.5, 1.5, 3}))[0]
		if got.Type != c.dtype || !slices.Equal(got.Floats(), c.want) {
			t.Errorf("%s is %s %v, want %s %v", c.expression, got.Type, got.Floats(), c.dtype, c.want)
		}
	}
}
