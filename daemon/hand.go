package daemon

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/rpc"
	"time"

	"github.com/rs/zerolog"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/workload"
)

// Hand carries out one attempt at a job, in a process of its own. So it can run at a
// low priority, which keeps lookups quick; its crash ends neither the daemon nor the
// queue; and a daemon that waits holds no memory of the card's or the compiler's.
type Hand struct {
	Open func(context.Context, gpu.Options) ([]measure.Device, error)
	Log  zerolog.Logger
}

var errContended = pause{errors.New("another process is using the card")}

// Work asks the [Foreman] at the other end of a link what to do, and reports to it.
// When ctx ends, it stores what it has.
func (h Hand) Work(ctx context.Context, link io.ReadWriteCloser) error {
	client := rpc.NewClient(link)
	defer client.Close()
	var task Task
	if err := client.Call("Foreman.Task", true, &task); err != nil {
		return err
	}
	results, err := h.attempt(ctx, client, task)
	var outcome Outcome
	if err != nil {
		outcome.Error = err.Error()
		_, outcome.Paused = errors.AsType[pause](err)
	}
	if outcome.Results, err = json.Marshal(results); err != nil {
		return err
	}
	return client.Call("Foreman.Finish", outcome, new(bool))
}

func (h Hand) attempt(ctx context.Context, client *rpc.Client, task Task) (_ *Results, err error) {
	devices, err := h.Open(ctx, task.Job.Settings.Options())
	if err != nil {
		return nil, pause{err}
	}
	defer func() { err = errors.Join(err, measure.Close(devices)) }()
	check := func() error {
		for _, device := range devices {
			if !task.ShareCard && device.Contended() {
				return errContended
			}
		}
		return nil
	}
	if err := check(); err != nil {
		return nil, err
	}
	store := db.Borrow(task.Path, client)
	order, err := store.Orders[Order]().Get(task.Job.ID.key())
	if err != nil || order == nil {
		return nil, cmp.Or(err, errors.New("its order is lost"))
	}
	problems := make([]workload.Problem, len(order.Problems))
	if err := order.load(ctx, func(i int, p workload.Problem) { problems[i] = p }); err != nil {
		return nil, err
	}
	problems = workload.Distinct(problems)
	if err := client.Call("Foreman.Begin", len(problems), new(bool)); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(every(ctx, glance, check)) }()
	return tune(ctx, store, devices, problems, task.Job, h.Log, func(step Step) {
		if err := client.Call("Foreman.Step", step, new(bool)); err != nil {
			stop(err)
		}
	})
}

// every calls check until that fails or ctx ends.
func every(ctx context.Context, period time.Duration, check func() error) (err error) {
	for ticks := time.Tick(period); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			err = check()
		}
	}
	return err
}
