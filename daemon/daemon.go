// Package daemon is the process that holds a database open for writing. It works
// through a durable queue of jobs, and answers an HTTP API meanwhile. A `tune`
// that works by itself is one too, with a single job and no queue.
// docs/overnight.md and docs/api.md describe it.
//
// It may import any package of this module but cli.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload"
)

// Config is all that a daemon is given.
type Config struct {
	Store *db.Store
	// Device is the cards as --device names them, and Card is what they are.
	Device string
	Card   scheduler.Device
	// Hire runs a [Hand] on a link, and asks it to stop when the context ends. It is
	// nil in a process that takes no jobs.
	Hire func(context.Context, *os.File) error

	Window Window
	// ShareCard goes on working while another process uses the card.
	ShareCard bool
	// IdleLimit is the most shapes to tune unasked in any 24 hours.
	IdleLimit int
	// Retry is the time between looks at a card that is taken, or a disk that is full.
	Retry time.Duration

	Version string
	Log     zerolog.Logger
	Now     func() time.Time // time.Now, if it is nil
}

// Daemon is safe for concurrent use.
type Daemon struct {
	Config
	started time.Time
	queue   *queue
	wanted  *wanted
	answers *answers
	metrics *metrics
	paused  atomic.Pointer[string]
}

// New reads the queue.
func New(config Config) (d *Daemon, err error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	d = &Daemon{Config: config, started: config.Now(), answers: newAnswers(config.Store)}
	d.paused.Store(new(""))
	if d.queue, err = openQueue(d.Store); err != nil {
		return nil, err
	}
	d.wanted, err = openWanted(d.Store)
	d.metrics = newMetrics(d)
	return d, err
}

var errTakesNoJobs = errors.New("takes no other jobs: wait for it, give another --db, or use `autotune serve`")

// submit checks an order, and queues it.
func (d *Daemon) submit(ctx context.Context, order *Order) (job Job, added bool, err error) {
	switch err := order.Check(); {
	case d.Hire == nil:
		return job, false, fmt.Errorf("a `tune` (process %d) has %s, and %w", os.Getpid(), d.Store.Path(), errTakesNoJobs)
	case err != nil:
		return job, false, err
	case !d.isOwn(order.Device):
		return job, false, answer.Bad("device", "the daemon tunes on %s, and not on %q", d.Device, order.Device)
	case order.Cache == Warm && d.Card.Name == d.Device:
		return job, false, ErrColdOnly
	}
	err = order.load(ctx, func(i int, p workload.Problem) {
		if i == 0 {
			job.Problem = p.Label.String()
		}
	})
	if err != nil {
		return job, false, err
	}
	if job, added, err = d.queue.add(Job{Submitted: d.Now(), Problem: job.Problem, Device: order.Device}, order); added {
		d.Log.Info().Uint64("job", uint64(job.ID)).Int("problems", job.Problems).Msg("queued")
	}
	return job, added, err
}

// ErrColdOnly refuses a warm cache.
var ErrColdOnly = answer.Bad("cache", "the simulator models a cold L2 only")

func (d *Daemon) isOwn(device string) bool {
	_, named := answer.Named([]scheduler.Device{d.Card, {Name: d.Device}}, device)
	return named || device == "" || device == answer.Auto
}

// Process is the kind of process that has a database.
type Process string

// The kinds.
const (
	NoProcess    Process = "none"
	TuneProcess  Process = "tune"
	ServeProcess Process = "serve"
)

// Status is what is being done with a database.
type Status struct {
	Process Process   `json:"process"`
	PID     int       `json:"pid,omitzero"`
	Version string    `json:"version,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	Device  string    `json:"device,omitzero"`
	Window  string    `json:"window,omitzero"`
	// Paused is why no job runs, if one could.
	Paused string `json:"paused,omitzero"`
	// Wanted counts the shapes that were asked for, and are not tuned.
	Wanted int `json:"wanted"`
	// Jobs has those that are open, and the last few that have ended.
	Jobs []Job `json:"jobs"`
}

func (d *Daemon) status() Status {
	s := Status{
		Process: ServeProcess, PID: os.Getpid(), Version: d.Version, Since: d.started, Device: d.Card.Name,
		Window: d.Window.String(), Paused: *d.paused.Load(), Wanted: d.wanted.count(), Jobs: recent(d.jobs()),
	}
	if d.Hire == nil {
		s.Process = TuneProcess
	}
	return s
}

func recent(jobs []Job) (shown []Job) {
	const few = 5
	ended := 0
	for _, job := range jobs {
		if !job.State.Open() {
			ended++
		}
	}
	for _, job := range jobs {
		if !job.State.Open() {
			if ended--; ended >= few {
				continue
			}
		}
		shown = append(shown, job)
	}
	return shown
}

func (d *Daemon) jobs() []Job {
	jobs := d.queue.list()
	for i := range jobs {
		jobs[i] = d.explained(jobs[i])
	}
	return jobs
}

func (d *Daemon) explained(job Job) Job {
	if job.State == Queued {
		job.Waiting = *d.paused.Load()
	}
	return job
}
