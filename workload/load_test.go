package workload_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/workload"
)

func TestTooManyRowsAreRefusedBeforeAnyIsLoaded(t *testing.T) {
	rows, events := new(strings.Builder), new(strings.Builder)
	for i := range workload.MaxProblems + 1 {
		fmt.Fprintf(rows, "gone.star:f,f32,%d\n", i)
		fmt.Fprintf(events, `{"ph":"X","cat":"cpu_op","name":"aten::sum","ts":0,"dur":1,"args":{"Input Dims":%d}},`, i)
	}
	_, err := read(t, "op,dtype,shape\n"+rows.String())
	testkit.WantError(t, err, "w.csv:100002: a workload has at most 100000 different rows")
	_, err = read(t, "["+events.String())
	testkit.WantError(t, err, "past the limit of 100000 different calls")

	// An export of every trial has many rows for each problem.
	if got, err := read(t, "op,dtype,shape\n"+strings.Repeat("sum,f32,8\n", workload.MaxProblems+1)); got != "sum f32 8 [] 100001" {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestOfManyMistakesTheFirstIsNamed(t *testing.T) {
	rows := new(strings.Builder)
	for i := range 900 {
		fmt.Fprintf(rows, "sum,%s,%d\n", []string{"f32", "f31"}[min(i/300, 1)], i)
	}
	_, err := read(t, "op,dtype,shape\n"+rows.String())
	testkit.WantError(t, err, "w.csv:302: dtype")
}

// BenchmarkRead reads 10,000 distinct problems.
func BenchmarkRead(b *testing.B) {
	const rows = 10_000
	for name, op := range map[string]string{"built-in": "layer_norm", "file": testkit.Root("examples/fusions.star") + ":gated_rms_norm"} {
		b.Run(name, func(b *testing.B) {
			text := new(strings.Builder)
			text.WriteString("op,dtype,shape\n")
			for i := range rows {
				fmt.Fprintf(text, "%s,bf16,%dx4096\n", op, 2+i)
			}
			path := filepath.Join(b.TempDir(), "w.csv")
			testkit.Must(b, os.WriteFile(path, []byte(text.String()), 0o600))
			for b.Loop() {
				_, err := workload.Read(path)
				testkit.Must(b, err)
			}
			b.ReportMetric(rows*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
