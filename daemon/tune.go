package daemon

import (
	"context"
	"time"

	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/tuner"
	"github.com/autotune-dev/autotune/workload"
)

// Tune runs one job at once, outside the queue. heed hears of its progress. There are
// results even with an error.
func (d *Daemon) Tune(ctx context.Context, devices []measure.Device, problems []workload.Problem, settings Settings, heed func(Job)) (*Results, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	job := Job{State: Running, Settings: settings, Submitted: d.Now(), Problems: len(problems)}
	s := d.queue.beginUnqueued(job, stop)
	defer close(s.settled)
	return d.tune(ctx, s, devices, problems, heed)
}

func (d *Daemon) tune(ctx context.Context, s *slot, devices []measure.Device, problems []workload.Problem, heed func(Job)) (*Results, error) {
	job := d.queue.update(s, func(job *Job) { job.Finished, job.Progress = 0, 0 })
	t := tuner.Tuner{
		Store: d.Store, Devices: devices, Log: d.Log, Strategy: job.Settings.Strategy, Trials: job.Settings.trials(),
		Options: search.Options{Seed: job.Settings.Seed, MinGain: job.Settings.MinGain},
	}
	if job.Settings.Budget > 0 {
		t.Budget = time.Duration(max(job.Settings.Budget-job.Spent, 1))
	}
	started, before := time.Now(), job.Spent
	spent := func() Duration { return before + Duration(time.Since(started).Round(time.Millisecond)) }
	t.Tried = func(status measure.Status) {
		d.metrics.trials.WithLabelValues(status.String()).Inc()
		d.queue.update(s, func(job *Job) { job.Trials, job.Spent = job.Trials+1, spent() })
	}
	shares, total := make([]float64, len(problems)), 0.0
	t.Progress = func(problem int, done float64) {
		label := problems[problem].Label.String()
		job := d.queue.update(s, func(job *Job) {
			total, shares[problem] = total+done-shares[problem], done
			if job.Problem, job.Progress = label, min(total/float64(len(shares)), 1); done == 1 {
				job.Finished++
			}
			if job.Finished == job.Problems {
				job.Progress = 1
			}
		})
		if heed != nil {
			heed(job)
		}
	}
	outcomes, err := t.Tune(ctx, problems)
	d.queue.update(s, func(job *Job) { job.Spent = spent() })
	results := &Results{Device: devices[0].Limits()}
	for _, o := range outcomes {
		results.Problems = append(results.Problems, resultOf(results.Device, o))
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return results, err
}
