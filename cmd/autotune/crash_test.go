package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/internal/testkit"
)

var kills = flag.Int("kills", 0, "kill so many times, and hold each loss to a second")

// A run is a `tune` or a daemon, by chance, and carries on from the one before.
func TestKillsLoseOnlyTheLastMoment(t *testing.T) {
	t.Parallel()
	random, workload, rows := rand.New(rand.NewPCG(6, 3)), filepath.Join(t.TempDir(), "small.csv"), "op,dtype,shape\n"
	for i := range 30 { // small, so that trials come quickly
		rows += fmt.Sprintf("%s,f32,%dx256\n", []string{"sum", "softmax"}[i%2], 4+i)
	}
	testkit.Must(t, os.WriteFile(workload, []byte(rows), 0o600))
	tune := []string{"tune", workload, "--device=sim:h100", "--strategy=random", "--trials=200", "--verbose"}
	signals := []os.Signal{os.Kill, os.Kill, os.Interrupt, os.Kill, os.Kill, syscall.SIGTERM}
	var path string
	var before map[string]bool
	var worst time.Duration
	made, lost := 0, 0
	for run, killed := 0, 0; killed < max(*kills, 4); run++ {
		if run%10 == 0 {
			path, before = newPath(t), nil
		}
		var p *process
		if random.IntN(2) == 0 {
			p = start(t, path, tune...)
		} else {
			p = serve(t, path, "--device=sim:h100", "--verbose")
			submitter := start(t, path, append(tune, "--detach")...)
			if <-submitter.ended; !submitter.ProcessState.Success() {
				t.Fatal(submitter.lastWords())
			}
		}
		time.Sleep(time.Duration(random.Float64() * random.Float64() * 3 * float64(time.Second)))
		signal, when := signals[run%len(signals)], time.Now()
		if p.end(signal); signal == os.Kill {
			killed++
		}
		after := stored(t, path)
		for _, line := range p.log {
			switch name := line.Problem + line.Config; {
			case line.Config == "":
				continue
			case before[name]:
				t.Fatalf("run %d repeated %s", run, name)
			case !after[name] && signal != os.Kill:
				t.Fatalf("run %d lost %s to the signal %s", run, name, signal)
			case !after[name]:
				lost, worst = lost+1, max(worst, when.Sub(line.read))
			}
			made++
		}
		for name := range before {
			if !after[name] {
				t.Fatalf("run %d lost the stored %s", run, name)
			}
		}
		before = after
	}
	if t.Logf("%d of %d trials were lost, the oldest %s before its kill", lost, made, worst); *kills > 0 && worst > time.Second {
		t.Fail()
	}
}

// fill leaves a process no room in its files beyond so many bytes. To bbolt that is as a full disk is.
func fill(t *testing.T, p *process, bytes uint64) {
	t.Helper()
	testkit.Must(t, unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

func TestAFullDiskStopsTuneAndPausesTheDaemon(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	tune := []string{"tune", "--op=sum", "--dtype=f32", "--shape=64x1024", "--device=sim:h100", "--strategy=exhaustive"}
	first := start(t, path, append(tune, "--trials=5")...)
	<-first.ended

	alone := start(t, path, "tune", testkit.Root("examples/workloads/models.csv"), "--device=sim:h100", "--strategy=exhaustive")
	alone.until(t, func(s daemon.Status) bool { return len(s.Jobs) > 0 && s.Jobs[0].Trials > 0 })
	fill(t, alone, 16<<10)
	if <-alone.ended; !strings.Contains(alone.lastWords(), "cannot be written, but keeps what it had") || alone.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %s: %s", alone.ProcessState, alone.lastWords())
	}
	kept := len(stored(t, path))

	d := serve(t, path, "--device=sim:h100")
	follower := start(t, path, append(tune, "--trials=300")...)
	d.until(t, func(s daemon.Status) bool { return len(s.Jobs) > 0 })
	fill(t, d, 16<<10)
	d.until(t, func(s daemon.Status) bool { return strings.Contains(s.Paused, "cannot be written") })
	if _, err := d.Query(t.Context(), daemon.Query{Spec: testkit.Spec("sum f32 64x1024")}); err != nil {
		t.Errorf("while the disk is full: %v", err)
	}
	fill(t, d, unix.RLIM_INFINITY)
	if <-follower.ended; !follower.ProcessState.Success() || kept < 5 || len(stored(t, path)) != kept+295 {
		t.Errorf("%d trials, after %d: %s", len(stored(t, path)), kept, follower.lastWords())
	}
}

func TestAJobOutlivesItsProcess(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	d := serve(t, path, "--device=sim:h100")
	follower := start(t, path, "tune", "--op=sum", "--dtype=f32", "--shape=64x1024", "--strategy=exhaustive", "--trials=300")
	d.until(t, func(s daemon.Status) bool { return len(s.Jobs) > 0 && s.Jobs[0].Trials > 0 })
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", d.Process.Pid))
	testkit.Must(t, err)
	killed := 0
	for _, file := range threads {
		text, _ := os.ReadFile(file) // the thread may have ended
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil {
			killed++
		}
	}
	if killed == 0 {
		t.Skip("the kernel does not list a process's children")
	}
	if <-follower.ended; !follower.ProcessState.Success() || len(stored(t, path)) != 300 {
		t.Errorf("%d trials: %s", len(stored(t, path)), follower.lastWords())
	}
}
