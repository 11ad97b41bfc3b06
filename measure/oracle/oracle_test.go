package oracle_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/measure/sim"
)

// verdict checks what a right kernel would give if one element of each row
// counted so many times.
func verdict(t *testing.T, line string, at int, times float64) error {
	t.Helper()
	s := testkit.Scheduler(t, line)
	var verdicts []error
	for round := range oracle.Rounds(s.Problem, s.Reduced) {
		inputs := oracle.HostInputs(s.Problem, s.Reduced, round)
		values := inputs[0].Floats()
		for i := at; i < len(values); i += int(s.RowLength()) {
			values[i] *= times
		}
		faulty := slices.Concat([]fusion.Data{fusion.DataOf(inputs[0].Type, values...)}, inputs[1:])
		verdicts = append(verdicts, oracle.NewReference(s.Problem, inputs).Check(fusion.Evaluate(s.Problem, faulty)))
	}
	return oracle.Overall(verdicts)
}

func TestOneDroppedOrDoubledElementFails(t *testing.T) {
	for line, places := range map[string][]int{
		"sum f32 4x4096":      {0, 1234, 2777, 4095}, // anywhere in a row of moderate length
		"sum bf16 300000":     {0, 1023, 1024, 131071, 299999},
		"mean f16 4x70001":    {0, 4095, 4096, 70000},
		"sum_squares f64 999": {0, 500, 998},
	} {
		testkit.Must(t, verdict(t, line, 0, 1))
		for _, at := range places {
			for _, times := range []float64{0, 2} {
				if err := verdict(t, line, at, times); err == nil || errors.Is(err, oracle.ErrUndecided) {
					t.Errorf("%s: element %d counted %g times passes", line, at, times)
				}
			}
		}
	}
}

func TestHalfPrecisionOutputsAreHeldToOneStep(t *testing.T) {
	s := testkit.Scheduler(t, "layer_norm bf16 8x1000")
	reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
	outputs := fusion.Evaluate(s.Problem, reference.Inputs)
	testkit.Must(t, reference.Check(outputs))
	outputs[0].Set(5001, outputs[0].At(5001)+2)
	testkit.WantError(t, reference.Check(outputs), "element 5001 of y")
	outputs[0].Set(17, 0xffff)
	testkit.WantError(t, reference.Check(outputs), "element 17 of y is NaN")
}

func TestAReferenceThatIsAllNaNIsRefused(t *testing.T) {
	const text = "def f(axes):\n    output('y', sum(sqrt(input('x', values = RANGE) - 100), axes))\n"
	if err := verdict(t, testkit.Source(t, "RANGE = None\n"+text)+" f32 4x64", 0, 1); !errors.Is(err, oracle.ErrUndecided) {
		t.Errorf("got %v", err)
	}
	testkit.Must(t, verdict(t, testkit.Source(t, "RANGE = (101, 200)\n"+text)+" f32 4x64", 0, 1))
}

func TestTheLongestLegalChainPasses(t *testing.T) {
	// Nearly equal addends round the same way every time, which is the worst case.
	for _, line := range []string{"softmax f32 4x32768", "logsumexp f32 4x32768", "prod f32 4x32768"} {
		s := testkit.Scheduler(t, line)
		reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
		outputs, err := testkit.Run(s, testkit.Config(t, `{"threads_reduction":32}`), sim.LoadIR, reference.Inputs)
		testkit.Must(t, err)
		testkit.Must(t, reference.Check(outputs))
		testkit.WantError(t, s.Check(testkit.Config(t, `{"threads_reduction":16,"threads_iter_dom":2}`)), "lose precision")
	}
}

func TestIntegersBeyond53BitsPass(t *testing.T) {
	const text = "def f(axes):\n    m = input('m', dtype = 'i64', values = (-4e18, 4e18))\n    output('z', m + 1)\n    output('w', iota(0) + (1 << 60) + 1 - (1 << 60))\n"
	s := testkit.Scheduler(t, testkit.Source(t, text)+" f32 64")
	reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
	testkit.Must(t, reference.Check(fusion.Evaluate(s.Problem, reference.Inputs)))
}

func TestBoundsFromElsewhereMustAgree(t *testing.T) {
	s := testkit.Scheduler(t, "softmax f32 4x64")
	reference := oracle.NewReference(s.Problem, oracle.HostInputs(s.Problem, s.Reduced, 0))
	bounds := fusion.Evaluate(oracle.Bounds(s.Problem), reference.Inputs)
	testkit.Must(t, reference.Agrees(bounds))
	bounds[1].Set(9, fusion.F32.FromFloat(1)) // too wide, so a wrong result would pass
	testkit.WantError(t, reference.Agrees(bounds), "element 9")
}
