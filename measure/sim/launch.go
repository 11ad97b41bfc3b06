package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// Loader turns a stage of a kernel into a program for one launch, as [LoadIR] does.
type Loader func(k *kir.Kernel, launch kir.Launch, stage int) (*Program, error)

var uses = [...]Use{kir.Input: ReadOnly, kir.Output: WriteOnce, kir.Scratch: Exchange, kir.Counter: Counters}

// NewMachines prepares the launch of each stage of a kernel on a problem. They
// share their buffers, which have no data.
func NewMachines(device scheduler.Device, load Loader, k *kir.Kernel, p *fusion.Problem) (machines []*Machine, err error) {
	launch, err := k.Launch(p)
	if err != nil {
		return nil, err
	}
	var buffers []*Buffer
	for _, r := range launch.Regions {
		buffers = append(buffers, &Buffer{Name: r.Name, Use: uses[r.Space], Bytes: r.Bytes})
	}
	for stage, geometry := range launch.Stages {
		program, err := load(k, launch, stage)
		if err != nil {
			return nil, err
		}
		machines = append(machines, &Machine{Device: device, Program: program, Geometry: geometry, Buffers: buffers})
	}
	return machines, nil
}

// Run runs a kernel on a problem's inputs, with every check, and returns its outputs.
func Run(ctx context.Context, device scheduler.Device, load Loader, k *kir.Kernel, p *fusion.Problem, inputs []fusion.Data, seed uint64) ([]fusion.Data, error) {
	machines, err := NewMachines(device, load, k, p)
	if err != nil {
		return nil, err
	}
	var outputs []fusion.Data
	buffers, inputs := machines[0].Buffers, p.InMemory(inputs)
	for i, b := range buffers {
		data := fusion.Data{Type: k.Buffers[i].Type}
		if b.Use == ReadOnly {
			data = inputs[i]
		} else {
			data.Bytes = make([]byte, b.Bytes)
		}
		if buffers[i] = NewBuffer(b.Name, b.Use, data.Bytes, data.Type.Size()); b.Use == WriteOnce {
			outputs = append(outputs, data)
		}
	}
	defer context.AfterFunc(ctx, func() {
		for _, m := range machines {
			m.stopped.Store(true)
		}
	})()
	for _, m := range machines {
		if err := m.Run(seed); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		for _, b := range buffers {
			b.settle()
		}
	}
	for _, b := range buffers {
		if i := slices.Index(b.written, false); i >= 0 {
			return nil, &Fault{MissingOutput, fmt.Sprintf("element %d of %s", i, b.Name)}
		}
	}
	return outputs, nil
}

// Estimate profiles a kernel on a problem.
func Estimate(device scheduler.Device, k *kir.Kernel, p *fusion.Problem) (total Profile, err error) {
	machines, err := NewMachines(device, LoadIR, k, p)
	for _, m := range machines {
		profile, err := m.Profile()
		if err != nil {
			return total, err
		}
		total = total.then(profile)
	}
	return total, err
}
