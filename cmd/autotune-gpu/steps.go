//go:build cuda

package main

import (
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/autotune-dev/autotune/measure/wire"
)

func (c *card) answer(request wire.Request) (response wire.Response) {
	var err error
	for _, step := range request.Steps {
		if err = c.take(step, &response); err != nil {
			break
		}
	}
	// A kernel's fault must show in this response, and not in the next.
	if err == nil {
		err = c.stream.Synchronize()
	}
	if response.Err = wireError(err); response.Samples != nil && c.watcher != nil {
		response.Conditions = c.watcher.conditions()
	}
	return response
}

func (c *card) address(s wire.Span) cu.DevicePtr { return c.buffers[s.Buffer] + cu.DevicePtr(s.Offset) }

func (c *card) take(step wire.Step, response *wire.Response) (err error) {
	switch s := step.(type) {
	case wire.Alloc:
		var buffer cu.DevicePtr
		if buffer, err = cu.MemAlloc(s.Bytes); err == nil {
			c.buffers[s.Buffer] = buffer
		}
	case wire.Load:
		var module cu.Module
		if module, err = cu.LoadData(string(s.Image)); err == nil {
			c.modules[s.Module] = module
		}
	case wire.Release:
		err = c.release(s.Handle)
	case wire.Fill:
		err = c.fill(s.Span, s.Value)
	case wire.Copy:
		err = cu.MemcpyDtoDAsync(c.address(wire.Span{Buffer: s.Buffer, Offset: s.To}), c.address(s.Span), s.Bytes, c.stream)
	case wire.Upload:
		if len(s.Data) > 0 {
			err = cu.MemcpyHtoD(c.address(s.Span), unsafe.Pointer(&s.Data[0]), int64(len(s.Data)))
		}
	case wire.Download:
		data := make([]byte, s.Bytes)
		if response.Data = append(response.Data, data); len(data) > 0 {
			err = cu.MemcpyDtoH(unsafe.Pointer(&data[0]), c.address(s.Span), s.Bytes)
		}
	case wire.Launch:
		var k kernel
		if k, err = c.kernel(&s); err == nil {
			err = k.launch(s.Slot)
		}
	case wire.Time:
		var samples []float64
		samples, err = c.time(s)
		response.Samples = append(response.Samples, samples)
	default:
		err = fmt.Errorf("unknown step %T", step)
	}
	return err
}

func (c *card) fill(s wire.Span, value byte) error {
	if s.Bytes == 0 {
		return nil
	}
	return cu.MemsetD8Async(c.address(s), value, s.Bytes, c.stream)
}

// release ignores a handle whose Alloc or Load failed.
func (c *card) release(h wire.Handle) error {
	if err := c.stream.Synchronize(); err != nil {
		return err
	}
	if buffer, ok := c.buffers[h]; ok {
		delete(c.buffers, h)
		return cu.MemFree(buffer)
	}
	if module, ok := c.modules[h]; ok {
		delete(c.modules, h)
		return module.Unload()
	}
	return nil
}

// kernel is a launch that is ready to be repeated.
type kernel struct {
	*card
	step      *wire.Launch
	functions []cu.Function // for each stage
	args      []uint64
}

func (c *card) kernel(step *wire.Launch) (kernel, error) {
	k := kernel{card: c, step: step, args: make([]uint64, len(step.Args))}
	for i := range step.Stages {
		function, err := c.modules[step.Module].Function(step.Stages[i].Entry)
		if err == nil {
			err = optIn(function, &step.Stages[i])
		}
		if err != nil {
			return k, err
		}
		k.functions = append(k.functions, function)
	}
	return k, nil
}

func (k kernel) launch(slot int64) error {
	for i, arg := range k.step.Args {
		if k.args[i] = arg.Bits; arg.Buffer != 0 {
			k.args[i] = uint64(k.buffers[arg.Buffer]) + uint64(arg.Offset+slot*arg.Stride)
		}
	}
	err := k.fill(k.step.Zero, 0)
	for i := 0; i < len(k.functions) && err == nil; i++ {
		err = launchKernel(k.functions[i], &k.step.Stages[i], k.stream, k.args)
	}
	return err
}
