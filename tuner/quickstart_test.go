package tuner_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload"
)

func TestTheQuickStartsWinnersUseWideLoadsAndNoLocalMemory(t *testing.T) {
	library, disassembler := testkit.NVRTC(t), testkit.Tool(t, "nvdisasm")
	problems, err := workload.Read(testkit.Root("examples/quickstart.csv"))
	testkit.Must(t, err)
	tu := newTuner(t, sim.Device{Card: scheduler.H100})
	tu.Trials = 24
	outcomes, err := tu.Tune(t.Context(), problems)
	testkit.Must(t, err)
	for _, o := range outcomes {
		s, err := scheduler.New(o.Problem.Problem, scheduler.H100)
		testkit.Must(t, err)
		w, err := measure.NewCandidate(s, o.Entry.Winner.Config)
		testkit.Must(t, err)
		binary, err := library.Compile(cuda.Program(w.Source), 90)
		testkit.Must(t, err)
		path := filepath.Join(t.TempDir(), "kernel.cubin")
		testkit.Must(t, os.WriteFile(path, binary.Cubin, 0o600))
		code, err := exec.Command(disassembler, path).Output()
		testkit.Must(t, err)
		// Inputs are read through the constant path or into shared memory, and partial results are not.
		inputs := regexp.MustCompile(`LDG\S*\.CONSTANT|LDGSTS\S*`).FindAllString(string(code), -1)
		wide := strings.Count(strings.Join(inputs, " "), ".128")
		if wide == 0 || wide != len(inputs) {
			t.Errorf("%v: %d of %d loads have 128 bits", w.Config, wide, len(inputs))
		}
		if regexp.MustCompile(`\b(LDL|STL)\b`).Match(code) || binary.Resources[w.Source.Name].LocalBytes > 0 {
			t.Errorf("%v uses local memory", w.Config)
		}
	}
}
