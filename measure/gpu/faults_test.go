package gpu_test

import (
	"context"
	"errors"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/autotune-dev/autotune/internal/standin"
	"github.com/autotune-dev/autotune/internal/standin/standintest"
	"github.com/autotune-dev/autotune/internal/testkit"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/scheduler"
)

const smallProblem = "sum f32 8x512"

// saboteur injects a fault into the launches of one kernel.
type saboteur struct {
	kernel atomic.Pointer[string]
	fault  standin.Fault
	// strikes chooses launches by their number, from 1.
	strikes  func(n int, l standin.Launch) bool
	launches int
}

func (s *saboteur) inject(l standin.Launch) standin.Fault {
	if name := s.kernel.Load(); name != nil && *name == l.Kernel {
		if s.launches++; s.strikes(s.launches, l) {
			return s.fault
		}
	}
	return standin.None
}

// sabotaged opens three candidates, of which the second is the victim.
func sabotaged(t *testing.T, fault standin.Fault, strikes func(int, standin.Launch) bool, options gpu.Options) (bench, *standin.Server) {
	t.Helper()
	s := &saboteur{fault: fault, strikes: strikes}
	server := standintest.Start(t, &standin.Server{Inject: s.inject})
	d := open(t, gpu.Options{})
	b := newBench(t, d, smallProblem, 3)
	if options.Patience > 0 {
		d.Patience = options.Patience
	}
	s.kernel.Store(&b.candidates[1].Source.Name)
	return b, server
}

func always(int, standin.Launch) bool { return true }

// settled waits for the stand-in to see that workers have gone.
func settled(server *standin.Server, processes int) bool {
	for range 500 {
		if n, _ := server.Held(); n == processes {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

func TestAFaultIsBlamedOnItsCandidateAndTheRunGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		fault   standin.Fault
		strikes func(int, standin.Launch) bool
		status  measure.Status
		reason  string
	}{
		"illegal access":       {standin.IllegalAccess, always, measure.Faulted, "ILLEGAL_ADDRESS"},
		"only when repeated":   {standin.IllegalAccess, func(n int, _ standin.Launch) bool { return n == 40 }, measure.Faulted, "ILLEGAL_ADDRESS"},
		"hang":                 {standin.Hang, always, measure.Hung, "did not answer in time"},
		"worker killed":        {standin.Kill, always, measure.Faulted, "signal: killed"},
		"out of memory":        {standin.NoMemory, always, measure.NotLaunched, "OUT_OF_MEMORY"},
		"wrong result":         {standin.WrongResult, always, measure.Wrong, "element 0 of y"},
		"write out of bounds":  {standin.StrayWrite, always, measure.Wrong, "wrote outside"},
		"killed by bad luck":   {standin.Kill, func(n int, _ standin.Launch) bool { return n == 1 }, measure.OK, ""},
		"memory taken briefly": {standin.NoMemory, func(n int, _ standin.Launch) bool { return n == 1 }, measure.OK, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var options gpu.Options
			if c.fault == standin.Hang {
				options.Patience = 3 * time.Second
			}
			b, server := sabotaged(t, c.fault, c.strikes, options)
			for i, want := range []measure.Status{measure.OK, c.status, measure.OK} {
				if r := b.measure(t, i); r.Status != want || i == 1 && !strings.Contains(r.Reason, c.reason) {
					t.Errorf("candidate %d: %s: %s", i, r.Status, r.Reason)
				}
			}
			if !settled(server, 1) {
				t.Error("a replaced worker is still there")
			}
		})
	}
}

func TestACardThatDisappearsStopsTheRunAndBlamesNoCandidate(t *testing.T) {
	b, server := sabotaged(t, standin.Vanish, always, gpu.Options{})
	_, err := b.Measure(t.Context(), b.candidates[1], math.Inf(1))
	testkit.WantError(t, err, "the card is gone")
	if !settled(server, 0) {
		t.Error("a worker is still there")
	}
}

func TestAnInterruptionEndsAHungWorkerAndBlamesNoCandidate(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b, server := sabotaged(t, standin.Hang, func(int, standin.Launch) bool { cancel(); return true }, gpu.Options{})
	if _, err := b.Measure(ctx, b.candidates[1], math.Inf(1)); !errors.Is(err, context.Canceled) || !settled(server, 0) {
		t.Errorf("got %v, or a worker is still there", err)
	}
}

func TestAKernelThatDoesNotCompileFailsAlone(t *testing.T) {
	standintest.Start(t, new(standin.Server))
	b := newBench(t, open(t, gpu.Options{}), smallProblem, 3)
	b.candidates[1].Source.Name += "!"
	for _, c := range b.candidates {
		c.Source.Hash[0]++ // so that none is in the cache
	}
	testkit.Must(t, b.Compile(b.candidates))
	for i, want := range []measure.Status{measure.OK, measure.NotCompiled, measure.OK} {
		if r := b.measure(t, i); r.Status != want {
			t.Errorf("candidate %d: %s: %s", i, r.Status, r.Reason)
		}
	}
}

func TestAProblemTooLargeIsRefusedAndNothingLeaks(t *testing.T) {
	server := standintest.Start(t, new(standin.Server))
	d := open(t, gpu.Options{})
	for _, line := range []string{"sum f32 65536x65536", "softmax f32 4096x5000"} { // the second fits only without its bounds
		s, err := scheduler.New(testkit.Program(t, line).Problem, d.Limits())
		testkit.Must(t, err)
		_, err = d.Open(t.Context(), s)
		if _, refused := errors.AsType[*measure.Refusal](err); !refused {
			t.Errorf("%s: got %v", line, err)
		}
	}
	b := newBench(t, d, smallProblem, 3)
	b.measure(t, 2)
	testkit.Must(t, b.Close())
	if processes, objects := server.Held(); processes != 1 || objects != 0 {
		t.Errorf("%d workers hold %d buffers and modules", processes, objects)
	}
}

func TestTheWorkerLoadsPTXForACardNewerThanNVRTC(t *testing.T) {
	standintest.Start(t, new(standin.Server))
	b := newBench(t, open(t, gpu.Options{}), smallProblem, 1)
	b.candidates[0].Binary.Cubin = nil
	if r := b.measure(t, 0); r.Status != measure.OK {
		t.Errorf("%s: %s", r.Status, r.Reason)
	}
}

func TestAHungWorkerDiesWithItsParent(t *testing.T) {
	hung := make(chan struct{}, 100)
	server := standintest.Start(t, &standin.Server{Inject: func(standin.Launch) standin.Fault { hung <- struct{}{}; return standin.Hang }})
	parent := exec.Command(testkit.Root("bin/autotune"), "tune", "--op=sum", "--dtype=f32", "--shape=8x512", "--db", filepath.Join(t.TempDir(), "t.db"))
	testkit.Must(t, parent.Start())
	select {
	case <-hung:
	case <-time.After(time.Minute):
		t.Error("no kernel was launched")
	}
	testkit.Must(t, parent.Process.Kill())
	if testkit.WantError(t, parent.Wait(), "killed"); !settled(server, 0) {
		t.Error("the worker is still there")
	}
}
