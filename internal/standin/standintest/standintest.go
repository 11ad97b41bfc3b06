// Package standintest starts the stand-in driver for a test.
package standintest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure/nvrtc"
)

// Start has the workers that a test starts use two cards of the stand-in driver. The
// test fails if they break one of its rules.
func Start(t testing.TB, server *standin.Server) *standin.Server {
	t.Helper()
	shim, worker := testkit.Root("bin/standin"), testkit.Root("bin/autotune-gpu")
	for _, path := range []string{worker, filepath.Join(shim, "libcuda.so.1")} {
		if _, err := os.Stat(path); err != nil {
			testkit.NeedToolkit(t, errors.New("`make test` builds "+path+" where it finds CUDA's headers"))
		}
	}
	var err error
	server.Programs, err = nvrtc.OpenCache()
	testkit.NeedToolkit(t, err)
	socket := filepath.Join(os.TempDir(), fmt.Sprint("autotune-standin-", os.Getpid()))
	listener, err := net.Listen("unix", socket)
	testkit.Must(t, err)
	server.Cards = 2
	go server.Serve(listener)
	t.Setenv("AUTOTUNE_STANDIN", socket)
	t.Setenv("AUTOTUNE_WORKER", worker)
	t.Setenv("LD_LIBRARY_PATH", shim)
	t.Cleanup(func() {
		if err := listener.Close(); err != nil || len(server.Broken()) > 0 {
			t.Errorf("broken rules: %q (%v)", server.Broken(), err)
		}
	})
	return server
}
