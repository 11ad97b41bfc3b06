package nvrtc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/nvrtc"
)

// sources is the first kernels that a search would compile.
func sources(t testing.TB, n int) (sources []cuda.Source) {
	t.Helper()
	s := testkit.Scheduler(t, "sum f32 64x64")
	space := s.Space()
	for _, point := range heuristics.Rank(s, space)[:n] {
		c, err := measure.NewCandidate(s, space[point])
		testkit.Must(t, err)
		sources = append(sources, c.Source)
	}
	return sources
}

func programs(t *testing.T, c *nvrtc.Cache) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.Dir, "*.gz"))
	testkit.Must(t, err)
	return paths
}

func TestTheCacheCompilesOnlyWhatItLacks(t *testing.T) {
	cache, kernels := testkit.Compiler(t), sources(t, 3)
	_, err := cache.Kernels(90, kernels[:2]...)
	testkit.Must(t, err)
	binaries, err := cache.Kernels(90, kernels...)
	testkit.Must(t, err)
	if binaries[0] != binaries[1] || len(binaries[0].Resources) != 2 || len(binaries[2].Resources) != 1 || binaries[2].Resources[kernels[2].Name].Registers == 0 {
		t.Errorf("the programs hold %v and %v", binaries[0].Resources, binaries[2].Resources)
	}
	other, err := cache.Kernels(80, kernels[0])
	if err != nil || !strings.Contains(other[0].PTX, ".target sm_80") {
		t.Errorf("another card got this one's code (%v)", err)
	}
}

func TestADamagedOrUnwritableCacheOnlyCostsTime(t *testing.T) {
	cache, kernels := testkit.Compiler(t), sources(t, 1)
	first, err := cache.Kernels(90, kernels...)
	testkit.Must(t, err)
	path := programs(t, cache)[0]
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	data[len(data)/2] ^= 1
	testkit.Must(t, os.WriteFile(path, data, 0o600))
	for _, cache.Dir = range []string{cache.Dir, filepath.Join(path, "not a folder")} {
		if again, err := cache.Kernels(90, kernels...); err != nil || string(again[0].Cubin) != string(first[0].Cubin) {
			t.Errorf("in %s: another binary, or %v", cache.Dir, err)
		}
	}
}

func TestTheCacheStaysWithinItsLimit(t *testing.T) {
	cache := testkit.Compiler(t)
	cache.Limit = 8 << 10
	for _, k := range sources(t, 8) {
		_, err := cache.Kernels(90, k)
		testkit.Must(t, err)
	}
	entries, err := os.ReadDir(cache.Dir)
	if kept := len(programs(t, cache)); err != nil || kept == 0 || kept > 4 || len(entries) != 2*kept {
		t.Errorf("%d programs and %d files are left (%v)", kept, len(entries), err)
	}
}

func TestACardNewerThanNVRTCGetsPTX(t *testing.T) {
	binary, err := testkit.NVRTC(t).Compile(cuda.Program(sources(t, 1)...), 990)
	if err != nil || len(binary.Cubin) != 0 || string(binary.Image()) != binary.PTX+"\x00" {
		t.Errorf("got a cubin, or %v", err)
	}
}

func TestACompileErrorNamesItsCause(t *testing.T) {
	_, err := testkit.NVRTC(t).Compile("__global__ void k() { missing(); }", 90)
	testkit.WantError(t, err, `"missing" is undefined`)
}

// BenchmarkCompile is one core's time for each kernel of a batch of 16. The
// kernels are like those of bench/triton_compile.py.
func BenchmarkCompile(b *testing.B) {
	library, s := testkit.NVRTC(b), testkit.Scheduler(b, "rms_norm bf16 8192x4096")
	var kernels []cuda.Source
	for _, config := range s.Space() {
		if config.Persistent && config.Vector == 8 && config.Elements() == 32 && len(kernels) < 16 {
			c, err := measure.NewCandidate(s, config)
			testkit.Must(b, err)
			kernels = append(kernels, c.Source)
		}
	}
	for b.Loop() {
		_, err := library.Compile(cuda.Program(kernels...), 90)
		testkit.Must(b, err)
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(len(kernels)*b.N), "ms/kernel")
}
