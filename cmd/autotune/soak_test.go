package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/standin/standintest"
	"github.com/autotune-dev/autotune/internal/testkit"
)

func orderOf(trials int, lines ...string) *daemon.Order {
	order := &daemon.Order{Settings: daemon.Defaults}
	order.Trials = trials
	for _, line := range lines {
		order.Problems = append(order.Problems, daemon.Problem{Spec: testkit.Spec(line)})
	}
	return order
}

func TestTheDaemonLeavesACardThatAnotherProcessTakes(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var others atomic.Int64
	server := standintest.Start(t, &standin.Server{Others: func() int { return int(others.Load()) }})
	d := serve(t, newPath(t), "--device=cuda", "--retry=300ms")
	_, _, err := d.Submit(t.Context(), orderOf(1000, "sum f32 64x1024"))
	testkit.Must(t, err)
	d.until(t, func(s daemon.Status) bool { return s.Jobs[0].Trials > 0 })
	others.Store(1)
	paused := d.until(t, func(s daemon.Status) bool {
		workers, _ := server.Held()
		return strings.Contains(s.Paused, "another process") && workers == 0
	})
	others.Store(0)
	d.until(t, func(s daemon.Status) bool { return s.Paused == "" && s.Jobs[0].Trials > paused.Jobs[0].Trials })
}

// BenchmarkSoak runs a daemon on the stand-in driver, with kernels that fault, hang and
// kill the worker, another user of the card, and clients that cancel and hang up. It
// reports the daemon's use of memory, goroutines and descriptors in each quarter of the
// time, as the median between jobs. Give it -benchtime 20m.
func BenchmarkSoak(b *testing.B) {
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	var others, injected atomic.Int64
	faults := []standin.Fault{standin.IllegalAccess, standin.Hang, standin.Kill, standin.NoMemory, standin.WrongResult, standin.StrayWrite}
	standintest.Start(b, &standin.Server{
		Others: func() int { return int(others.Load()) },
		Inject: func(l standin.Launch) standin.Fault {
			if l.Timed || rand.N(20) > 0 {
				return standin.None
			}
			return faults[injected.Add(1)%int64(len(faults))]
		},
	})
	path, random := newPath(b), rand.New(rand.NewPCG(2, 0))
	d, client := serve(b, path, "--device=cuda", "--idle-limit=0"), db.Client(path)
	line := func() string {
		return fmt.Sprintf("%s f32 %dx%d", []string{"sum", "softmax", "max"}[random.IntN(3)], 2+random.IntN(30), 64*(1+random.IntN(8)))
	}
	series := map[string][]float64{"go_goroutines": nil, "process_open_fds": nil, "process_resident_memory_bytes": nil, "go_memstats_heap_inuse_bytes": nil}
	states := map[daemon.State]int{}
	for b.Loop() {
		order := orderOf(6, line())
		order.KernelTimeout = daemon.Duration(time.Second)
		job, _, err := d.Submit(b.Context(), order)
		testkit.Must(b, err)
		for range 200 {
			_, err := d.Query(b.Context(), daemon.Query{Spec: testkit.Spec(line())})
			testkit.Must(b, err)
		}
		for _, page := range []string{"/v1/report", "/v1/export?all", "/v1/query?op=none"} {
			response, err := client.Get(db.Origin + page)
			testkit.Must(b, err)
			_, _ = io.CopyN(io.Discard, response.Body, 100)
			testkit.Must(b, response.Body.Close())
		}
		impatient, hangUp := context.WithTimeout(b.Context(), 50*time.Millisecond)
		_, _ = d.Job(impatient, job.ID, time.Minute)
		switch hangUp(); random.IntN(6) {
		case 0:
			_, err = d.Client.Cancel(b.Context(), job.ID)
			testkit.Must(b, err)
		case 1:
			others.Store(1)
			time.Sleep(1500 * time.Millisecond)
			others.Store(0)
		}
		job, err = d.Follow(b.Context(), job.ID, func(daemon.Job) {})
		testkit.Must(b, err)
		states[job.State]++
		time.Sleep(100 * time.Millisecond)
		response, err := client.Get(db.Origin + "/metrics")
		testkit.Must(b, err)
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			name, text, _ := strings.Cut(lines.Text(), " ")
			if values, wanted := series[name]; wanted {
				value, _ := strconv.ParseFloat(text, 64)
				series[name] = append(values, value)
			}
		}
		testkit.Must(b, response.Body.Close())
	}
	for name, values := range series {
		var medians []float64
		for quarter := range slices.Chunk(values, (len(values)+3)/4) {
			medians = append(medians, slices.Sorted(slices.Values(quarter))[len(quarter)/2])
		}
		b.Logf("%s: %.0f", name, medians)
	}
	d.end(os.Interrupt)
	inventory, err := db.Check(b.Context(), path)
	if b.Logf("%d faults, jobs %v, %+v", injected.Load(), states, inventory); err != nil || len(inventory.Damage) > 0 || !d.ProcessState.Success() {
		b.Fatalf("%v; %s", err, d.lastWords())
	}
}
