package daemon

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
)

// card makes up a time for each kernel, and does what a test tells it to.
type card struct {
	contended, gone atomic.Bool
	// faults is the number of trials still to end in a fault of the machine.
	faults atomic.Int32
	// allowed is the number of trials that may still begin.
	allowed atomic.Int64

	mutex     sync.Mutex
	toolchain string
	measured  []string // the hashes of the kernels
}

func (*card) Limits() scheduler.Device           { return scheduler.H100 }
func (*card) Parallelism() int                   { return 1 }
func (c *card) Contended() bool                  { return c.contended.Load() }
func (*card) Close() error                       { return nil }
func (*card) Compile([]*measure.Candidate) error { return nil }

func (c *card) Toolchain() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.toolchain
}

func (c *card) Open(_ context.Context, s *scheduler.Scheduler) (measure.Session, error) {
	return c, measure.RequireMemory(s.Problem.Traffic(), scheduler.H100.MemoryBytes)
}

func (*card) Race(context.Context, []*measure.Candidate) ([]measure.Timing, error) { return nil, nil }

func (*card) Run(context.Context, *fusion.Problem, *measure.Candidate, []fusion.Data) ([]fusion.Data, error) {
	return nil, errors.ErrUnsupported
}

func (c *card) Measure(ctx context.Context, candidate *measure.Candidate, _ float64) (measure.Result, error) {
	for c.allowed.Load() <= 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if ctx.Err() != nil {
		return measure.Result{}, ctx.Err()
	}
	if c.faults.Load() > 0 {
		c.faults.Add(-1)
		return measure.Result{}, errors.New("the card fell off the bus")
	}
	c.allowed.Add(-1)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.measured = append(c.measured, candidate.Source.Hash.String())
	return measure.Result{Timing: measure.Summarize([]float64{100 + float64(candidate.Source.Hash[0])}, false)}, nil
}

func (c *card) open(context.Context, gpu.Options) ([]measure.Device, error) {
	if c.gone.Load() {
		return nil, errors.New("there is no card")
	}
	return []measure.Device{c}, nil
}

const plenty = 1 << 60

// rig is a daemon with a made-up card and clock.
type rig struct {
	testing.TB
	*Client
	card   card
	config Config
	// clock is the time since the midnight at which the test begins.
	clock atomic.Int64
	port  *Port
	stop  func()
	d     *Daemon
}

var midnight = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func newRig(t testing.TB, adjust ...func(*rig)) *rig {
	t.Helper()
	r := &rig{TB: t, Client: NewClient(filepath.Join(t.TempDir(), "test.db")), card: card{toolchain: "first"}}
	r.card.allowed.Store(plenty)
	r.config = Config{
		Device: scheduler.H100.Name, Card: scheduler.H100, Retry: 5 * time.Millisecond, Version: "test", Log: zerolog.Nop(),
		Now: func() time.Time { return midnight.Add(time.Duration(r.clock.Load())) },
		Hire: func(ctx context.Context, file *os.File) error {
			link, err := net.FileConn(file)
			if err != nil {
				return err
			}
			return Hand{Open: r.card.open, Log: zerolog.Nop()}.Work(ctx, link)
		},
	}
	for _, f := range adjust {
		f(r)
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

func (r *rig) start() {
	var err error
	r.config.Store, err = db.Open(r.path)
	testkit.Must(r, err)
	r.d, err = New(r.config)
	testkit.Must(r, err)
	socket, err := r.config.Store.Listen()
	testkit.Must(r, err)
	stopServing := r.d.Serve(socket, r.port)
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() {
		if err := r.d.Work(ctx); err != nil {
			r.Error(err)
		}
	})
	r.stop = func() {
		cancel()
		working.Wait()
		r.http.CloseIdleConnections()
		testkit.Must(r, errors.Join(stopServing(), r.config.Store.Close()))
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func order(trials int, lines ...string) *Order {
	o := &Order{Settings: Defaults}
	o.Trials, o.Strategy = trials, search.Exhaustive
	for _, line := range lines {
		o.Problems = append(o.Problems, Problem{Spec: testkit.Spec(line)})
	}
	return o
}

func (r *rig) submit(trials int, lines ...string) ID {
	r.Helper()
	job, _, err := r.Submit(r.Context(), order(trials, lines...))
	testkit.Must(r, err)
	return job.ID
}

// until waits for a job to be as a test expects.
func (r *rig) until(id ID, is func(Job) bool) Job {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; {
		job, err := r.Job(r.Context(), id, 2*time.Millisecond)
		if err == nil && is(job) {
			return job
		} else if time.Now().After(deadline) {
			r.Fatalf("the job stays at %+v (%v)", job, err)
		}
	}
}

func waitingFor(words string) func(Job) bool {
	return func(job Job) bool { return job.State == Queued && strings.Contains(job.Waiting, words) }
}

func withTrials(n int) func(Job) bool { return func(job Job) bool { return job.Trials == n } }

func (r *rig) ends(id ID, want State) Job {
	r.Helper()
	job := r.until(id, func(job Job) bool { return !job.State.Open() })
	if job.State != want {
		r.Fatalf("the job is %+v, want it %s", job, want)
	}
	return job
}

func (r *rig) wantEachOnce(trials int) {
	r.Helper()
	r.card.mutex.Lock()
	defer r.card.mutex.Unlock()
	if distinct := slices.Compact(slices.Sorted(slices.Values(r.card.measured))); len(distinct) != trials || len(r.card.measured) != trials {
		r.Errorf("%d trials of %d kernels, want %d of each", len(r.card.measured), len(distinct), trials)
	}
}

func (r *rig) request(method, path, body string) (*http.Request, *http.Response, string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), method, db.Origin+path, strings.NewReader(body))
	testkit.Must(r, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := r.http.Do(request)
	testkit.Must(r, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testkit.Must(r, err)
	return request, response, string(data)
}

func (r *rig) get[T any](path string) (value T) {
	r.Helper()
	_, response, body := r.request(http.MethodGet, path, "")
	if err := json.Unmarshal([]byte(body), &value); err != nil || response.StatusCode != http.StatusOK {
		r.Fatalf("%s: %s (%v)", path, body, err)
	}
	return value
}

func queryPath(line string) string {
	s := testkit.Spec(line)
	return "/v1/query?op=" + s.Op + "&dtype=" + s.DType + "&shape=" + s.Shape
}
