package export_test

import (
	"bytes"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
	"github.com/autotune-dev/autotune/scheduler"
)

func TestTheJSONAnswersAsTheDatabaseDoes(t *testing.T) {
	d := tuned.New(t, scheduler.H100)
	problems := []string{"rms_norm bf16 4x128x1024", "rms_norm bf16 4096x1024", "sum f32 300x64 0"}
	for i, line := range problems {
		configs := d.Ranked(line)
		d.Add(line, "", tuned.Timed(configs[0], 7.1), tuned.Timed(configs[5+i], 7), tuned.Timed(configs[2], 8))
	}
	stored, err := d.Table(d.Device)
	testkit.Must(t, err)
	for _, all := range []bool{false, true} {
		var file bytes.Buffer
		testkit.Must(t, export.Table{Selection: d.Selection(), All: all}.WriteJSON(&file))
		loaded, err := heuristics.ReadJSON(&file)
		testkit.Must(t, err)
		for i, line := range append(problems, "softmax f16 8x8", "rms_norm bf16 1500x1024", "rms_norm bf16 700x2048") {
			p := testkit.Program(t, line).Problem
			want, err := stored.Lookup(p)
			testkit.Must(t, err)
			got, err := loaded.Lookup(p)
			testkit.Must(t, err)
			if !reflect.DeepEqual(got, want) || (got.Match == heuristics.Exact) != (i < len(problems)) {
				t.Errorf("%s: the JSON answers %+v, and the database %+v", line, got, want)
			}
		}
	}
}

func TestOtherJSONIsRefused(t *testing.T) {
	for text, words := range map[string]string{
		`{"schema": 2, "rows": 7}`: "upgrade autotune",
		`{"schema": 1`:             "not a table",
		`{"name": "other"}`:        "not a table",
		`{"schema": 1, "device": {"sms": 1}, "rows": [{"canonical_shape": []}]}`: "row 0: a shape has",
	} {
		_, err := heuristics.ReadJSON(strings.NewReader(text))
		testkit.WantError(t, err, words)
	}
}

func BenchmarkEveryTrial(b *testing.B) {
	const line, count = "rms_norm bf16 8192x4096", 100_000
	d := tuned.New(b, scheduler.H100)
	trial := tuned.Timed(d.Ranked(line)[0], 47.123)
	e := d.Add(line, "", trial)
	trial.Toolchain, trial.When = e.Winner.Toolchain, d.Now
	trials := make([]db.Trial, count)
	for i := range trials {
		trials[i] = trial
		e.Add(&trials[i])
	}
	testkit.Must(b, d.Save(*e, trials...))
	table := export.Table{Selection: d.Selection(), All: true}
	for name, write := range map[string]func(io.Writer) error{"csv": table.WriteCSV, "json": table.WriteJSON} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				testkit.Must(b, write(io.Discard))
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
