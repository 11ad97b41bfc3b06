package trace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/workload/trace"
)

// The arguments are as PyTorch 2.13 records them for logits of 2x5x7.
func TestALogSoftmaxBackwardIsACrossEntropysOnlyAfterItsLoss(t *testing.T) {
	const (
		event = `{"ph":"X","cat":"cpu_op","pid":1,"tid":1,"ts":%d,"dur":1,%s}`
		loss  = `"name":"aten::nll_loss2d_backward","args":{"Input Dims":[[],[2,5,1,7],[2,1,7]],` +
			`"Input type":["float","float","long int"],"Concrete Inputs":["","",""]}`
		softmax = `"name":"aten::_log_softmax_backward_data","args":{"Input Dims":[[2,5,7],[2,5,7],[],[]],` +
			`"Input type":["float","float","Scalar","Scalar"],"Concrete Inputs":["","","1","6"]}`
	)
	path := filepath.Join(t.TempDir(), "trace.json")
	events := fmt.Appendf(nil, "["+event+","+event+","+event+","+event+"]", 0, softmax, 2, loss, 4, softmax, 6, softmax)
	testkit.Must(t, os.WriteFile(path, events, 0o600))
	calls, skips, err := trace.Read(path)
	testkit.Must(t, err)
	const operator, input = "aten::_log_softmax_backward_data", "f32 2x5x7"
	problem := trace.Problem{Op: "cross_entropy_bwd", DType: "f32", Shape: "2x5x7", Axes: "1"}
	if !slices.Equal(calls, []trace.Call{{Problem: problem, Operator: operator, Input: input, Calls: 1}}) ||
		!slices.Equal(skips, []trace.Skip{{Operator: operator, Input: input, Reason: "no built-in op does this", Calls: 2}}) {
		t.Errorf("found %v, and passed over %v", calls, skips)
	}
}
