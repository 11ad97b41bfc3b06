package daemon

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
)

// Client talks to the process that has a database, through its socket.
type Client struct {
	path string
	http *http.Client
}

// NewClient does not connect yet.
func NewClient(path string) *Client { return &Client{path, db.Client(path)} }

// ErrGone says that no process answered.
var ErrGone = errors.New("no answer from the process that had the database")

func (c *Client) call[T any](ctx context.Context, patience time.Duration, method, path string, body []byte) (result T, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, db.Origin+path, bytes.NewReader(body))
	if err != nil {
		return result, 0, err
	}
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return result, 0, fmt.Errorf("%s: %w: is it stopped? (%w)", c.path, ErrGone, errors.Unwrap(err))
	}
	if status = response.StatusCode; status < http.StatusBadRequest {
		err := json.Unmarshal(body, &result)
		return result, status, err
	}
	failure := &Error{Status: status, Message: response.Status}
	_ = json.Unmarshal(body, failure) // without a message, there is the status
	return result, status, failure
}

func (c *Client) get[T any](ctx context.Context, patience time.Duration, path string) (T, error) {
	result, _, err := c.call[T](ctx, patience, http.MethodGet, path, nil)
	return result, err
}

// Status says what the process is doing.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return c.get[Status](ctx, db.Patience, "/v1/status")
}

// Query asks for a problem's parameters. If they are not tuned, it is counted.
func (c *Client) Query(ctx context.Context, q Query) (answer.Result, error) {
	body, err := json.Marshal(q)
	if err != nil {
		return answer.Result{}, err
	}
	result, _, err := c.call[answer.Result](ctx, db.Patience, http.MethodPost, "/v1/query", body)
	return result, err
}

// Submit queues a job. If one with the same order is open, it returns that, and false.
func (c *Client) Submit(ctx context.Context, order *Order) (job Job, added bool, err error) {
	const patience = 5 * time.Minute // every fusion is run, to check it
	body, err := json.Marshal(order)
	if err != nil {
		return job, false, err
	}
	job, status, err := c.call[Job](ctx, patience, http.MethodPost, "/v1/jobs", body)
	return job, status == http.StatusCreated, err
}

// Job returns when a job ends, or after a wait.
func (c *Client) Job(ctx context.Context, id ID, wait time.Duration) (Job, error) {
	return c.get[Job](ctx, wait+db.Patience, fmt.Sprintf("/v1/jobs/%d?wait=%dms", id, wait.Milliseconds()))
}

// Cancel ends a job. Its trials are kept.
func (c *Client) Cancel(ctx context.Context, id ID) (Job, error) {
	job, _, err := c.call[Job](ctx, maxWait+db.Patience, http.MethodDelete, fmt.Sprint("/v1/jobs/", id), nil)
	return job, err
}

// Results returns nil for a job that has none.
func (c *Client) Results(ctx context.Context, id ID) (*Results, error) {
	results, status, err := c.call[*Results](ctx, maxWait+db.Patience, http.MethodGet, fmt.Sprintf("/v1/jobs/%d/results", id), nil)
	if status == http.StatusConflict {
		return nil, nil
	}
	return results, err
}

// Follow tells heed of a job until it ends. It waits a minute for a daemon that is restarted.
func (c *Client) Follow(ctx context.Context, id ID, heed func(Job)) (Job, error) {
	const refresh = 200 * time.Millisecond
	for heard := time.Now(); ; {
		switch job, err := c.Job(ctx, id, refresh); {
		case ctx.Err() != nil:
			return job, ctx.Err()
		case errors.Is(err, ErrGone) && time.Since(heard) < time.Minute:
			time.Sleep(refresh)
		case err != nil:
			return job, err
		default:
			if heed(job); !job.State.Open() {
				return job, nil
			}
			heard = time.Now()
		}
	}
}
