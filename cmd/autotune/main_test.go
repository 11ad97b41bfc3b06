package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/npyfile"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/measure/nvrtc"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"autotune": main}) }

func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata")) }

func scripts(dir string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			if library, err := nvrtc.Load(); err == nil {
				env.Setenv("AUTOTUNE_NVRTC", library.Path)
			}
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
			return os.CopyFS(filepath.Join(env.WorkDir, "examples"), os.DirFS(testkit.Root("examples")))
		},
		Condition: func(name string) (bool, error) {
			_, missing := nvrtc.Load()
			holds, known := map[string]bool{"gpu": gpu.Present(), "nvrtc": missing == nil || os.Getenv("AUTOTUNE_REQUIRE_TOOLKIT") != ""}[name]
			if !known {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return holds, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"npy": writeNPY, "refuses": refuses, "await": await, "spoil": spoil},
	}
}

// writeNPY is `npy FILE DTYPE SHAPE VALUE...`.
func writeNPY(ts *testscript.TestScript, _ bool, args []string) {
	dtype, err := fusion.ParseDType(args[1])
	ts.Check(err)
	shape, err := fusion.ParseShape(args[2])
	ts.Check(err)
	values := make([]float64, len(args)-3)
	for i := range values {
		values[i], err = strconv.ParseFloat(args[3+i], 64)
		ts.Check(err)
	}
	var b bytes.Buffer
	ts.Check(npyfile.Write(&b, fusion.DataOf(dtype, values...), shape))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), b.Bytes(), 0o600))
}

// spoil is `spoil FILE OLD NEW`: it changes bytes wherever they occur.
func spoil(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(ts.ReadFile(args[0]), args[1], args[2])), 0o600))
}

// refuses is `refuses WORDS ARGUMENT...`: autotune must exit with status 2, and
// print just one line, which has those words.
func refuses(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("autotune", args[1:]...)
	message := ts.ReadFile("stderr")
	if err == nil || err.Error() != "exit status 2" || strings.Count(message, "\n") != 1 || !strings.Contains(message, args[0]) || ts.ReadFile("stdout") != "" {
		ts.Fatalf("got %v and %q", err, message)
	}
}

// await is `await WORDS ARGUMENT...`: it runs autotune until that prints those words.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); ts.Exec("autotune", args[1:]...) != nil || !strings.Contains(ts.ReadFile("stdout"), args[0]); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("it never printed %s", args[0])
		}
	}
}
