package daemon

import (
	"fmt"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
)

// BenchmarkFirstAnswer is a query that has not been asked before, with 200 trials for each tuned shape.
func BenchmarkFirstAnswer(b *testing.B) {
	r := newRig(b)
	var lines []string
	for i := range 8 {
		lines = append(lines, fmt.Sprintf("rms_norm bf16 %dx4096", 1000+100*i))
	}
	r.ends(r.submit(200, lines...), Done)
	for match, line := range map[string]string{"exact": lines[0], "predicted": "rms_norm bf16 1250x4096", "default": "softmax f32 1250x4096"} {
		b.Run(match, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				reply, err := r.d.ask(fmt.Sprint(match, i), func() (Query, error) { return Query{Spec: testkit.Spec(line)}, nil })
				if err != nil || string(reply.match) != match {
					b.Fatalf("got %+v (%v)", reply, err)
				}
			}
		})
	}
}
