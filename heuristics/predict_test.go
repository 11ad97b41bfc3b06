package heuristics_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/scheduler"
)

func ExampleTable_Lookup_predicted() {
	load := func(shape string) *fusion.Problem {
		program, err := script.Spec{Op: "rms_norm", DType: "bf16", Shape: shape}.Load()
		if err != nil {
			panic(err)
		}
		return program.Problem
	}
	// A table usually comes from db.Store.Table, or from ReadJSON.
	winner := scheduler.Config{Vector: 8, ReduceThreads: 256, ReduceUnroll: 2, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1, Persistent: true}
	table := heuristics.NewTable(scheduler.H100, map[fusion.Key]heuristics.Tuned{load("8192x4096").Key(): {Config: winner, Micros: 47}})

	for _, shape := range []string{"4x2048x4096", "5000x4096"} {
		answer, err := table.Lookup(load(shape))
		if err != nil {
			panic(err)
		}
		fmt.Println(answer.Match, answer.Timing, answer.Config)
		if answer.Prediction != nil {
			fmt.Println("from", answer.BasedOn[0].Shape)
		}
	}
	// Output:
	// exact simulated v8 red=256t*2u persistent
	// predicted none v8 red=256t*2u persistent
	// from 8192x4096
}

// randomShape is spread evenly over the doublings, and round half the time.
func randomShape(random *rand.Rand, rank int) fusion.Shape {
	shape := make(fusion.Shape, rank)
	for axis := range shape {
		if shape[axis] = int64(math.Exp2(2 + random.Float64()*24/float64(rank))); random.IntN(2) == 0 {
			shape[axis] = (shape[axis] + 15) / 16 * 16
		}
	}
	return shape
}

func TestPredictionsAreLegalAndRestOnTheNearestShapes(t *testing.T) {
	for _, line := range []string{"layer_norm bf16 8x8", "sum f32 8x8 0", "batch_norm f16 8x8x8 0+2", "rms_norm_bwd bf16 8x8"} {
		template, random := testkit.Scheduler(t, line), rand.New(rand.NewPCG(1, 2))
		rank, b := len(template.Problem.Shape), heuristics.NewBuilder(scheduler.H100)
		var shapes []fusion.Shape
		for range 40 {
			s := template.WithShape(randomShape(random, rank))
			space := s.Space()
			var tuned []heuristics.Tuned
			for i := range 4 {
				tuned = append(tuned, heuristics.Tuned{Config: space[random.IntN(len(space))], Micros: 100 + float64(i)})
			}
			b.Add(s.Problem.Key(), tuned[0], tuned[1:]...)
			shapes = append(shapes, s.Problem.Shape)
		}
		table, predicted := b.Table(), 0
		for range 100 {
			s := template.WithShape(randomShape(random, rank))
			answer, err := table.Lookup(s.Problem)
			if testkit.Must(t, cmp.Or(err, s.Check(answer.Config))); answer.Match != heuristics.Predicted {
				continue
			}
			predicted++
			distance := func(shape fusion.Shape) float64 { return heuristics.Distance(s.Problem.Shape, shape, s.Reduced) }
			near := slices.DeleteFunc(slices.Clone(shapes), func(shape fusion.Shape) bool { return distance(shape) > heuristics.Reach })
			slices.SortFunc(near, func(a, b fusion.Shape) int {
				return cmp.Or(cmp.Compare(distance(a), distance(b)), slices.Compare(a, b))
			})
			near = slices.CompactFunc(near, slices.Equal)
			near = near[:min(len(near), heuristics.Neighbours)]
			if !slices.EqualFunc(answer.BasedOn, near, func(b heuristics.Basis, shape fusion.Shape) bool { return slices.Equal(b.Shape, shape) }) {
				t.Errorf("%s at %s rests on %v, want %v", line, s.Problem.Shape, answer.BasedOn, near)
			}
		}
		if predicted < 50 {
			t.Errorf("%s: %d of 100 were predicted", line, predicted)
		}
	}
}

func persistent(threads, unroll int) scheduler.Config {
	return scheduler.Config{Vector: 8, ReduceThreads: threads, ReduceUnroll: unroll, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1, Persistent: true}
}

func TestWhatIsGoodAllRoundBeatsTheNearestWinner(t *testing.T) {
	key := func(shape string) fusion.Key { return testkit.Program(t, "rms_norm bf16 "+shape).Problem.Key() }
	b := heuristics.NewBuilder(scheduler.H100)
	b.Add(key("4096x4096"), heuristics.Tuned{Config: persistent(64, 8), Micros: 100}, heuristics.Tuned{Config: persistent(512, 1), Micros: 100.5})
	b.Add(key("4096x8192"), heuristics.Tuned{Config: persistent(1024, 1), Micros: 200}, heuristics.Tuned{Config: persistent(64, 16), Micros: 900})
	answer, err := b.Table().Lookup(testkit.Program(t, "rms_norm bf16 4096x5120").Problem)
	if err != nil || answer.Config != persistent(640, 1) || answer.Micros != 0 || answer.BasedOn[0].Backs != persistent(512, 1) {
		t.Errorf("got %v, from %+v (%v)", answer.Config, answer.Prediction, err)
	}
}

func TestARangeAnswersForItsFacesToo(t *testing.T) {
	spec := testkit.Spec("rms_norm bf16 64x4096")
	spec.Dynamic = "0+1"
	largest, err := spec.Load()
	testkit.Must(t, err)
	r := heuristics.NewRange(largest.Problem.WithShape(fusion.Shape{1, 512}), largest.Problem)
	r.Kernels = []heuristics.Kernel{{Config: persistent(128, 1)}, {Config: persistent(256, 2)}}
	r.Rules = []heuristics.Rule{{UpTo: fusion.Shape{64, 1024}, Multiple: 8}, {UpTo: r.Hi, Multiple: 8, Kernel: 1}}
	table := heuristics.NewTable(scheduler.H100, nil, r)
	for shape, kernel := range map[string]int{"9x1000": 0, "1x1000": 0, "1x1032": 1, "64x4096": 1, "9x1001": -1, "65x1000": -1, "1x504": -1} {
		answer, err := table.Lookup(testkit.Program(t, "rms_norm bf16 "+shape).Problem)
		if testkit.Must(t, err); (answer.Match == heuristics.ByRule) != (kernel < 0) || kernel >= 0 && answer.Config != r.Kernels[kernel].Config {
			t.Errorf("%s: %+v", shape, answer)
		}
	}
}

// large has 100,000 shapes of one fusion, each with a full set of rivals. It returns
// them, and as many that are not tuned.
func large(t testing.TB, line string) (table *heuristics.Table, tuned, untuned [][2]int64) {
	template, b := testkit.Scheduler(t, line), heuristics.NewBuilder(scheduler.H100)
	for width := int64(512); width <= 100*512; width += 512 {
		s := template.WithShape(fusion.Shape{4096, width})
		space := s.Space()
		ranked := heuristics.Rank(s, space)
		for i := range int64(1000) {
			var best []heuristics.Tuned
			for place := range 1 + heuristics.Rivals {
				best = append(best, heuristics.Tuned{Config: space[ranked[(7*int(i)+3*place)%40]], Micros: 100 + float64(place)})
			}
			tuned, untuned = append(tuned, [2]int64{16 * (i + 1), width}), append(untuned, [2]int64{16*i + 9, width + 128*(i%3)})
			b.Add(s.Problem.WithShape(tuned[len(tuned)-1][:]).Key(), best[0], best[1:]...)
		}
	}
	return b.Table(), tuned, untuned
}

func TestLookupsAreConcurrentAndExactOnesAllocateNothing(t *testing.T) {
	p := testkit.Program(t, "softmax bf16 64x4096").Problem
	table := heuristics.NewTable(scheduler.H100, map[fusion.Key]heuristics.Tuned{p.Key(): {Config: persistent(256, 2), Micros: 3}})
	var lookups sync.WaitGroup
	for rows := range int64(16) {
		lookups.Go(func() {
			if answer, err := table.Lookup(p.WithShape(fusion.Shape{56 + rows, 4096})); err != nil || answer.Config != persistent(256, 2) {
				t.Errorf("%d rows: %+v (%v)", 56+rows, answer, err)
			}
		})
	}
	lookups.Wait()
	if n := testing.AllocsPerRun(10, func() { _, _ = table.Lookup(p) }); n != 0 {
		t.Errorf("an exact lookup allocates %g times", n)
	}
}

// BenchmarkLookup takes the shapes in a scattered order, so the table is out of the cache.
func BenchmarkLookup(b *testing.B) {
	const line = "layer_norm bf16 8x8"
	table, tuned, untuned := large(b, line)
	p := testkit.Program(b, line).Problem
	for match, shapes := range map[heuristics.Match][][2]int64{heuristics.Exact: tuned, heuristics.Predicted: untuned, heuristics.ByRule: {{8192, 32}}} {
		b.Run(string(match), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				p.Shape = shapes[i*7919%len(shapes)][:]
				if answer, err := table.Lookup(p); err != nil || answer.Match != match {
					b.Fatal(p.Shape, answer.Match, err)
				}
			}
		})
	}
}
