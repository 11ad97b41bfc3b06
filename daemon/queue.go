package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/autotune-dev/autotune/db"
)

// The most jobs that may wait, and that are kept after they end.
const maxOpenJobs, keptJobs = 10_000, 1000

var (
	errNoJob     = errors.New("there is no such job")
	errQueueFull = fmt.Errorf("the queue is full, with %d jobs", maxOpenJobs)
	errCancelled = errors.New("the job was cancelled, and its trials are stored")
	errPreempted = errors.New("a user's job goes first")
)

// queue has the jobs in memory, as they are in the database but for their progress.
type queue struct {
	store *db.Store
	// arrival hears of new jobs.
	arrival chan struct{}

	mutex sync.Mutex
	slots []*slot // by ID
}

type slot struct {
	Job
	// stop is not nil while the job has the card.
	stop context.CancelCauseFunc
	// settled is closed once the job has ended and its results are stored.
	settled chan struct{}
}

func newSlot(job Job) *slot {
	s := &slot{Job: job, settled: make(chan struct{})}
	if !job.State.Open() {
		close(s.settled)
	}
	return s
}

// storedJobs lists the jobs as a daemon that starts finds them.
func storedJobs(store *db.Store) ([]Job, error) {
	jobs, err := store.Jobs[Job]().All()
	for i := range jobs {
		if jobs[i].State == Running {
			jobs[i].State = Queued
		}
	}
	return jobs, err
}

func openQueue(store *db.Store) (*queue, error) {
	q := &queue{store: store, arrival: make(chan struct{}, 1)}
	jobs, err := storedJobs(store)
	for _, job := range jobs {
		q.slots = append(q.slots, newSlot(job))
	}
	return q, err
}

// add queues a job, unless an open one has the same order. It makes some other changes along with it.
func (q *queue) add(job Job, order *Order, also ...db.Change) (_ Job, added bool, err error) {
	job.State, job.Digest, job.Settings, job.Problems = Queued, order.digest(), order.Settings, len(order.Problems)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	open := 0
	for _, s := range q.slots {
		if job.ID = s.ID; !s.State.Open() {
			continue
		}
		if open++; s.Digest == job.Digest && s.Idle == job.Idle {
			return s.Job, false, nil
		}
	}
	if job.ID++; open >= maxOpenJobs {
		return job, false, errQueueFull
	}
	// The last day's idle jobs stay, since they count against the limit.
	kept, surplus := []*slot{}, len(q.slots)-open-keptJobs
	for _, s := range q.slots {
		if surplus <= 0 || s.State.Open() || s.Idle && job.Submitted.Sub(s.Submitted) < day {
			kept = append(kept, s)
			continue
		}
		surplus--
		also = append(also, q.store.Jobs[Job]().Delete(s.ID.key()), q.store.Results[Results]().Delete(s.ID.key()))
	}
	if err := q.store.Apply(append(also, q.save(job), q.store.Orders[*Order]().Put(job.ID.key(), order))...); err != nil {
		return job, false, err
	}
	q.slots = slices.Concat(kept, []*slot{newSlot(job)})
	for _, s := range q.slots {
		if s.Idle && s.stop != nil && !job.Idle {
			s.stop(errPreempted)
		}
	}
	select {
	case q.arrival <- struct{}{}:
	default:
	}
	return job, true, nil
}

func (q *queue) save(job Job) db.Change { return q.store.Jobs[Job]().Put(job.ID.key(), job) }

func (q *queue) list() []Job {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	jobs := make([]Job, len(q.slots))
	for i, s := range q.slots {
		jobs[i] = s.Job
	}
	return jobs
}

func (q *queue) find(id ID) (*slot, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if i, found := slices.BinarySearchFunc(q.slots, id, func(s *slot, id ID) int { return cmp.Compare(s.ID, id) }); found {
		return q.slots[i], nil
	}
	return nil, fmt.Errorf("job %d: %w", id, errNoJob)
}

// update changes a job in memory, and returns it.
func (q *queue) update(s *slot, change func(*Job)) Job {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	change(&s.Job)
	return s.Job
}

func (q *queue) read(s *slot) Job { return q.update(s, func(*Job) {}) }

// next is the oldest of the users' jobs, or else of the idle ones, or nil.
func (q *queue) next() *slot {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.first()
}

func (q *queue) first() (idle *slot) {
	for _, s := range q.slots {
		if s.State == Queued && !s.Idle {
			return s
		} else if s.State == Queued && idle == nil {
			idle = s
		}
	}
	return idle
}

// begin gives a job the card, if it is still next.
func (q *queue) begin(s *slot, stop context.CancelCauseFunc) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.first() != s {
		return false
	}
	s.State, s.stop = Running, stop
	return true
}

// beginUnqueued adds the job of a `tune` that works by itself. It is never stored.
func (q *queue) beginUnqueued(job Job, stop context.CancelCauseFunc) *slot {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	s := newSlot(job)
	s.stop, q.slots = stop, slices.Insert(q.slots, 0, s)
	return s
}

// checkpoint stores a job's progress, which has the time that its budget is charged.
func (q *queue) checkpoint(s *slot) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if s.State != Running {
		return nil
	}
	return q.store.Apply(q.save(s.Job))
}

// leave takes the card from a job, which is to be in a new state. If that cannot be
// stored it is queued again, and will find its trials made.
func (q *queue) leave(s *slot, state State, cause error, results *Results, now time.Time) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	running := s.stop != nil
	if s.stop = nil; !s.State.Open() { // it was cancelled
		if !running {
			return nil
		}
		defer close(s.settled)
		return q.store.Apply(q.save(s.Job), q.store.Results[*Results]().Put(s.ID.key(), results))
	}
	if s.State = Queued; state == Queued {
		return q.store.Apply(q.save(s.Job))
	}
	var also []db.Change
	if results != nil {
		also = append(also, q.store.Results[*Results]().Put(s.ID.key(), results))
	}
	return q.end(s, state, cause, now, also...)
}

func (q *queue) end(s *slot, state State, cause error, now time.Time, also ...db.Change) error {
	job := s.Job
	if job.State, job.Ended = state, now; cause != nil {
		job.Error = cause.Error()
	}
	if job.ID != 0 {
		if err := q.store.Apply(append(also, q.save(job), q.store.Orders[Order]().Delete(job.ID.key()))...); err != nil {
			return err
		}
	}
	if s.Job = job; s.stop == nil {
		close(s.settled)
	} else {
		s.stop(errCancelled)
	}
	return nil
}

// cancel does nothing to a job that has ended.
func (q *queue) cancel(s *slot, now time.Time) error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !s.State.Open() {
		return nil
	}
	return q.end(s, Cancelled, nil, now)
}
