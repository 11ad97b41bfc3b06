package daemon

import (
	"fmt"
	"slices"
	"time"

	"github.com/autotune-dev/autotune/db"
)

// These are for a database that no process has.

// StatusOf reads its status.
func StatusOf(store *db.Store) (Status, error) {
	jobs, err := storedJobs(store)
	if err != nil {
		return Status{}, err
	}
	wishes, err := store.Wanted[wish]().All()
	return Status{Process: NoProcess, Wanted: len(wishes), Jobs: recent(jobs)}, err
}

// JobOf reads one of its jobs, and the results if there are any.
func JobOf(store *db.Store, id ID) (Job, *Results, error) {
	jobs, err := storedJobs(store)
	if err != nil {
		return Job{}, nil, err
	}
	i := slices.IndexFunc(jobs, func(job Job) bool { return job.ID == id })
	if i < 0 {
		return Job{}, nil, errorOf(fmt.Errorf("job %d: %w", id, errNoJob))
	}
	results, err := store.Results[Results]().Get(id.key())
	return jobs[i], results, err
}

// CancelIn cancels one of its jobs. The store is open for writing.
func CancelIn(store *db.Store, id ID) (Job, error) {
	q, err := openQueue(store)
	if err != nil {
		return Job{}, err
	}
	s, err := q.find(id)
	if err != nil {
		return Job{}, err
	}
	err = q.cancel(s, time.Now())
	return s.Job, err
}
