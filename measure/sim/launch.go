package sim

import (
	"cmp"
	"context"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// Loader turns a kernel into a program for one launch, as [LoadIR] does.
type Loader func(*kir.Kernel, kir.Launch) (*Program, error)

var uses = [...]Use{kir.Input: ReadOnly, kir.Output: WriteOnce, kir.Scratch: Exchange, kir.Counter: Counters}

// NewMachine prepares a launch of a kernel on a problem. Its buffers have no data.
func NewMachine(device scheduler.Device, load Loader, k *kir.Kernel, p *fusion.Problem) (*Machine, error) {
	launch, err := k.Launch(p)
	if err != nil {
		return nil, err
	}
	m := &Machine{Device: device, Grid: launch.Grid, Block: launch.Block, MinResident: k.MinResident}
	for _, r := range launch.Regions {
		m.Buffers = append(m.Buffers, &Buffer{Name: r.Name, Use: uses[r.Space], Bytes: r.Bytes})
	}
	m.Program, err = load(k, launch)
	return m, err
}

// Run runs a kernel on a problem's inputs, with every check, and returns its outputs.
func Run(ctx context.Context, device scheduler.Device, load Loader, k *kir.Kernel, p *fusion.Problem, inputs []fusion.Data, seed uint64) ([]fusion.Data, error) {
	m, err := NewMachine(device, load, k, p)
	if err != nil {
		return nil, err
	}
	var outputs []fusion.Data
	for i, b := range m.Buffers {
		data := fusion.Data{Type: k.Buffers[i].Type}
		if b.Use == ReadOnly {
			data = inputs[i]
		} else {
			data.Bytes = make([]byte, b.Bytes)
		}
		if m.Buffers[i] = NewBuffer(b.Name, b.Use, data.Bytes, data.Type.Size()); b.Use == WriteOnce {
			outputs = append(outputs, data)
		}
	}
	defer context.AfterFunc(ctx, func() { m.stopped.Store(true) })()
	if err := m.Run(seed); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return outputs, nil
}

// Estimate profiles a kernel on a problem.
func Estimate(device scheduler.Device, k *kir.Kernel, p *fusion.Problem) (Profile, error) {
	m, err := NewMachine(device, LoadIR, k, p)
	if err != nil {
		return Profile{}, err
	}
	return m.Profile(k.Cooperative)
}
