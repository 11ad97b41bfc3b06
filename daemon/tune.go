package daemon

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/tuner"
	"github.com/autotune-dev/autotune/workload"
)

// Tune runs one job at once, in this process and outside the queue. heed hears of
// its progress. There are results even with an error.
func (d *Daemon) Tune(ctx context.Context, devices []measure.Device, problems []workload.Problem, settings Settings, heed func(Job)) (*Results, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	job := Job{State: Running, Settings: settings, Submitted: d.Now(), Problems: len(problems)}
	s := d.queue.beginUnqueued(job, stop)
	defer close(s.settled)
	m := d.newMeter(s, len(problems))
	return tune(ctx, d.Store, devices, problems, job, d.Log, func(step Step) { heed(m.take(step)) })
}

// Step is a trial that was made, or else the share of a problem that is done.
type Step struct {
	Tried  bool
	Status measure.Status

	Problem int
	Label   string
	Done    float64
}

func tune(ctx context.Context, store *db.Store, devices []measure.Device, problems []workload.Problem, job Job, log zerolog.Logger, heed func(Step)) (*Results, error) {
	t := tuner.Tuner{
		Store: store, Devices: devices, Log: log, Strategy: job.Settings.Strategy, Trials: job.Settings.trials(),
		Seed: job.Settings.Seed, MinGain: job.Settings.MinGain,
		Tried:    func(status measure.Status) { heed(Step{Tried: true, Status: status}) },
		Progress: func(i int, done float64) { heed(Step{Problem: i, Label: problems[i].Label.String(), Done: done}) },
	}
	if job.Settings.Budget > 0 {
		t.Budget = time.Duration(max(job.Settings.Budget-job.Spent, 1))
	}
	outcomes, err := t.Tune(ctx, problems)
	results := &Results{Device: devices[0].Limits()}
	for _, o := range outcomes {
		results.Problems = append(results.Problems, resultOf(results.Device, o))
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return results, err
}

// meter adds up the steps of one attempt at a job.
type meter struct {
	daemon  *Daemon
	slot    *slot
	started time.Time
	before  Duration

	shares []float64 // under the queue's lock
	total  float64
}

func (d *Daemon) newMeter(s *slot, problems int) *meter {
	job := d.queue.update(s, func(job *Job) { job.Problems, job.Finished, job.Progress = problems, 0, 0 })
	return &meter{daemon: d, slot: s, started: time.Now(), before: job.Spent, shares: make([]float64, job.Problems)}
}

func (m *meter) charge(job *Job) {
	job.Spent = m.before + Duration(time.Since(m.started).Round(time.Millisecond))
}

func (m *meter) stop() { m.daemon.queue.update(m.slot, m.charge) }

func (m *meter) take(step Step) Job {
	return m.daemon.queue.update(m.slot, func(job *Job) {
		if m.charge(job); step.Tried {
			m.daemon.metrics.trials.WithLabelValues(step.Status.String()).Inc()
			job.Trials++
			return
		}
		m.total, m.shares[step.Problem] = m.total+step.Done-m.shares[step.Problem], step.Done
		if job.Problem, job.Progress = step.Label, min(m.total/float64(job.Problems), 1); step.Done == 1 {
			job.Finished++
		}
		if job.Finished == job.Problems {
			job.Progress = 1
		}
	})
}
