package library_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/internal/tuned"
)

func build(t testing.TB, d *tuned.Database, options library.Options) *library.Library {
	t.Helper()
	l, err := library.Build(d.Selection(), options)
	testkit.Must(t, err)
	return l
}

// run returns what a command printed.
func run(t testing.TB, env []string, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Env = append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// driver is the stand-in, with the environment that makes a command use it.
type driver struct {
	env      []string
	mutex    sync.Mutex
	launched []string
}

func startDriver(t *testing.T) *driver {
	t.Helper()
	shim := testkit.Root("bin/standin")
	_, err := os.Stat(filepath.Join(shim, "libcuda.so.1"))
	testkit.NeedToolkit(t, err)             // `make standin` builds it
	dir, err := os.MkdirTemp("", "standin") //nolint:usetesting // a socket's path must be short
	testkit.Must(t, err)
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	testkit.Must(t, err)
	d := &driver{env: []string{"AUTOTUNE_STANDIN=" + socket, "LD_LIBRARY_PATH=" + shim}}
	server := &standin.Server{Cards: 2, Inject: func(l standin.Launch) standin.Fault {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.launched = append(d.launched, l.Kernel)
		return standin.None
	}}
	go server.Serve(listener)
	t.Cleanup(func() {
		testkit.Must(t, listener.Close())
		testkit.Must(t, os.RemoveAll(dir))
		if broken := server.Broken(); broken != nil {
			t.Errorf("the driver's rules were broken: %q", broken)
		}
	})
	return d
}

// ran gives the notes on the kernels whose first stage was the first launch since it was last asked.
func (d *driver) ran(l *library.Library) (notes string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, f := range l.Families {
		for _, k := range f.Kernels {
			if d.launched != nil && f.Entries[k.Stages[0].Entry].Name == d.launched[0] {
				notes += strings.Join(k.Notes, ". ")
			}
		}
	}
	d.launched = nil
	return notes
}
