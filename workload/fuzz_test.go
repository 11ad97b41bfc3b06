package workload_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/workload"
)

// reloads requires that a problem be found again from what is kept of it.
func reloads(t *testing.T, p workload.Problem) {
	again, err := workload.NewProblem(p.Portable(script.Sources{}))
	if err != nil || again.Label != p.Label || again.Problem.Key() != p.Problem.Key() || p.Cost() <= 0 || !(p.Calls >= 0) {
		t.Errorf("%s, with %v calls, is not found again (%v)", p.Label, p.Calls, err)
	}
}

func FuzzRange(f *testing.F) {
	for _, shape := range []string{"1..16384x4096", "32xS=1..8192xS", "[1 .. 8, 16]", "X=2..4XX", "1..2x1..2x1..2x1..2", "A=1..1xB", "0..1", "1..99999999999999999999", "8x16"} {
		f.Add(shape, "", "")
	}
	f.Add("1..8x4x16", "0+2", "x=128,32,1")
	f.Fuzz(func(t *testing.T, shape, axes, strides string) {
		p, err := workload.NewProblem(script.Spec{Op: "softmax", DType: "f16", Shape: shape, Axes: axes, Strides: strings.Fields(strides)})
		if err != nil {
			return
		}
		if reloads(t, p); p.Range != nil && (slices.Compare(p.Range.Lo, p.Range.Hi) > 0 || !slices.Equal(p.Range.Shape(p.Range.Hi), p.Shape)) {
			t.Errorf("%q is from %v to %v", shape, p.Range.Lo, p.Range.Hi)
		}
	})
}

func fuzzFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), "workload")
	f.Fuzz(func(t *testing.T, text string) {
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
		// With Sources, no op that the fuzzer makes up is looked for on the disk.
		w, err := workload.Open(path, script.Spec{Sources: script.Sources{}})
		if err != nil {
			testkit.WantError(t, err, path)
			return
		}
		for _, p := range w.Problems {
			reloads(t, p)
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add("op,dtype,shape,axes,args,calls,name\nrms_norm,bf16,8x4096,,eps=0.5,3,n\nvar,f32,4x5x6,0+2,correction=0\n")
	f.Add("\ufeffMy models\r\n\r\nOp;DType;Shape;strides;batch_invariant\r\n;;\r\n# note\r\nsum;half;[8, 16];\"x = 32, 1\";true\r\n")
	f.Add("\xff\xfeo\x00p\x00\t\x00")
	f.Add("op\tdtype\tshape\nsum\tf32\tS=1..8×S\nf.star:f\tf32\t\"8")
	fuzzFile(f)
}

func FuzzTrace(f *testing.F) {
	event := func(name, dims, types, strides, values string) string {
		return `{"ph":"X","cat":"cpu_op","name":"aten::` + name + `","pid":1,"tid":1,"ts":1,"dur":2,"args":{"Input Dims":` + dims +
			`,"Input type":` + types + `,"Input Strides":` + strides + `,"Concrete Inputs":` + values + `}}`
	}
	for _, name := range []string{"sum", "max", "var", "norm", "_softmax", "layer_norm", "group_norm", "cross_entropy_loss", "native_layer_norm_backward"} {
		f.Add(`{"traceEvents":[` + event(name, "[[4,6],[4,6],[]]", `["float","float",""]`, "[[1,8],[],[]]", `["","1","[6]"]`) + "]}")
	}
	f.Add("[" + event("batch_norm", "[[4],[],[],[],[],[]]", `["float","","","","",""]`, "[[1],[],[],[],[],[]]", `["","","","","","True"]`) + "]")
	fuzzFile(f)
}
