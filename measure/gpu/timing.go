package gpu

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/wire"
)

const (
	sampleMicros = 100 // the least that a sample spans, beside which an event's own cost is small
	firstSamples = 3
	moreSamples  = 8 // for a candidate that those did not rule out
	finalSamples = 30
	// A candidate whose best sample is this much slower than the best so far is dropped.
	dropRatio = 1.05
	// warmUpMicros bring an idle card up to its clock.
	warmUpMicros = 30_000
)

// timeStep asks for samples of a program. Every candidate of a problem gets the
// same number of launches in a sample, so the events' cost favours none.
func (s *session) timeStep(b *batch, p program, samples int) {
	const launchMicros = 1.5
	fastest := launchMicros + float64(s.problem.Traffic())/s.Limits().BandwidthGBs/1e3
	step := wire.Time{
		Launch: b.launch(p, s.tensors(), s.workspace, 0), Slots: s.slots,
		Count: int(math.Ceil(sampleMicros / fastest)), Samples: samples,
	}
	if s.Warm {
		step.Slots = 1
	}
	if !s.warmedUp {
		step.WarmUpMicros, s.warmedUp = warmUpMicros, true
	}
	b.add(step)
}

// sample takes turns at timing programs, so many samples each turn. Samples
// that were disturbed are taken again; if the disturbance lasts, they are kept,
// and it is reported.
func (s *session) sample(ctx context.Context, programs []program, turns, samples int) (taken [][]float64, disturbed bool, err error) {
	for _, pause := range []time.Duration{0, 20 * time.Millisecond, 200 * time.Millisecond} {
		time.Sleep(pause)
		b, err := s.newBatch(ctx)
		if err != nil {
			return nil, false, err
		}
		for _, p := range programs {
			s.reserve(b, p)
		}
		for range turns {
			for _, p := range programs {
				s.timeStep(b, p, samples)
			}
		}
		response, err := s.send(ctx, b, int64(turns*len(programs)*(samples+1))*s.problem.Traffic())
		if err != nil {
			return nil, false, err
		}
		taken = make([][]float64, len(programs))
		for i, turn := range response.Samples {
			taken[i%len(programs)] = append(taken[i%len(programs)], turn...)
		}
		s.contended.Store(response.Others > 0)
		// A card that is always disturbed is not waited for at every candidate.
		if disturbed = response.Conditions != (wire.Conditions{}); !disturbed || s.disturbed {
			break
		}
	}
	s.disturbed = disturbed
	return taken, disturbed, nil
}

// time times a program that has been checked.
func (s *session) time(ctx context.Context, p program, toBeat float64) (measure.Result, error) {
	first, disturbed, err := s.sample(ctx, []program{p}, 1, firstSamples)
	if err != nil {
		return measure.Result{}, err
	}
	samples := first[0]
	if slices.Min(samples) < dropRatio*toBeat {
		more, again, err := s.sample(ctx, []program{p}, 1, moreSamples)
		if err != nil {
			return measure.Result{}, err
		}
		samples, disturbed = append(samples, more[0]...), disturbed || again
	}
	resources := p.Resources()
	return measure.Result{Timing: measure.Summarize(samples, disturbed), Registers: resources.Registers, Spilled: resources.SpilledBytes}, nil
}

func (s *session) Race(ctx context.Context, finalists []*measure.Candidate) ([]measure.Timing, error) {
	const perTurn = 3
	programs := make([]program, len(finalists))
	for i, c := range finalists {
		var err error
		if programs[i], err = newProgram(c, s.problem); err != nil {
			return nil, err
		}
	}
	var timings []measure.Timing
	err := twice(ctx, func() error {
		taken, disturbed, err := s.sample(ctx, programs, finalSamples/perTurn, perTurn)
		for _, samples := range taken {
			timings = append(timings, measure.Summarize(samples, disturbed))
		}
		return err
	})
	return timings, err
}
