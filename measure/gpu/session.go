package gpu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/wire"
	"github.com/autotune-dev/autotune/scheduler"
)

// coldL2s is how many times over the slots of a problem fill L2, so that a
// launch finds nothing there from the last one that used its slot.
const coldL2s = 4

type session struct {
	*Device
	*reference
	slots     int64
	disturbed bool // whether the last samples were

	// The rest lives in owner, and is made again if that dies.
	owner                          *worker
	inputs, outputs, bounds, marks []tensor // marks holds each output's verdict
	workspace, scratch             tensor   // the candidates' and the comparisons'
	warmedUp                       bool
}

// Open makes a problem's inputs and bounds on the card.
func (d *Device) Open(ctx context.Context, sched *scheduler.Scheduler) (measure.Session, error) {
	const spotBudget = 1 << 14
	p := sched.Problem
	if err := measure.RequireMemory(p.Traffic(), d.card.FreeBytes); err != nil {
		return nil, err
	}
	tiny := scheduler.Config{Vector: sched.MaxVector(), ReduceThreads: 8, ReduceUnroll: 1, ReduceBlocks: 1, KeptThreads: 4, KeptUnroll: 1}
	small, err := d.newReference(p.WithShape(sched.Miniature(tiny, spotBudget)), sched.Reduced)
	if err != nil {
		return nil, err
	}
	s := &session{Device: d}
	if s.reference, err = d.newReference(p, sched.Reduced); err != nil {
		return nil, err
	}
	if err := measure.RequireMemory(s.chooseSlots(), d.card.FreeBytes); err != nil {
		return nil, err
	}
	if err := d.addComparisons(s.reference); err != nil {
		return nil, err
	}
	if err := d.compileReferences(s.reference, small); err != nil {
		return nil, err
	}
	err = twice(ctx, func() error { return d.spotCheck(ctx, small) })
	if err == nil {
		err = twice(ctx, func() error { _, err := s.newBatch(ctx); return err })
	}
	if failure, ok := errors.AsType[*wire.Error](err); ok && failure.Code == wire.OutOfMemory {
		return nil, &measure.Refusal{Reason: "the card is out of memory"}
	}
	return s, err
}

// twice tries again once, on the new worker that a failure brings.
func twice(ctx context.Context, try func() error) error {
	if err := try(); err == nil || ctx.Err() != nil {
		return err
	}
	return try()
}

// chooseSlots sets the number of copies of the tensors, and returns the bytes
// that the session needs.
func (s *session) chooseSlots() int64 {
	var slot, bounds, gaps int64
	for _, in := range s.problem.Inputs {
		slot, gaps = slot+strideOf(inputBytes(s.problem, in)), gaps+inputBytes(s.problem, in)-s.problem.Bytes(in)
	}
	for _, out := range s.problem.Outputs {
		bytes := strideOf(s.problem.Bytes(out.Node))
		slot, bounds = slot+bytes, bounds+2*bytes
	}
	// Guards and gaps are never touched, so they do not push anything out of L2.
	const line = 128
	if s.slots = s.rounds; !s.Warm {
		s.slots = max(s.slots, scheduler.CeilDiv(coldL2s*int64(s.card.L2Bytes), max(s.problem.Traffic(), (slot-gaps)/2, line)))
	}
	return s.slots*slot + s.rounds*bounds
}

// newBatch starts a request on a worker that holds the problem's tensors.
func (s *session) newBatch(ctx context.Context) (*batch, error) {
	b, err := s.Device.newBatch(ctx)
	if err != nil || b.worker == s.owner {
		return b, err
	}
	s.inputs, s.bounds = s.evaluate(b, s.slots)
	for _, t := range s.inputs {
		for filled := s.rounds; filled < s.slots; filled *= 2 {
			from := wire.Span{Buffer: t.buffer, Bytes: min(filled, s.slots-filled) * t.stride}
			b.add(wire.Copy{Span: from, To: filled * t.stride})
		}
	}
	s.outputs, s.marks = nil, nil
	var scratch int64
	for i, out := range s.problem.Outputs {
		s.outputs = append(s.outputs, b.alloc(s.problem.Bytes(out.Node), s.slots))
		s.marks = append(s.marks, b.alloc(verdictBytes, s.rounds))
		scratch = max(scratch, s.compare[i].launch.WorkspaceBytes)
	}
	s.workspace, s.scratch, s.warmedUp = b.alloc(0, 1), b.alloc(scratch, 1), false
	if _, err := s.send(ctx, b, 50*s.problem.Traffic()); err != nil { // the bounds take far more than one pass
		return nil, fmt.Errorf("cannot compute the reference: %w", err)
	}
	s.owner = b.worker
	return &batch{worker: b.worker}, nil
}

func (s *session) tensors() []tensor { return slices.Concat(s.inputs, s.outputs) }

// reserve makes the workspace large enough for a program.
func (s *session) reserve(b *batch, p program) {
	if need := p.launch.WorkspaceBytes; need > s.workspace.bytes {
		b.release(s.workspace)
		s.workspace = b.alloc(2*need, 1)
	}
}

func (s *session) Compile(batch []*measure.Candidate) error { return s.compile(batch...) }

func (s *session) Close() error {
	if s.owner == nil || s.owner.dead {
		return nil
	}
	b := &batch{worker: s.owner}
	b.release(slices.Concat(s.tensors(), s.bounds, s.marks, []tensor{s.workspace, s.scratch})...)
	for _, m := range b.modules {
		b.add(wire.Release{Handle: m.handle})
	}
	b.modules = nil
	// If this fails the worker is dead, which frees it all just as well.
	_, _ = s.send(context.Background(), b, 0)
	return nil
}
