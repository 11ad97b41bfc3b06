//go:build cuda

package main

import (
	"sync/atomic"

	"gorgonia.org/cu"

	"github.com/autotune-dev/autotune/measure/wire"
)

// timer times launches between two events. They are queued behind a gate, a
// word of host memory that the stream waits on, so the card runs them back to
// back however slowly the host queued them.
type timer struct {
	gate       *uint32
	gateOnCard cu.DevicePtr
	events     []cu.Event // two for each sample
	slot       int64      // carries on from step to step, so that no slot is warm
}

func (c *card) time(step wire.Time) ([]float64, error) {
	k, err := c.kernel(&step.Launch)
	if err != nil {
		return nil, err
	}
	t, total := &c.timer, step.Warmup+step.Samples
	for len(t.events) < 2*total {
		event, err := cu.MakeEvent(cu.DefaultEvent)
		if err != nil {
			return nil, err
		}
		t.events = append(t.events, event)
	}
	// The driver loads a kernel at its first launch, and may wait for the card
	// to do so. Behind the gate it would wait for ever.
	if err := k.launch(t.nextSlot(step.Slots)); err != nil {
		return nil, err
	}
	for i := range total {
		if err := t.queue(k, step, t.events[2*i], t.events[2*i+1]); err != nil {
			return nil, err
		}
		// Stay just one sample ahead. If the driver's queue filled while the gate
		// was shut, the launch that found it full would wait for ever.
		if err := t.events[2*i].Synchronize(); err != nil {
			return nil, err
		}
	}
	if err := c.stream.Synchronize(); err != nil {
		return nil, err
	}
	var samples []float64
	for i := step.Warmup; i < total; i++ {
		millis, err := t.events[2*i].Elapsed(t.events[2*i+1])
		if err != nil {
			return nil, err
		}
		samples = append(samples, 1000*millis/float64(step.Count))
	}
	return samples, nil
}

func (t *timer) nextSlot(slots int64) int64 {
	t.slot++
	return t.slot % slots
}

func (t *timer) queue(k kernel, step wire.Time, start, stop cu.Event) error {
	ticket := atomic.LoadUint32(t.gate) + 1
	defer atomic.StoreUint32(t.gate, ticket)
	if err := k.stream.WaitOnValue32(t.gateOnCard, ticket, waitAtLeast); err != nil {
		return err
	}
	if err := start.Record(k.stream); err != nil {
		return err
	}
	for range step.Count {
		if err := k.launch(t.nextSlot(step.Slots)); err != nil {
			return err
		}
	}
	return stop.Record(k.stream)
}
