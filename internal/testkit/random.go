package testkit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
)

// RandomProgram makes a fusion on a small shape.
// It also returns a description from which a failure can be repeated.
func RandomProgram(t testing.TB, random *rand.Rand) (*script.Program, string) {
	t.Helper()
	w := writer{Rand: random}
	w.chooseShape()
	w.line("def f(axes, eps = 0.25):")
	w.writeInputs()
	for range 3 + w.IntN(10) {
		w.writeStep()
	}
	w.writeOutputs()
	spec := script.Spec{
		Op: Source(t, w.text.String()), DType: w.pick("f32", "f32", "bf16", "bf16", "f16", "f64"),
		Shape: w.shape.String(), Axes: w.reduced.String(),
	}
	if w.IntN(3) == 0 {
		spec.Dynamic = w.someAxes().String()
	}
	if w.IntN(6) == 0 {
		spec.Strides = []string{w.strides()}
	}
	spec.BatchInvariant = w.IntN(10) == 0
	description := fmt.Sprintf("%+v\n%s", spec, w.text.String())
	program, err := spec.Load()
	if err != nil {
		t.Fatalf("%v\n%s", err, description)
	}
	return program, description
}

type value struct {
	name string
	axes fusion.Axes
}

type writer struct {
	*rand.Rand
	text    strings.Builder
	shape   fusion.Shape
	reduced fusion.Axes
	values  []value
	// several reports whether it reduces the other axes too.
	several bool
	other   fusion.Axes
}

func (w *writer) pick[T any](choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *writer) line(parts ...string) { w.text.WriteString(strings.Join(parts, "") + "\n") }

func (w *writer) someAxes() fusion.Axes { return fusion.Axes(w.IntN(1 << len(w.shape))) }

func (w *writer) chooseShape() {
	for w.shape == nil || w.shape.Count(w.shape.Axes()) > 20_000 {
		w.shape = make(fusion.Shape, 1+w.IntN(4))
		for i := range w.shape {
			w.shape[i] = w.pick[int64](1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 33, 40, 64, 96, 127, 256, 520, 1001, 2048, 4104)
		}
	}
	for w.reduced == 0 {
		w.reduced = w.someAxes()
	}
	w.several, w.other = w.IntN(2) == 0, w.pick(w.shape.Axes()&^w.reduced, w.shape.Axes()&^w.reduced, w.someAxes())
}

func list(axes fusion.Axes) string { return "[" + strings.ReplaceAll(axes.String(), "+", ", ") + "]" }

// strides makes x a slice of a larger tensor.
func (w *writer) strides() string {
	strides, stride, align := make([]string, len(w.shape)), int64(1), w.pick[int64](1, 2, 8, 8)
	for axis, extent := range slices.Backward(w.shape) {
		strides[axis], stride = fmt.Sprint(stride), (stride*extent/align+1)*align
	}
	return "x=" + strings.Join(strides, ",")
}

func (w *writer) define(axes fusion.Axes, expression string) {
	v := value{fmt.Sprint("v", len(w.values)), axes}
	w.values = append(w.values, v)
	w.line("    ", v.name, " = ", expression)
}

func (w *writer) writeInputs() {
	all := w.shape.Axes()
	w.define(all, `input("x")`)
	for i := range w.IntN(4) {
		axes := w.pick(all, w.reduced, all&^w.reduced, w.someAxes())
		dtype := w.pick("DTYPE", "DTYPE", "DTYPE", `"f32"`, `"f16"`, `"i32"`, `"i8"`, `"u8"`, `"bool"`, `"i64"`, `"f8e4m3"`, `"f8e5m2"`)
		w.define(axes, fmt.Sprintf(`input("in%d", along = %s, dtype = %s)`, i, list(axes), dtype))
	}
}

// recent favours the latest values, so that the steps make one deep graph.
func (w *writer) recent() value {
	if w.IntN(3) == 0 {
		return w.pick(w.values...)
	}
	return w.pick(w.values[max(len(w.values)-2, 0):]...)
}

var (
	unaryForms = []string{
		"-A", "abs(A)", "exp(-abs(A))", "log(abs(A) + 1)", "sqrt(abs(A))", "rsqrt(A * A + eps)", "tanh(A)", "sigmoid(A)", "erf(A)",
		"round(A * 3)", "clamp(A, -1, 2)", "A / extent(0)", "A * eps + 1", `cast(A, "bf16")`, `cast(A, "f16")`, `cast(A * 9, "i8")`, `cast(A, "f8e4m3")`,
	}
	binaryForms = []string{
		"A + B", "A - B", "A * B", "A / (abs(B) + 1)", "maximum(A, B)", "minimum(A, B)", "A * B + A",
		"where(gt(A, B), A, 0.5)", "where(le(A, 1) & ~eq(B, 0) | lt(B, -2), B, A)",
	}
	reductionForms = []string{
		"sum(A, axes)", "sum(A, axes)", "mean(A, axes)", "mean(A * A, axes)", "amax(A, axes)", "amin(A, axes)",
		"var(A, axes, 0)", "sum(exp(A - amax(A, axes)), axes)", "argmax(A, axes)", "argmin(A, axes)", "prod(1 + tanh(A) / 1024, axes)",
	}
)

func (w *writer) writeStep() {
	a, b := w.recent(), w.pick(w.values...)
	fill := strings.NewReplacer("A", a.name, "B", b.name).Replace
	switch axis, kind := w.IntN(len(w.shape)), w.IntN(10); {
	case kind < 4 && a.axes.Covers(w.reduced):
		w.define(a.axes&^w.reduced, fill(w.pick(reductionForms...)))
	case kind == 4 && w.several && a.axes&w.other != 0:
		over := a.axes & w.other
		w.define(a.axes&^over, strings.ReplaceAll(fill(w.pick(reductionForms...)), "axes", list(over)))
	case kind < 8:
		w.define(a.axes|b.axes, fill(w.pick(binaryForms...)))
	case w.IntN(4) == 0:
		w.define(a.axes|fusion.Axis(axis), fill(fmt.Sprintf("where(lt(iota(%d), 3), -1, A)", axis)))
	default:
		w.define(a.axes, fill(w.pick(unaryForms...)))
	}
}

func (w *writer) writeOutputs() {
	chosen := []value{w.values[len(w.values)-1]}
	for range w.IntN(3) {
		if v := w.recent(); !slices.Contains(chosen, v) {
			chosen = append(chosen, v)
		}
	}
	if kept := w.shape.Axes() &^ w.reduced; w.several && kept != 0 && w.IntN(2) == 0 { // as a norm's backward has
		w.define(w.reduced, fmt.Sprintf("%s(v0 * %s, %s)", w.pick("sum", "mean", "amax"), w.recent().name, list(kept)))
		chosen = append(chosen, w.values[len(w.values)-1])
	}
	for _, v := range chosen {
		dtype := w.pick("None", "None", "None", "None", `"f32"`, `"bf16"`, `"i32"`, `"u8"`, `"bool"`, `"f8e5m2"`, `"f8e4m3"`)
		w.line(`    output("`, v.name, `", `, v.name, ", ", dtype, ")")
	}
}
