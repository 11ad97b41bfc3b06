package sim

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/scheduler"
)

// modelVersion changes with the estimate, so that stored times are not mixed
// with those of another model.
const modelVersion = 2

// checkBudget is about the most elements on which a candidate is checked.
const checkBudget = 1 << 18

// Device is a simulated card.
type Device struct {
	Card scheduler.Device
	// Loader is how Run loads a kernel.
	Loader Loader
}

// Limits describes the card.
func (d Device) Limits() scheduler.Device { return d.Card }

// Toolchain names the model.
func (Device) Toolchain() string { return fmt.Sprint("simulator ", modelVersion) }

// Parallelism is the number of the host's cores.
func (Device) Parallelism() int { return runtime.GOMAXPROCS(0) }

// Contended is false: no other process can use it.
func (Device) Contended() bool { return false }

// Close does nothing.
func (Device) Close() error { return nil }

// Run runs every block of a kernel, with every check.
func (d Device) Run(ctx context.Context, p *fusion.Problem, c *measure.Candidate, inputs []fusion.Data) ([]fusion.Data, error) {
	return Run(ctx, d.Card, d.Loader, c.Kernel, p, inputs, 0)
}

// Open refuses a problem that the real card could not hold.
func (d Device) Open(_ context.Context, s *scheduler.Scheduler) (measure.Session, error) {
	if err := measure.RequireMemory(s.Problem.Traffic(), d.Card.MemoryBytes); err != nil {
		return nil, err
	}
	return &session{Scheduler: s}, nil
}

type session struct {
	*scheduler.Scheduler
	mutex  sync.Mutex
	recent []*references // the latest used last
}

// references is what the candidates that are checked on one shape share.
type references struct {
	shape  fusion.Shape
	rounds func() []*oracle.Reference
}

func (*session) Compile([]*measure.Candidate) error { return nil }
func (*session) Close() error                       { return nil }

func (*session) Race(context.Context, []*measure.Candidate) ([]measure.Timing, error) {
	return nil, nil
}

func (s *session) Measure(ctx context.Context, c *measure.Candidate, _ float64) (measure.Result, error) {
	var profile Profile
	err := s.check(ctx, c)
	if err == nil {
		profile, err = Estimate(s.Device, c.Kernel, s.Problem)
	}
	switch _, faulted := errors.AsType[*Fault](err); {
	case ctx.Err() != nil:
		return measure.Result{}, context.Cause(ctx)
	case errors.Is(err, oracle.ErrUndecided):
		return measure.Result{}, &measure.Refusal{Reason: err.Error()}
	case faulted:
		return measure.Failed(measure.Faulted, err), nil
	case err != nil:
		return measure.Failed(measure.Wrong, err), nil
	}
	timing := measure.Timing{Micros: profile.Micros, Lo: profile.Micros, Hi: profile.Micros}
	return measure.Result{Timing: timing, Registers: profile.Registers, Spilled: 4 * profile.Spilled}, nil
}

// check runs every block of the candidate's configuration on a miniature of the
// problem: with the same kernel, unless a constant extent or a split grid had to be cut.
func (s *session) check(ctx context.Context, c *measure.Candidate) error {
	small, kernel := s.Problem.WithShape(s.Miniature(c.Config, checkBudget)), c.Kernel
	config := c.Config
	if config.KeptBlocks = min(config.KeptBlocks, scheduler.MiniatureBlocks); config != c.Config || !kernel.Guard.Admits(small.Shape) {
		again, err := scheduler.New(small, s.Device)
		if err == nil {
			kernel, err = lowering.Lower(again, config, nil)
		}
		if err != nil {
			return err
		}
	}
	var verdicts []error
	for round, reference := range s.referencesFor(small)() {
		outputs, err := Run(ctx, s.Device, LoadIR, kernel, small, reference.Inputs, uint64(round))
		if err != nil {
			return err
		}
		verdicts = append(verdicts, reference.Check(outputs))
	}
	return oracle.Overall(verdicts)
}

func (s *session) referencesFor(p *fusion.Problem) func() []*oracle.Reference {
	const kept = 32
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := &references{p.Shape, sync.OnceValue(func() (rounds []*oracle.Reference) {
		for round := range oracle.Rounds(p, s.Reduced) {
			rounds = append(rounds, oracle.NewReference(p, oracle.HostInputs(p, s.Reduced, round)))
		}
		return rounds
	})}
	if i := slices.IndexFunc(s.recent, func(r *references) bool { return slices.Equal(r.shape, p.Shape) }); i >= 0 {
		found = s.recent[i]
		s.recent = slices.Delete(s.recent, i, i+1)
	}
	s.recent = append(s.recent[max(len(s.recent)-kept, 0):], found)
	return found.rounds
}
