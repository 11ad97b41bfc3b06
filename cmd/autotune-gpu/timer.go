//go:build cuda

package main

import (
	"math"
	"slices"
	"sync/atomic"

	"gorgonia.org/cu"

	"github.com/autotune-dev/autotune/measure/wire"
)

const longestSampleMicros = 2000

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
	// One launch shows whether the kernel is far slower than the count assumes.
	// It has no gate: the driver may load a kernel at its first launch, and wait
	// for the card to do so.
	t := &c.timer
	probe, err := t.take(k, step.Slots, 1, 1, false)
	if err != nil {
		return nil, err
	}
	micros := max(probe[0], 1)
	count := min(step.Count, int(math.Ceil(longestSampleMicros/micros)))
	warmUp := int(step.WarmUpMicros / micros / float64(count))
	samples, err := t.take(k, step.Slots, count, warmUp+step.Samples, true)
	if err != nil {
		return nil, err
	}
	return samples[warmUp:], nil
}

// take takes samples of count launches, and gives each as microseconds a launch.
func (t *timer) take(k kernel, slots int64, count, samples int, gated bool) ([]float64, error) {
	for len(t.events) < 2*samples {
		event, err := cu.MakeEvent(cu.DefaultEvent)
		if err != nil {
			return nil, err
		}
		t.events = append(t.events, event)
	}
	pairs := slices.Collect(slices.Chunk(t.events[:2*samples], 2))
	for _, pair := range pairs {
		if err := t.queue(k, slots, count, pair, gated); err != nil {
			return nil, err
		}
		// Stay just one sample ahead. If the driver's queue filled while the gate
		// was shut, the launch that found it full would wait for ever.
		if err := pair[0].Synchronize(); err != nil {
			return nil, err
		}
	}
	if err := k.stream.Synchronize(); err != nil {
		return nil, err
	}
	micros := make([]float64, samples)
	for i, pair := range pairs {
		millis, err := pair[0].Elapsed(pair[1])
		if err != nil {
			return nil, err
		}
		micros[i] = 1000 * millis / float64(count)
	}
	return micros, nil
}

func (t *timer) queue(k kernel, slots int64, count int, pair []cu.Event, gated bool) error {
	if gated {
		ticket := atomic.LoadUint32(t.gate) + 1
		defer atomic.StoreUint32(t.gate, ticket)
		if err := k.stream.WaitOnValue32(t.gateOnCard, ticket, waitAtLeast); err != nil {
			return err
		}
	}
	if err := pair[0].Record(k.stream); err != nil {
		return err
	}
	for range count {
		t.slot++
		if err := k.launch(t.slot % slots); err != nil {
			return err
		}
	}
	return pair[1].Record(k.stream)
}
