// Package testkit is what tests in several packages share: problems written in
// a line, random fusions, and the CUDA toolkit if there is one.
//
// Only tests import it.
package testkit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/measure/sim/ptx"
	"github.com/autotune-dev/autotune/scheduler"
)

// Spec reads "OP DTYPE SHAPE [AXES [NAME=VALUE ...]]".
func Spec(line string) script.Spec {
	fields := strings.Fields(line)
	spec := script.Spec{Op: fields[0], DType: fields[1], Shape: fields[2]}
	if len(fields) > 3 {
		spec.Axes, spec.Args = fields[3], fields[4:]
	}
	return spec
}

// Source writes a fusion's text to a file, and returns the op for its function f.
func Source(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fusion.star")
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path + ":f"
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Program loads a problem in the form that [Spec] reads.
func Program(t testing.TB, line string) *script.Program {
	t.Helper()
	program, err := Spec(line).Load()
	Must(t, err)
	return program
}

// Scheduler analyses a problem for the simulated H100.
func Scheduler(t testing.TB, line string) *scheduler.Scheduler {
	t.Helper()
	s, err := scheduler.New(Program(t, line).Problem, scheduler.H100)
	Must(t, err)
	return s
}

// Config reads a configuration's JSON.
func Config(t testing.TB, text string) scheduler.Config {
	t.Helper()
	c, err := scheduler.ParseConfig(text)
	Must(t, err)
	return c
}

// Spread picks up to n elements, evenly spaced from the first to the last.
func Spread[T any](all []T, n int) (picked []T) {
	if len(all) <= n {
		return all
	}
	for i := range n {
		picked = append(picked, all[i*(len(all)-1)/max(n-1, 1)])
	}
	return picked
}

// NeedToolkit skips a test for want of part of the CUDA toolkit, or fails it
// where AUTOTUNE_REQUIRE_TOOLKIT is set.
func NeedToolkit(t testing.TB, missing error) {
	t.Helper()
	if missing == nil {
		return
	}
	if os.Getenv("AUTOTUNE_REQUIRE_TOOLKIT") != "" {
		t.Fatal(missing)
	}
	t.Skip("needs the CUDA toolkit: ", missing)
}

// NVRTC loads the compiler.
func NVRTC(t testing.TB) *nvrtc.Library {
	t.Helper()
	library, err := nvrtc.Load()
	NeedToolkit(t, err)
	return library
}

// Tool finds one of the toolkit's programs.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(os.Getenv("CUDA_HOME"), "bin", name))
	if err != nil {
		path, err = exec.LookPath(name)
	}
	NeedToolkit(t, err)
	return path
}

// Loaders runs a test with each of the simulator's loaders.
func Loaders(t *testing.T, test func(t *testing.T, load sim.Loader)) {
	t.Helper()
	t.Run("ir", func(t *testing.T) { test(t, sim.LoadIR) })
	t.Run("ptx", func(t *testing.T) {
		t.Parallel()
		test(t, ptx.Loader(Compiler(t), scheduler.H100.Arch))
	})
}

// Compiler is NVRTC with a cache that lasts as long as the test.
func Compiler(t testing.TB) *nvrtc.Cache {
	t.Helper()
	return &nvrtc.Cache{Library: NVRTC(t), Dir: t.TempDir(), Limit: nvrtc.DefaultLimit}
}

// Run lowers a configuration, verifying it after every pass, and simulates it.
func Run(s *scheduler.Scheduler, c scheduler.Config, load sim.Loader, inputs []fusion.Data) ([]fusion.Data, error) {
	k, err := lowering.Lower(s, c, func(string, fmt.Stringer) {})
	if err != nil {
		return nil, err
	}
	return sim.Run(context.Background(), s.Device, load, k, s.Problem, inputs, uint64(c.Threads()))
}

// Inputs casts values to the types of a problem's inputs.
func Inputs(p *fusion.Problem, values ...[]float64) (inputs []fusion.Data) {
	for i, in := range p.Inputs {
		inputs = append(inputs, fusion.DataOf(in.Type, values[i]...))
	}
	return inputs
}

// WantError requires an error whose text has the given words.
func WantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// Root is the path of a file of the repository.
func Root(path string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", path)
}
