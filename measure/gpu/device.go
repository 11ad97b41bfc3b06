// Package gpu measures kernels on a real card, through a worker process.
//
// Of this module it imports the compiler, heuristics, measure and its subpackages.
package gpu

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/ebitengine/purego"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/wire"
	"github.com/autotune-dev/autotune/scheduler"
)

// Present reports whether the machine has an NVIDIA GPU.
func Present() bool {
	if files, _ := filepath.Glob("/dev/nvidia[0-9]*"); files != nil {
		return true
	}
	// Under WSL there is no such file, so ask the driver.
	driver, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return false
	}
	var start func(flags uint32) int32
	purego.RegisterLibFunc(&start, driver, "cuInit")
	return start(0) == 0
}

// Options says how to measure.
type Options struct {
	// Warm times with the inputs left in L2. Such times are stored apart.
	Warm bool
	// Patience is how long a small kernel may run before it counts as hung.
	Patience time.Duration
}

// DefaultPatience leaves room for a slow driver.
const DefaultPatience = 10 * time.Second

// WarmSuffix ends the name of a device whose times are taken with a warm L2.
const WarmSuffix = " (warm L2)"

// Device is a card.
type Device struct {
	Options
	path     string
	ordinal  int
	compiler *nvrtc.Cache
	card     wire.Card
	worker   *worker

	contended atomic.Bool
}

// Open starts a worker on the card with the given number.
func Open(ctx context.Context, ordinal int, options Options) (*Device, error) {
	compiler, compilerErr := nvrtc.OpenCache()
	path, workerErr := FindWorker()
	if err := errors.Join(compilerErr, workerErr); err != nil {
		return nil, err
	}
	w, err := startWorker(ctx, path, ordinal)
	if err != nil {
		return nil, err
	}
	d := &Device{Options: options, path: path, ordinal: ordinal, compiler: compiler, card: w.card, worker: w}
	d.contended.Store(w.card.Others > 0)
	if d.Limits().Arch < scheduler.MinArch {
		w.stop()
		return nil, fmt.Errorf("%s has compute capability %d.%d, and autotune needs 8.0 or later", w.card.Name, w.card.Major, w.card.Minor)
	}
	return d, nil
}

// Limits describes the card, by the driver's attributes.
func (d *Device) Limits() scheduler.Device {
	c := d.card
	if d.Warm {
		c.Name += WarmSuffix
	}
	return scheduler.Device{
		Name: c.Name, Arch: 10*c.Major + c.Minor, Simulated: scheduler.IsSimulated(c.Name),
		SMs: c.SMs, ThreadsPerSM: c.ThreadsPerSM, BlocksPerSM: c.BlocksPerSM, RegistersPerSM: c.RegistersPerSM, SharedPerSM: c.SharedPerSM,
		L2Bytes: int64(c.L2Bytes), MemoryBytes: c.TotalBytes, ClockMHz: float64(c.ClockKHz) / 1e3,
		BandwidthGBs: 2 * float64(c.MemoryClockKHz) * float64(c.BusBits/8) / 1e6, // two transfers a cycle
	}
}

// Watched reports whether NVML can tell of throttling and of other processes.
func (d *Device) Watched() bool { return d.card.Watched }

// Toolchain names NVRTC's release and the driver's.
func (d *Device) Toolchain() string {
	return fmt.Sprintf("NVRTC %s, driver %s", d.compiler.Version(), d.card.Driver)
}

// Parallelism is 1: a kernel is timed alone on the card.
func (*Device) Parallelism() int { return 1 }

// Contended goes by the latest samples.
func (d *Device) Contended() bool { return d.contended.Load() }

// Close ends the worker.
func (d *Device) Close() error {
	d.worker.stop()
	return nil
}

// newBatch starts a request, on a new worker if the last one is dead.
func (d *Device) newBatch(ctx context.Context) (*batch, error) {
	// A card may need a moment after a fault.
	for _, pause := range []time.Duration{0, time.Second / 2, 2 * time.Second} {
		if !d.worker.dead {
			break
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		w, err := startWorker(ctx, d.path, d.ordinal)
		if err == nil {
			d.worker = w
		} else if pause > time.Second {
			return nil, fmt.Errorf("the card is gone after a fault: %w", err)
		}
	}
	return &batch{worker: d.worker}, nil
}

// send sends a request that moves about so many bytes.
func (d *Device) send(ctx context.Context, b *batch, traffic int64) (wire.Response, error) {
	const slowest = 2e9 // bytes a second, for the worst kernel that is worth waiting for
	return b.call(ctx, d.Patience+time.Duration(float64(traffic)/slowest*float64(time.Second)), b.steps...)
}

// compile compiles candidates as one program. If that fails, it compiles each
// alone, so that only the culprit is blamed.
func (d *Device) compile(candidates ...*measure.Candidate) error {
	sources := make([]cuda.Source, len(candidates))
	for i, c := range candidates {
		sources[i] = c.Source
	}
	binaries, err := d.compiler.Kernels(d.Limits().Arch, sources...)
	_, rejected := errors.AsType[*nvrtc.Error](err)
	for i, c := range candidates {
		switch {
		case err == nil:
			c.Binary = binaries[i]
		case !rejected:
			return err
		case len(candidates) == 1:
			c.CompileError = err
		default:
			if err := d.compile(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// mustCompile compiles copies of one kernel that a run cannot do without.
func (d *Device) mustCompile(same ...*measure.Candidate) error {
	if err := d.compile(same...); err != nil {
		return err
	}
	return same[0].CompileError
}

// Run runs a kernel on the given inputs.
func (d *Device) Run(ctx context.Context, p *fusion.Problem, c *measure.Candidate, inputs []fusion.Data) ([]fusion.Data, error) {
	if err := d.mustCompile(c); err != nil {
		return nil, err
	}
	program, err := newProgram(c, p)
	if err != nil {
		return nil, err
	}
	b, err := d.newBatch(ctx)
	if err != nil {
		return nil, err
	}
	var tensors []tensor
	inputs = p.InMemory(inputs)
	for i, region := range program.launch.Regions[:len(p.Inputs)+len(p.Outputs)] {
		if tensors = append(tensors, b.alloc(region.Bytes, 1)); i < len(inputs) {
			b.add(wire.Upload{Span: tensors[i].at(0), Data: inputs[i].Bytes})
		}
	}
	b.runOnce(program, tensors, 0)
	for _, t := range tensors[len(inputs):] {
		b.download(t.at(0))
	}
	b.release(tensors...)
	response, err := d.send(ctx, b, 20*p.Traffic()) // the data go through a pipe
	if err != nil {
		return nil, err
	}
	outputs := make([]fusion.Data, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = fusion.Data{Type: out.Type, Bytes: response.Data[i]}
	}
	return outputs, nil
}
