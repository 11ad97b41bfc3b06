package gpu

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/wire"
	"github.com/autotune-dev/autotune/scheduler"
)

const (
	// guardBytes of poison lie on either side of each tensor.
	guardBytes = 256
	// poison makes a NaN of every floating-point type.
	poison = 0xff
	// keptModules stay loaded, since the kernels of one are measured in turn.
	keptModules = 8
)

// tensor is a buffer with one copy of a tensor in each slot.
type tensor struct {
	buffer        wire.Handle
	bytes, stride int64
}

func strideOf(bytes int64) int64 { return (scheduler.CeilDiv(bytes, guardBytes) + 1) * guardBytes }

func (t tensor) at(slot int64) wire.Span {
	return wire.Span{Buffer: t.buffer, Offset: guardBytes + slot*t.stride, Bytes: t.bytes}
}

// guarded is a slot with the guards on both sides.
func (t tensor) guarded(slot int64) wire.Span {
	return wire.Span{Buffer: t.buffer, Offset: slot * t.stride, Bytes: t.stride + guardBytes}
}

// batch builds a request for a worker.
type batch struct {
	*worker
	steps     []wire.Step
	downloads int
}

func (b *batch) add(steps ...wire.Step) { b.steps = append(b.steps, steps...) }

func (b *batch) newHandle() wire.Handle {
	b.handles++
	return b.handles
}

// alloc makes a tensor that is all poison.
func (b *batch) alloc(bytes, slots int64) tensor {
	t := tensor{b.newHandle(), bytes, strideOf(bytes)}
	size := slots*t.stride + guardBytes
	b.add(wire.Alloc{Buffer: t.buffer, Bytes: size}, wire.Fill{Buffer: t.buffer, Bytes: size, Value: poison})
	return t
}

func (b *batch) release(tensors ...tensor) {
	for _, t := range tensors {
		b.add(wire.Release{Handle: t.buffer})
	}
}

// download returns the index at which the response will have a span.
func (b *batch) download(s wire.Span) int {
	b.add(wire.Download{Span: s})
	b.downloads++
	return b.downloads - 1
}

func (b *batch) downloadGuards(t tensor, slot int64) []int {
	start := t.at(slot).Offset
	return []int{
		b.download(wire.Span{Buffer: t.buffer, Offset: start - guardBytes, Bytes: guardBytes}),
		b.download(wire.Span{Buffer: t.buffer, Offset: start + t.bytes, Bytes: guardBytes}),
	}
}

// module adds the step that loads a binary, unless it is loaded.
func (b *batch) module(binary *nvrtc.Binary) wire.Handle {
	m := module{binary: binary}
	if i := slices.IndexFunc(b.modules, func(m module) bool { return m.binary == binary }); i >= 0 {
		m = b.modules[i]
		b.modules = slices.Delete(b.modules, i, i+1)
	} else {
		m.handle = b.newHandle()
		b.add(wire.Load{Module: m.handle, Image: binary.Image()})
	}
	if b.modules = append(b.modules, m); len(b.modules) > keptModules {
		b.add(wire.Release{Handle: b.modules[0].handle})
		b.modules = slices.Delete(b.modules, 0, 1)
	}
	return m.handle
}

// program is a compiled kernel with its launch on one problem.
type program struct {
	*measure.Candidate
	launch kir.Launch
}

func newProgram(c *measure.Candidate, p *fusion.Problem) (program, error) {
	launch, err := c.Kernel.Launch(p)
	return program{c, launch}, err
}

// launch is the step that runs a program on a slot of its inputs and outputs.
func (b *batch) launch(p program, tensors []tensor, workspace tensor, slot int64) wire.Launch {
	step := wire.Launch{
		Module: b.module(p.Binary), Slot: slot,
		Zero: wire.Span{Buffer: workspace.buffer, Offset: guardBytes, Bytes: p.launch.ZeroBytes},
	}
	for i, s := range p.launch.Stages {
		step.Stages = append(step.Stages, wire.Stage{
			Entry: p.Source.Entry(i), Grid: s.Grid, Block: s.Block, SharedBytes: s.StagingBytes,
			Cooperative: s.Cooperative, LargeCluster: s.ClusterSize() > scheduler.PortableCluster,
		})
	}
	for i, region := range p.launch.Regions {
		arg := wire.Arg{Buffer: workspace.buffer, Offset: guardBytes + region.Offset}
		if i < len(tensors) {
			arg = wire.Arg{Buffer: tensors[i].buffer, Offset: guardBytes, Stride: tensors[i].stride}
		}
		step.Args = append(step.Args, arg)
	}
	for _, value := range p.launch.Values {
		step.Args = append(step.Args, wire.Arg{Bits: value.Bits})
	}
	return step
}

// runOnce launches a program with a workspace of its own.
func (b *batch) runOnce(p program, tensors []tensor, slot int64) {
	workspace := b.alloc(p.launch.WorkspaceBytes, 1)
	b.add(b.launch(p, tensors, workspace, slot))
	b.release(workspace)
}
