package scheduler_test

import (
	"encoding/json/v2"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/scheduler"
)

// A configuration that is read is written the same, and is either refused or lowered.
func FuzzConfig(f *testing.F) {
	var schedulers []*scheduler.Scheduler
	for i, line := range []string{"softmax f16 64x1000", "sum f32 4096x24 0", "batch_norm bf16 8x16x49 0+2"} {
		schedulers = append(schedulers, testkit.Scheduler(f, line))
		for _, c := range testkit.Spread(schedulers[i].Space(), 4) {
			text, err := json.Marshal(c)
			testkit.Must(f, err)
			f.Add(string(text), uint8(i))
		}
	}
	for _, p := range scheduler.Parameters {
		for _, value := range []string{"0", "-1", "4294967296", "4611686018427387904", "9223372036854775807"} {
			f.Add(`{"`+p.Name+`":`+value+`}`, uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		c, err := scheduler.ParseConfig(text)
		if err != nil {
			return
		}
		s := schedulers[int(which)%len(schedulers)]
		if s.Check(c) != nil {
			return
		}
		written, _ := json.Marshal(c)
		if again, err := scheduler.ParseConfig(string(written)); err != nil || again != c {
			t.Errorf("%s is read back as %s (%v)", c, again, err)
		}
		_, err = lowering.Lower(s, c, nil)
		testkit.Must(t, err)
	})
}
