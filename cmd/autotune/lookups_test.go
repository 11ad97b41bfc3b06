package main

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/daemon"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/search"
)

// BenchmarkLookups asks a daemon for 1,000 shapes, half of them tuned, while a job tunes
// others of the same op on the simulator. Paced, the requests are due at 20,000 a second,
// and each is timed from when it was due. Give it -benchtime 40s, which outlasts a prediction.
func BenchmarkLookups(b *testing.B) {
	path := newPath(b)
	var lines []string
	for i := range 1000 {
		lines = append(lines, fmt.Sprintf("rms_norm bf16 %dx%d", 2+i/4, 256<<(i%4)))
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	d := serve(b, path, "--device=sim:h100", "--idle-limit=0", "--nice=10")
	order := orderOf(4, lines[:500]...)
	order.Strategy = search.Exhaustive
	job, _, err := d.Submit(b.Context(), order)
	testkit.Must(b, err)
	_, err = d.Follow(b.Context(), job.ID, func(daemon.Job) {})
	testkit.Must(b, err)
	order = orderOf(0)
	for i := range 2000 {
		order.Problems = append(order.Problems, daemon.Problem{Spec: testkit.Spec(fmt.Sprintf("rms_norm bf16 %dx2048", 300+i))})
	}
	job, _, err = d.Submit(b.Context(), order)
	testkit.Must(b, err)

	var requests [][]byte
	for _, line := range lines {
		s := testkit.Spec(line)
		requests = append(requests, fmt.Appendf(nil, "GET /v1/query?op=%s&dtype=%s&shape=%s HTTP/1.1\r\nHost: autotune\r\n\r\n", s.Op, s.DType, s.Shape))
	}
	report := func(b *testing.B, took []time.Duration) {
		slices.Sort(took)
		b.ReportMetric(float64(len(took))/b.Elapsed().Seconds(), "lookups/s")
		b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
		b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
	}
	first := slices.Sorted(slices.Values(ask(b, path, requests, len(requests), 0)))
	fmt.Printf("asked for the first time, a shape takes %s, and %s at the 99th percentile\n", first[len(first)/2], first[len(first)*99/100])
	for name, gap := range map[string]time.Duration{"flat-out": 0, "paced": time.Second / 20_000} {
		b.Run(name, func(b *testing.B) {
			before := d.until(b, func(daemon.Status) bool { return true }).Jobs[1].Trials
			var took []time.Duration
			for b.Loop() {
				took = append(took, inParallel(b, path, requests, 10_000, gap)...)
			}
			report(b, took)
			b.ReportMetric(float64(d.until(b, func(s daemon.Status) bool { return s.Jobs[1].State == daemon.Running }).Jobs[1].Trials-before)/b.Elapsed().Seconds(), "trials/s")
		})
	}
	d.end(os.Interrupt)
}

func inParallel(b *testing.B, path string, requests [][]byte, n int, gap time.Duration) []time.Duration {
	const connections = 4
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2 * connections)) // so that no thread waits for another's turn
	var took [connections][]time.Duration
	var clients sync.WaitGroup
	for i := range connections {
		clients.Go(func() {
			took[i] = ask(b, path, requests[i*len(requests)/connections:(i+1)*len(requests)/connections], n/connections, gap*connections)
		})
	}
	clients.Wait()
	return slices.Concat(took[:]...)
}

// ask is a light client that blocks its thread, since it shares the cores with the daemon.
func ask(b *testing.B, path string, requests [][]byte, n int, gap time.Duration) (took []time.Duration) {
	socket, _ := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0) // or connecting fails
	if err := syscall.Connect(socket, &syscall.SockaddrUnix{Name: db.SocketPath(path)}); err != nil {
		b.Error(err)
		return nil
	}
	connection := os.NewFile(uintptr(socket), "socket")
	defer connection.Close()
	reader := bufio.NewReaderSize(connection, 16<<10)
	for i, due := 0, time.Now(); i < n; i++ {
		if due = due.Add(gap); gap == 0 {
			due = time.Now()
		}
		for time.Now().Before(due) {
			_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(time.Until(due)))), nil) // time.Sleep is coarser
		}
		_, _ = connection.Write(requests[i%len(requests)]) // the read then fails
		line, err := reader.ReadSlice('\n')
		if !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
			b.Errorf("got %s (%v)", line, err)
			return took
		}
		for err == nil && line[0] != '{' { // the body is one line
			line, err = reader.ReadSlice('\n')
		}
		took = append(took, time.Since(due))
	}
	return took
}
