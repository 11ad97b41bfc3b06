package workload_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/workload"
)

// summarize has a line for each problem, and then one for each thing passed over.
func summarize(t *testing.T, path string) (lines []string) {
	t.Helper()
	w, err := workload.Open(path, script.Spec{})
	testkit.Must(t, err)
	for _, p := range w.Problems {
		lines = append(lines, fmt.Sprint(p.Calls, " ", p.Label))
	}
	for _, skip := range w.PassedOver {
		lines = append(lines, fmt.Sprint(skip.Calls, " not ", skip))
	}
	return lines
}

// The traces are PyTorch 2.13's own, made by trace/testdata/record.py.
func TestEachWayOfCallingAReduction(t *testing.T) {
	const want = `1 softmax f16 6x40 axes 0
1 layer_norm bf16 2x8x5x5 axes 2+3
1 group_norm f32 2x4x2x25 axes 2+3
1 batch_norm f32 2x8x5x5 axes 0+2+3
1 batch_norm f32 2x5x5x8 axes 0+1+2
1 batch_norm f32 1x16x5x5 axes 0+2+3
1 mean f32 2x5x5x8 axes 1+2
1 log_softmax f32 6x40
2 var f32 6x40
1 var f32 6x40 axes 0 correction=0
1 argmax f32 6x40
1 max f32 6x40 axes 0+1
1 argmin f32 6x40 axes 0+1
1 logsumexp f64 6x40
1 prod f32 6x40 axes 0
1 sum_squares f32 6x40
1 abs_max f32 6x40 axes 0+1
1 min f32 6x40 axes 0
1 sum f32 6x16 strides x=40,1
1 not aten::batch_norm of f32 2x8x5x5: outside training it reduces nothing
1 not aten::cross_entropy_loss of f32 6x40: the built-in op has no class weights, smoothing or soft labels, so its parts are taken singly
1 not aten::nll_loss_forward of f32 6x40: no built-in op does this
1 not aten::linalg_vector_norm of f32 6x40: no built-in op is a norm of order 3
1 not aten::sum of f32 6x20: with the strides [40 2] it is a broadcast, or has no contiguous axis
1 not aten::sum of long int 6x40: its type is not one of f32, f16, bf16 and f64
1 not aten::cumsum of f32 6x40: no built-in op does this`
	if got := strings.Join(summarize(t, "trace/testdata/operators.json.gz"), "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.json")
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestATrainingLoopCountsEachCallOnce(t *testing.T) {
	const path = "trace/testdata/training.json.gz"
	got := summarize(t, path)
	for _, want := range []string{
		"6 layer_norm f32 2x12x32", "6 layer_norm_bwd f32 2x12x32", "3 rms_norm f32 2x12x32", "3 softmax f32 2x4x12x12",
		"3 softmax_bwd f32 2x4x12x12", "3 cross_entropy f32 24x100", "3 cross_entropy_bwd f32 24x100", "3 sum f32 24x100 axes 0",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
	if all := strings.Join(got, "\n"); strings.Contains(all, "mean") || strings.Contains(all, "log_softmax") || strings.Contains(all, "nll") {
		t.Errorf("the parts of an operator are counted:\n%s", all)
	}

	file, err := os.Open(path)
	testkit.Must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	testkit.Must(t, err)
	plain, err := io.ReadAll(unzipped)
	testkit.Must(t, err)
	if again := summarize(t, write(t, string(plain))); !slices.Equal(again, got) {
		t.Errorf("unzipped, it gives %q", again)
	}
	_, err = workload.Read(write(t, string(plain[:len(plain)/2])))
	testkit.WantError(t, err, "is not a whole trace")
}

func event(category, name string, thread, start int, args string) string {
	return fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":1,"tid":%d,"ts":%d,"dur":10,"args":{%s}}`, category, name, thread, start, args)
}

const summed = `"Input Dims":[[4,8],[],[],[]],"Input type":["float","ScalarList","Scalar",""],"Concrete Inputs":["","[1]","False",""]`

func TestThreadsAndTheGPUsEventsAreToldApart(t *testing.T) {
	events := []string{
		event("cpu_op", "aten::sum", 1, 0, summed), event("cpu_op", "aten::sum", 2, 5, summed), event("cpu_op", "aten::sum", 1, 10, summed),
		event("gpu_user_annotation", "aten::sum", 3, 40, summed), event("cpu_op", "triton_red_fused_sum_0", 1, 60, summed),
		event("cpu_op", "aten::_foreach_norm", 1, 80, `"Input Dims":[[[4],[5]],[]],"Input type":["TensorList","Scalar"]`),
	}
	want := []string{
		"3 sum f32 4x8", "1 not triton_red_fused_sum_0 of f32 4x8: no built-in op does this",
		"1 not aten::_foreach_norm of unrecorded inputs: no built-in op does this",
	}
	if got := summarize(t, write(t, "["+strings.Join(events, ",")+"]")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestATraceWithNothingToTuneSaysWhy(t *testing.T) {
	_, err := workload.Read("trace/testdata/shapeless.json.gz")
	testkit.WantError(t, err, "profile with record_shapes=True")
	old, _, _ := strings.Cut(summed, `,"Concrete`)
	for text, want := range map[string]string{
		`{"rows":[]}`:        "it has no traceEvents",
		`{"traceEvents":[]}`: "it has no reduction or norm",
		`{"traceEvents":[` + event("Operator", "aten::sum", 1, 0, old) + `]}`:                                    "which PyTorch records from 2.1",
		`{"traceEvents":[` + event("cpu_op", "aten::sum", 1, 0, strings.ReplaceAll(summed, "[1]", "[7]")) + `]}`: "axis 7 is out of range",
	} {
		_, err := workload.Read(write(t, text))
		testkit.WantError(t, err, want)
	}
}
