package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/tuner"
	"github.com/autotune-dev/autotune/workload"
)

var (
	workloads = flag.String("workloads", testkit.Root("examples/workloads/*.csv"), "a pattern for the workload files")
	only      = flag.String("only", "", "a regular expression for the problems")
	trials    = flag.Int("trials", 200, "the most trials for each problem")
)

// estimator is the simulated H100 without its check, which the tests make.
type estimator struct{ sim.Device }

type estimates struct {
	measure.Session
	problem *fusion.Problem
}

func (e estimator) Open(ctx context.Context, s *scheduler.Scheduler) (measure.Session, error) {
	session, err := e.Device.Open(ctx, s)
	return estimates{session, s.Problem}, err
}

func (e estimates) Measure(_ context.Context, c *measure.Candidate, _ float64) (measure.Result, error) {
	p, err := sim.Estimate(scheduler.H100, c.Kernel, e.problem)
	return measure.Result{Micros: p.Micros, Lo: p.Micros, Hi: p.Micros}, err
}

// winner is a problem's best kernel on the simulator.
type winner struct {
	*scheduler.Scheduler
	*measure.Candidate
	profile sim.Profile
}

func tune(b *testing.B, problem workload.Problem) (w winner) {
	b.Helper()
	store, err := db.Open(filepath.Join(b.TempDir(), "bench.db"))
	testkit.Must(b, err)
	t := tuner.Tuner{Store: store, Devices: []measure.Device{estimator{sim.Device{Card: scheduler.H100}}}, Strategy: search.Model, Trials: *trials}
	outcomes, err := t.Tune(b.Context(), []workload.Problem{problem})
	testkit.Must(b, err)
	testkit.Must(b, outcomes[0].Err)
	testkit.Must(b, store.Close())
	w.Scheduler, err = scheduler.New(problem.Problem, scheduler.H100)
	testkit.Must(b, err)
	w.Candidate, err = measure.NewCandidate(w.Scheduler, outcomes[0].Entry.Winner.Config)
	testkit.Must(b, err)
	w.profile, err = sim.Estimate(scheduler.H100, w.Kernel, w.Problem)
	testkit.Must(b, err)
	return w
}

// leastBytes is the problem's traffic, with a second read of the inputs if even a
// sector's worth of rows is more than the card's registers and shared memory hold.
func (w winner) leastBytes() float64 {
	card, inputs := w.Device, int64(0)
	for _, in := range w.Problem.Inputs {
		inputs += w.Problem.Bytes(in)
	}
	together := int64(1)
	if !w.Inner {
		together = min(w.Rows(), 2*int64(w.Widest()))
	}
	onChip := int64(card.SMs * (4*card.RegistersPerSM + card.SharedPerSM))
	if w.For(scheduler.Config{Online: true}).Reads() > 1 && inputs/w.Rows()*together > onChip {
		return float64(w.Traffic + inputs)
	}
	return float64(w.Traffic)
}

var (
	wideInPTX  = regexp.MustCompile(`(ld|st)\.global\S*\.(v4\.\w32|v2\.\w64)|cp\.async\.cg`)
	wideInSASS = regexp.MustCompile(`\b(LDG|STG|LDGSTS)\S*\.128`)
)

// compile reports whether ptxas kept every 16-byte access whole.
func (w winner) compile(b *testing.B) (whole bool) {
	b.Helper()
	var err error
	w.Binary, err = testkit.NVRTC(b).Compile(cuda.Program(w.Source), scheduler.H100.Arch)
	testkit.Must(b, err)
	path := filepath.Join(b.TempDir(), "kernel.cubin")
	testkit.Must(b, os.WriteFile(path, w.Binary.Cubin, 0o600))
	code, err := exec.Command(testkit.Tool(b, "nvdisasm"), path).Output()
	testkit.Must(b, err)
	wide := len(wideInSASS.FindAll(code, -1))
	return wide > 0 && wide >= len(wideInPTX.FindAllString(w.Binary.PTX, -1))
}

// BenchmarkWinners holds each problem's winner on the simulated H100 to what can
// be counted without a card.
func BenchmarkWinners(b *testing.B) {
	files, err := filepath.Glob(*workloads)
	testkit.Must(b, err)
	table, missed := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), map[string]float64{}
	fmt.Fprintln(table, "problem\tDRAM/least\tnarrow\tlocal\tconflicts\tKB in flight\tinstr/B\tsimulated us\tmisses\twinner")
	for b.Loop() {
		for _, file := range files {
			problems, err := workload.Read(file)
			testkit.Must(b, err)
			for _, problem := range problems {
				if !regexp.MustCompile(*only).MatchString(problem.Label.String()) {
					continue
				}
				w := tune(b, problem)
				p, whole := w.profile, w.compile(b)
				dram, narrow := p.DRAMBytes/w.leastBytes(), p.NarrowBytes/float64(w.Traffic)
				conflicts, instructions := p.BankConflicts/max(p.SharedAccesses, 1), scheduler.WarpSize*p.Instructions/p.DRAMBytes
				var misses []string
				for _, limit := range []struct {
					name string
					met  bool
				}{
					{"dram", dram <= 1.05},
					{"width", whole && narrow <= 0.1}, // the tails
					{"local", w.Resources().LocalBytes == 0},
					{"conflicts", conflicts < 0.1},
					{"flight", w.Traffic <= 16e6 || p.BytesInFlight >= 32<<10},
					{"instructions", instructions <= 7},
				} {
					if missed[limit.name] += 0; !limit.met {
						missed[limit.name], misses = missed[limit.name]+1, append(misses, limit.name)
					}
				}
				fmt.Fprintf(table, "%s\t%.2f\t%.0f%%\t%d\t%.0f%%\t%.0f\t%.1f\t%.1f\t%s\t%v\n", problem.Label, dram, 100*narrow,
					w.Resources().LocalBytes, 100*conflicts, p.BytesInFlight/1024, instructions, p.Micros, strings.Join(misses, ","), w.Config)
			}
		}
	}
	testkit.Must(b, table.Flush())
	for name, count := range missed {
		b.ReportMetric(count/float64(b.N), name+"-misses")
	}
}
