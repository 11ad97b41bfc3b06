package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/autotune-dev/autotune/db"
)

const (
	// glance is the time between looks at the clock, and at a running job's card.
	glance = 100 * time.Millisecond
	// checkpointEvery bounds the time that a crash gives back to a budget.
	checkpointEvery = 2 * time.Second
	// maxFaults in a row, with no trial between them, fail a job.
	maxFaults = 3
)

// pause is why work cannot go on for now. The job that it stops has lost nothing.
type pause struct{ error }

// Work runs jobs until ctx ends. The one that is then running stays in the queue. It
// fails if the database's file is taken from under it.
func (d *Daemon) Work(ctx context.Context) error {
	for w := (worker{Daemon: d}); ; {
		wait, why := w.step(ctx)
		if err := d.Store.CheckPlace(); err != nil || ctx.Err() != nil {
			return err
		}
		d.setPaused(why)
		select {
		case <-ctx.Done():
			return nil
		case <-d.queue.arrival:
		case <-time.After(wait):
		}
	}
}

func (d *Daemon) setPaused(why error) {
	reason := ""
	if why != nil {
		reason = why.Error()
	}
	if before := *d.paused.Swap(&reason); reason != before && reason != "" {
		d.Log.Warn().Msg("paused: " + reason)
	}
}

// worker is the one goroutine that takes jobs.
type worker struct {
	*Daemon
	// faults counts those of the job faulty, since it had so many trials.
	faulty         ID
	faults, trials int
}

// step does what there is to do, and says how long to wait before the next, and why.
func (w *worker) step(ctx context.Context) (time.Duration, error) {
	if err := w.checkWindow(); err != nil {
		return glance, err
	}
	s := w.queue.next()
	if s == nil {
		if err := w.takeUpWish(); err != nil {
			return w.Retry, err
		}
		return min(w.Retry, time.Second), nil
	}
	if job := w.queue.read(s); !w.isOwn(job.Device) {
		return glance, w.queue.leave(s, Failed, fmt.Errorf("it is for %s, and the daemon now tunes on %s", job.Device, w.Device), nil, w.Now())
	}
	results, err := w.attempt(ctx, s)
	state, why := w.judge(s, err, ctx.Err() != nil)
	if err == nil && results != nil {
		if err = results.Err(); err != nil {
			state = Failed
		}
	}
	w.answers.renew()
	w.forgetGranted()
	if err := w.queue.leave(s, state, err, results, w.Now()); err != nil {
		return w.Retry, cmp.Or(why, err)
	}
	if why != nil {
		return w.Retry, why
	}
	if job := w.queue.read(s); !job.State.Open() {
		w.Log.Info().Uint64("job", uint64(job.ID)).Int("trials", job.Trials).AnErr("cause", err).Msg(string(job.State))
		if w.queue.next() == nil {
			debug.FreeOSMemory()
		}
	}
	return 0, nil
}

func (d *Daemon) checkWindow() error {
	if d.Window.Has(d.Now()) {
		return nil
	}
	return pause{fmt.Errorf("it is outside the window %s", d.Window)}
}

// judge gives the state in which an attempt leaves a job, and the reason to wait if there is one.
func (w *worker) judge(s *slot, err error, closing bool) (State, error) {
	_, paused := errors.AsType[pause](err)
	switch job := w.queue.read(s); {
	case err == nil:
		return Done, nil
	case closing, errors.Is(err, errPreempted), !job.State.Open():
		return Queued, nil
	case paused, errors.Is(err, db.ErrNotSaved):
		return Queued, err
	case job.ID != w.faulty || job.Trials > w.trials:
		w.faulty, w.faults, w.trials = job.ID, 0, job.Trials
	}
	if w.faults++; w.faults < maxFaults && !errors.Is(err, db.ErrUnusable) {
		return Queued, fmt.Errorf("job %d will be tried again, after: %w", w.faulty, err)
	}
	return Failed, nil
}
