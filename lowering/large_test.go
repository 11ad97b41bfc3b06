package lowering_test

import (
	"math"
	"slices"
	"syscall"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

// Only the first and the last block run. The buffers are mapped but, apart from
// their ends, never touched.
func TestTheEndsOfTheLargestProblems(t *testing.T) {
	cases := []struct {
		line   string
		inputs []float64
		want   float64
		wide   bool
	}{
		{line: "rms_norm bf16 8388624x256 1 eps=0", inputs: []float64{-4, 3}, want: -3, wide: true},
		{line: "log_softmax f16 2200000000x1", inputs: []float64{5}, want: 0, wide: true},
		{line: "log_softmax f32 32x65537", inputs: []float64{2}, want: -math.Log(65537)},
		{line: "softmax f32 65537x64", inputs: []float64{2}, want: 1.0 / 64},
	}
	testkit.Loaders(t, func(t *testing.T, load sim.Loader) {
		for _, c := range cases {
			s := testkit.Scheduler(t, c.line)
			space := slices.DeleteFunc(s.Space(), func(c scheduler.Config) bool { return s.For(c).Cooperative(c) || c.KeptBlocks > 0 })
			for _, config := range append(testkit.Spread(space, 2), space[heuristics.Rank(s, space)[0]]) {
				k, err := lowering.Lower(s, config, nil)
				testkit.Must(t, err)
				machines, err := sim.NewMachines(s.Device, load, k, s.Problem)
				testkit.Must(t, err)
				m, tile := machines[0], s.For(config).Tile(config)
				// The elements that the first block's rows have, and the last's.
				counts := [2]int64{tile.Rows * s.RowLength(), ((s.Rows()-1)%tile.Rows + 1) * s.RowLength()}
				ends := func(i int) (both [2]fusion.Data) {
					data, size := m.Buffers[i].Data, int64(k.Buffers[i].Type.Size())
					both[0] = fusion.Data{Type: k.Buffers[i].Type, Bytes: data[:min(counts[0]*size, int64(len(data)))]}
					both[1] = fusion.Data{Type: k.Buffers[i].Type, Bytes: data[max(int64(len(data))-counts[1]*size, 0):]}
					return both
				}
				for i, b := range m.Buffers {
					b.Use = sim.Unchecked
					b.Data, err = syscall.Mmap(-1, 0, int(b.Bytes), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
					testkit.Must(t, err)
					for _, end := range ends(i) {
						copy(end.Bytes, fusion.DataOf(end.Type, repeat(end.Len(), append(c.inputs, nan)[i])...).Bytes)
					}
				}
				testkit.Must(t, m.RunBlocks(0, 0, m.Grid[0]*m.Grid[1]-1))
				for _, end := range ends(len(c.inputs)) {
					if got := end.Floats(); !slices.EqualFunc(got, repeat(len(got), c.want), within(2e-6)) || k.Guard.Wide != c.wide {
						t.Errorf("%s, %v: rows begin %v, want %v; 64-bit indices: %v", c.line, config, got[0], c.want, k.Guard.Wide)
					}
				}
				for _, b := range m.Buffers {
					testkit.Must(t, syscall.Munmap(b.Data))
				}
			}
		}
	})
}
