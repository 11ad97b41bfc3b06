//go:build cuda

package main

import (
	"fmt"

	"gorgonia.org/cu"

	"github.com/autotune-dev/autotune/measure/wire"
)

// card is a context, and all that lives in it.
type card struct {
	stream  cu.Stream
	buffers map[wire.Handle]cu.DevicePtr
	modules map[wire.Handle]cu.Module
	timer   timer
	watcher *watcher // nil without NVML
}

func openCard(ordinal int) (*card, wire.Card, error) {
	var description wire.Card
	count, err := cu.NumDevices()
	if err != nil {
		return nil, description, err
	}
	if ordinal >= count {
		return nil, description, fmt.Errorf("there is no card %d: the driver sees %d", ordinal, count)
	}
	device, err := cu.GetDevice(ordinal)
	if err != nil {
		return nil, description, err
	}
	context, err := device.RetainPrimaryCtx()
	if err != nil {
		return nil, description, err
	}
	if err := cu.SetCurrentContext(context); err != nil {
		return nil, description, err
	}
	c := &card{buffers: map[wire.Handle]cu.DevicePtr{}, modules: map[wire.Handle]cu.Module{}}
	// A blocking stream, so that plain copies to and from the host keep its order.
	if c.stream, err = cu.MakeStream(cu.DefaultStream); err != nil {
		return nil, description, err
	}
	if c.timer.gate, c.timer.gateOnCard, err = mappedWord(); err != nil {
		return nil, description, err
	}
	description, err = describe(device)
	if c.watcher = watch(device); c.watcher != nil {
		description.Watched, description.Others = true, c.watcher.conditions().Others
		description.Driver += " (" + c.watcher.driver + ")"
	}
	return c, description, err
}

func describe(device cu.Device) (d wire.Card, err error) {
	for attribute, field := range map[cu.DeviceAttribute]*int{
		cu.ComputeCapabilityMajor:           &d.Major,
		cu.ComputeCapabilityMinor:           &d.Minor,
		cu.MultiprocessorCount:              &d.SMs,
		cu.MaxThreadsPerMultiprocessor:      &d.ThreadsPerSM,
		maxBlocksPerMultiprocessor:          &d.BlocksPerSM,
		cu.MaxRegistersPerMultiprocessor:    &d.RegistersPerSM,
		cu.MaxSharedMemoryPerMultiprocessor: &d.SharedPerSM,
		cu.L2CacheSize:                      &d.L2Bytes,
		cu.ClockRate:                        &d.ClockKHz,
		cu.MemoryClockRate:                  &d.MemoryClockKHz,
		cu.GlobalMemoryBusWidth:             &d.BusBits,
	} {
		if *field, err = device.Attribute(attribute); err != nil {
			return d, err
		}
	}
	version := cu.Version()
	d.Driver = fmt.Sprintf("%d.%d", version/1000, version%1000/10)
	if d.Name, err = device.Name(); err != nil {
		return d, err
	}
	d.FreeBytes, d.TotalBytes, err = cu.MemInfo()
	return d, err
}
