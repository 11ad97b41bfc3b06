package daemon

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"net"
	"net/rpc"
	"os"
	"sync"
	"syscall"
)

// Foreman is the daemon's end of the link to a [Hand]. It is exported for net/rpc.
type Foreman struct {
	daemon *Daemon
	slot   *slot
	stop   context.CancelCauseFunc

	mutex   sync.Mutex
	meter   *meter
	outcome *Outcome
}

// Task is what a hand is told.
type Task struct {
	Job       Job
	Path      string
	ShareCard bool
}

// Outcome is a hand's last word.
type Outcome struct {
	Results []byte // in JSON
	Error   string
	// Paused marks an error that will pass.
	Paused bool
}

// Task gives the job.
func (f *Foreman) Task(_ bool, task *Task) error {
	*task = Task{f.daemon.queue.read(f.slot), f.daemon.Store.Path(), f.daemon.ShareCard}
	return nil
}

// Begin says that the hand has the card, and so many distinct problems.
// It fails if another job has come first.
func (f *Foreman) Begin(problems int, _ *bool) error {
	if !f.daemon.queue.begin(f.slot, f.stop) {
		f.stop(errPreempted)
		return errPreempted
	}
	f.daemon.setPaused(nil)
	f.daemon.Log.Info().Uint64("job", uint64(f.slot.ID)).Msg("running")
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.meter = f.daemon.newMeter(f.slot, problems)
	return nil
}

// Step tells of progress.
func (f *Foreman) Step(step Step, _ *bool) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.meter.take(step)
	return nil
}

// Finish is the last call.
func (f *Foreman) Finish(outcome Outcome, _ *bool) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.outcome = &outcome
	return nil
}

// attempt has a hand work on a job, until that ends or must stop.
func (d *Daemon) attempt(ctx context.Context, s *slot) (results *Results, err error) {
	ours, theirs, err := link()
	if err != nil {
		return nil, pause{err}
	}
	ctx, stop := context.WithCancelCause(ctx)
	f, server := &Foreman{daemon: d, slot: s, stop: stop}, rpc.NewServer()
	if err := errors.Join(server.Register(f), d.Store.Lend(server, stop)); err != nil {
		panic(err) // their methods are of the right form
	}
	var helping sync.WaitGroup
	helping.Go(func() { server.ServeConn(ours) })
	helping.Go(func() { stop(every(ctx, glance, d.checkWindow)) })
	helping.Go(func() { stop(every(ctx, checkpointEvery, func() error { return d.queue.checkpoint(s) })) })
	err = d.Hire(ctx, theirs)
	cause := context.Cause(ctx)
	stop(nil)
	_, _ = theirs.Close(), ours.Close() // the other end may have done so
	if helping.Wait(); f.meter != nil {
		f.meter.stop()
	}
	if f.outcome == nil {
		return nil, cmp.Or(cause, err, errors.New("the job's process ended without a word"))
	}
	if err = json.Unmarshal(f.outcome.Results, &results); err != nil || f.outcome.Error == "" {
		return results, err
	}
	if err = errors.New(f.outcome.Error); f.outcome.Paused {
		err = pause{err}
	}
	return results, cmp.Or(cause, err)
}

func link() (ours net.Conn, theirs *os.File, err error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(ends[0]), "link"), os.NewFile(uintptr(ends[1]), "link")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}
