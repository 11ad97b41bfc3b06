package main

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
)

// process is a running autotune.
type process struct {
	*exec.Cmd
	*daemon.Client
	ended chan struct{}

	mutex sync.Mutex
	log   []logLine
}

type logLine struct {
	Level   string `json:"level"`
	Message string `json:"message"`
	Problem string `json:"problem"`
	Config  string `json:"config"`
	read    time.Time
}

// start runs this test binary as autotune, on a database.
func start(t testing.TB, path string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command("autotune", append(args, "--db", path, "--json")...), Client: daemon.NewClient(path), ended: make(chan struct{})}
	stderr, err := p.StderrPipe()
	testkit.Must(t, err)
	testkit.Must(t, p.Start())
	go p.read(stderr)
	t.Cleanup(func() { p.end(os.Kill) })
	return p
}

func (p *process) read(stderr io.Reader) {
	defer close(p.ended)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		line := logLine{read: time.Now()}
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			line.Message = lines.Text()
		}
		p.mutex.Lock()
		p.log = append(p.log, line)
		p.mutex.Unlock()
	}
	_ = p.Wait() // its status is in ProcessState
}

func (p *process) end(signal os.Signal) {
	_ = p.Process.Signal(signal) // it may have ended
	<-p.ended
}

func (p *process) lastWords() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.log == nil {
		return ""
	}
	return p.log[len(p.log)-1].Message
}

// until waits for a status that is as a test expects.
func (p *process) until(t testing.TB, is func(daemon.Status) bool) daemon.Status {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		status, err := p.Status(context.Background())
		if err == nil && is(status) {
			return status
		} else if time.Now().After(deadline) {
			t.Fatalf("the status stays at %+v (%v), after %q", status, err, p.lastWords())
		}
	}
}

func serve(t testing.TB, path string, args ...string) *process {
	t.Helper()
	p := start(t, path, append([]string{"serve", "--retry=20ms", "--nice=0"}, args...)...)
	p.until(t, func(daemon.Status) bool { return true })
	return p
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

// stored checks a database, and names each of its trials. None may be there twice.
func stored(t testing.TB, path string) map[string]bool {
	t.Helper()
	trials := map[string]bool{}
	if _, err := os.Stat(path); err != nil {
		return trials
	}
	if inventory, err := db.Check(t.Context(), path); err != nil || len(inventory.Damage) > 0 {
		t.Fatalf("the database has %+v (%v)", inventory, err)
	}
	store, err := db.OpenReadOnly(path)
	testkit.Must(t, err)
	defer store.Close()
	entries, err := store.Entries("sim:h100")
	testkit.Must(t, err)
	for _, e := range entries {
		all, err := store.Trials(&e)
		testkit.Must(t, err)
		for _, trial := range all {
			name := e.Label.String() + trial.Config.String()
			if trials[name] {
				t.Fatalf("%s is stored twice", name)
			}
			trials[name] = true
		}
	}
	return trials
}
