package replay_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/search/replay"
)

// gzipped is a recording of 400 rows, of which only row 127 is within 5% of the best.
func gzipped(t *testing.T) []byte {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	fmt.Fprintln(w, "a,b,time_ms")
	for row := range 400 {
		a, b := float64(row/20), float64(row%20)
		fmt.Fprintf(w, "%g,%g,%g\n", a, b, 1+(math.Abs(a-6)+math.Abs(b-7))/10)
	}
	testkit.Must(t, w.Close())
	return data.Bytes()
}

func read(t *testing.T, data []byte) (*replay.Recording, error) {
	path := filepath.Join(t.TempDir(), "space")
	testkit.Must(t, os.WriteFile(path, data, 0o600))
	return replay.Read(path)
}

func TestAReplayEndsAtTheGoalOrWhereTheStrategyDoes(t *testing.T) {
	r, err := read(t, gzipped(t))
	testkit.Must(t, err)
	s := replay.Settings{Strategy: search.Model, Seed: 3, Ahead: 5, Noise: 0.02}
	first := r.Run(r.Space(), s)
	if n := len(first.Rows); !first.Reached || first.Ratio != 1 || first.Rows[n-1] != 127 || n > 60 || !slices.Equal(first.Rows, r.Run(r.Space(), s).Rows) {
		t.Errorf("got %+v", first)
	}
	s.MinGain = 0.01
	if on := r.Run(r.Space(), s); len(on.Rows) <= len(first.Rows) || len(on.Rows) > 200 || !on.Reached {
		t.Errorf("left to stop by itself: %+v", on)
	}
}

func TestABadRecordingIsNamed(t *testing.T) {
	whole := gzipped(t)
	for text, want := range map[string]string{
		"":                            "the header must name",
		"a,b\n1,2\n":                  "the header must name",
		"a,time_ms\n1,2,3\n":          "wrong number of fields",
		"a,time_ms\n1,2\n2,-1\n":      `line 3: the time "-1"`,
		string(whole[:len(whole)-20]): "unexpected EOF",
	} {
		_, err := read(t, []byte(text))
		testkit.WantError(t, err, want)
	}
}
