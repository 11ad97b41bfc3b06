package bench

import (
	"encoding/csv"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/optimize"

	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

var published = flag.String("published", testkit.Root("../shared/published"), "the folder that has quack-h100-bf16.csv")

// point is a published time, with the work of our most promising kernels for its
// problem. The best of those is taken to be as fast as the published one.
type point struct {
	micros  float64
	kernels [][]sim.Work
}

func readPoints(b *testing.B) (points []point) {
	b.Helper()
	text, err := os.ReadFile(filepath.Join(*published, "quack-h100-bf16.csv"))
	if err != nil {
		b.Skip("needs the published timings: ", err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	testkit.Must(b, err)
	for _, row := range rows {
		if row[1] != "quack" {
			continue
		}
		s := testkit.Scheduler(b, fmt.Sprintf("%s %s %sx%s", strings.Replace(row[0], "rmsnorm", "rms_norm", 1), row[4], row[2], row[3]))
		bandwidth, err := strconv.ParseFloat(row[5], 64)
		testkit.Must(b, err)
		p, tilings := point{micros: float64(s.Traffic) / bandwidth / 1e3}, s.Tilings()
		for _, i := range heuristics.Rank(s, tilings)[:min(len(tilings), 24)] {
			k, err := lowering.Lower(s, tilings[i], nil)
			testkit.Must(b, err)
			profile, err := sim.Estimate(s.Device, k, s.Problem)
			testkit.Must(b, err)
			p.kernels = append(p.kernels, profile.Launches)
		}
		points = append(points, p)
	}
	return points
}

// misfit is the root mean square of the logarithms of a model's errors, and the greatest.
func misfit(m sim.Model, points []point) (typical, worst float64) {
	for _, p := range points {
		best := math.Inf(1)
		for _, launches := range p.kernels {
			best = min(best, m.Micros(scheduler.H100, launches))
		}
		off := math.Abs(math.Log(best / p.micros))
		typical, worst = typical+off*off, max(worst, off)
	}
	return math.Sqrt(typical / float64(len(points))), worst
}

// BenchmarkFit fits the simulator's model to every other published point, and
// reports its error on the rest, beside that of the model in use.
func BenchmarkFit(b *testing.B) {
	var fitted, leftOut []point
	for i, p := range readPoints(b) {
		if i%2 == 0 {
			fitted = append(fitted, p)
		} else {
			leftOut = append(leftOut, p)
		}
	}
	// No kernel is known to read at over 96% of the peak, and a multiprocessor issues
	// at most four instructions a cycle.
	model := func(x []float64) sim.Model {
		return sim.Model{ReadEfficiency: min(x[0], 0.96), CopyEfficiency: min(x[1], 1), LaunchMicros: max(x[2], 0), IssuedPerCycle: min(x[3], 4), Sharpness: min(max(x[4], 1), 12)}
	}
	for b.Loop() {
		problem := optimize.Problem{Func: func(x []float64) float64 { typical, _ := misfit(model(x), fitted); return typical }}
		result := &optimize.Result{X: []float64{0.93, 0.9, 5, 3, 6}}
		for range 5 { // a simplex collapses against the limits, so it starts afresh
			var err error
			m := model(result.X)
			result, err = optimize.Minimize(problem, []float64{m.ReadEfficiency, m.CopyEfficiency, m.LaunchMicros, m.IssuedPerCycle, m.Sharpness}, nil, new(optimize.NelderMead))
			testkit.Must(b, err)
		}
		// The published times were taken call by call, which costs more than a launch does.
		inUse := sim.Fitted
		inUse.LaunchMicros = model(result.X).LaunchMicros
		for i, m := range []sim.Model{model(result.X), inUse} {
			typical, worst := misfit(m, leftOut)
			within, _ := misfit(m, fitted)
			b.Logf("%s %+.3v: on %d points fitted, %.1f%% typically; on %d left out, %.1f%%, and %.1f%% at worst",
				[...]string{"best", "in use"}[i], m, len(fitted), 100*math.Expm1(within), len(leftOut), 100*math.Expm1(typical), 100*math.Expm1(worst))
		}
	}
}
