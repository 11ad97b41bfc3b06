package heuristics_test

import (
	"fmt"
	"testing"

	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/scheduler"
)

func ExampleTable_Lookup() {
	program, err := script.Spec{Op: "rms_norm", DType: "bf16", Shape: "8192x4096"}.Load()
	if err != nil {
		panic(err)
	}
	table := heuristics.NewTable(scheduler.H100, nil) // or a database's, from db.Store.Table
	answer, err := table.Lookup(program.Problem)
	fmt.Println(answer.Match, answer.Config, err)
	// Output: default v8 red=128t*4u projected <nil>
}

func TestTheDefaultFitsItsRegime(t *testing.T) {
	type config = scheduler.Config
	for line, fits := range map[string]func(config) bool{
		"layer_norm bf16 12288x768": func(c config) bool { return c.Vector == 8 && c.Persistent && c.KeptThreads > 1 && c.ReduceBlocks == 1 },
		"rms_norm bf16 1x4096":      func(c config) bool { return c.Persistent && c.ReduceBlocks == 1 && c.ReduceThreads >= 128 },
		"sum f32 4194304x3":         func(c config) bool { return c.ReduceThreads <= 4 && c.Threads() >= 128 },
		"sum_squares f32 124439808": func(c config) bool { return c.Vector == 4 && c.ReduceBlocks >= 132 && c.ReduceUnroll > 1 },
		"softmax f32 4x262144":      func(c config) bool { return c.Persistent && c.ReduceBlocks > 4 },
		"sum bf16 1048576x160 0":    func(c config) bool { return c.Vector == 8 && c.ReduceBlocks > 16 },
		"max f16 16x8388608 0":      func(c config) bool { return c.Vector == 8 && c.ReduceBlocks == 1 && c.KeptThreads >= 32 },
		"softmax bf16 2048x1048576": func(c config) bool {
			return c.Vector == 8 && c.ReduceUnroll > 1 && (!c.OneStep() || c.ReduceBlocks >= 16)
		},
	} {
		if c, err := heuristics.Default(testkit.Scheduler(t, line)); err != nil || !fits(c) {
			t.Errorf("%s: %v (%v)", line, c, err)
		}
	}
}
