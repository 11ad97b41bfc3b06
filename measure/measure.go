// Package measure defines what a device does with a candidate: checks it, then
// times it. The devices themselves are in the subpackages sim and gpu.
//
// Of this module it imports fusion, scheduler, lowering and nvrtc.
package measure

import (
	"context"
	"errors"
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/scheduler"
)

// Device is one card, real or simulated. It has one session at a time.
type Device interface {
	Limits() scheduler.Device
	// Toolchain names all that stands between a kernel's source and its time.
	Toolchain() string
	// Parallelism is the number of candidates that it can measure at once.
	Parallelism() int
	// Contended reports whether another process had the card when it was last
	// looked at. It may be called during a session.
	Contended() bool

	// Open readies the device for one problem. A [*Refusal] says that it cannot
	// take this one.
	Open(ctx context.Context, s *scheduler.Scheduler) (Session, error)
	// Run runs a kernel on the given inputs.
	Run(ctx context.Context, p *fusion.Problem, c *Candidate, inputs []fusion.Data) ([]fusion.Data, error)
	Close() error
}

// Close closes every device.
func Close(devices []Device) (err error) {
	for _, d := range devices {
		err = errors.Join(err, d.Close())
	}
	return err
}

// Session measures the candidates of one problem. An error is a fault of the
// machine; what is wrong with a candidate is in its [Result].
type Session interface {
	// Compile does the host's share for a batch. It is safe for concurrent use.
	Compile(batch []*Candidate) error
	// Measure checks a compiled candidate and times it. One that is clearly
	// slower than toBeat microseconds gets only a few samples.
	Measure(ctx context.Context, c *Candidate, toBeat float64) (Result, error)
	// Race times compiled candidates again, taking turns, so that a drift of the
	// card's speed affects all alike. It returns nil if that would tell nothing new.
	Race(ctx context.Context, finalists []*Candidate) ([]Timing, error)
	Close() error
}

// Refusal is why a device cannot take a problem. Other problems can go on.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Candidate is a configuration on its way to a device.
type Candidate struct {
	Config scheduler.Config
	Kernel *kir.Kernel
	Source cuda.Source

	// A device that compiles sets one of these two.
	Binary       *nvrtc.Binary
	CompileError error
}

// NewCandidate lowers and prints a configuration.
func NewCandidate(s *scheduler.Scheduler, c scheduler.Config) (*Candidate, error) {
	k, err := lowering.Lower(s, c, nil)
	if err != nil {
		return nil, err
	}
	return &Candidate{Config: c, Kernel: k, Source: cuda.Print(k)}, nil
}

// Resources is the most that any stage of a compiled candidate takes.
func (c *Candidate) Resources() (most nvrtc.Resources) {
	for stage := range c.Kernel.Stages {
		r := c.Binary.Resources[c.Source.Entry(stage)]
		most.Registers, most.LocalBytes, most.SpilledBytes = max(most.Registers, r.Registers), max(most.LocalBytes, r.LocalBytes), max(most.SpilledBytes, r.SpilledBytes)
	}
	return most
}

// Status is how a trial ended. Databases store the numbers.
type Status uint8

// The ways in which a trial ends.
const (
	OK Status = iota
	Wrong
	Faulted
	Hung
	NotCompiled
	NotLaunched
)

func (s Status) String() string {
	return [...]string{"ok", "wrong result", "fault", "hang", "compile error", "launch refused"}[s]
}

// MarshalText writes the status's name.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Result is what a device found out about a candidate.
type Result struct {
	Status Status
	Reason string // if it failed
	Timing
	// Registers is a thread's, and Spilled the bytes of them that did not fit.
	Registers, Spilled int
}

// Failed is the result of a candidate that failed.
func Failed(status Status, reason error) Result {
	return Result{Status: status, Reason: reason.Error()}
}

// RequireMemory refuses a problem that needs more bytes than a card has.
func RequireMemory(needed, available int64) error {
	if needed <= available {
		return nil
	}
	return &Refusal{fmt.Sprintf("it needs %.1f GB on the card, which has %.1f GB", float64(needed)/1e9, float64(available)/1e9)}
}
