package daemon

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/tuner"
)

// State is where a job stands.
type State string

// The states. A job that is paused is queued again.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Open reports whether there is more to come.
func (s State) Open() bool { return s == Queued || s == Running }

// ID numbers jobs from 1, in the order in which they came. A `tune` that works by itself is job 0.
type ID uint64

func (id ID) key() []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

// Job is an order's progress.
type Job struct {
	ID    ID    `json:"id"`
	State State `json:"state"`
	// Idle marks a job that the daemon gave itself, for a shape that was asked for.
	Idle bool `json:"idle,omitzero"`
	// Digest identifies its order.
	Digest   fusion.Hash `json:"digest"`
	Settings Settings    `json:"settings"`
	// Device is the one that its order names, if that names one.
	Device    string    `json:"device,omitzero"`
	Submitted time.Time `json:"submitted"`
	Ended     time.Time `json:"ended,omitzero"`

	Problems int `json:"problems"`
	// Finished counts the problems that need no more, and Progress goes from 0 to 1.
	Finished int     `json:"finished"`
	Progress float64 `json:"progress"`
	Trials   int     `json:"trials"`
	// Spent is the time for which it has had the card.
	Spent Duration `json:"spent"`
	// Problem is the one that was last worked on, or else its first.
	Problem string `json:"problem"`
	// Waiting is why a queued job is not running, if that is not just its turn.
	Waiting string `json:"waiting,omitzero"`
	Error   string `json:"error,omitzero"`
}

// Results is what a job came to.
type Results struct {
	Device   scheduler.Device `json:"device"`
	Problems []Result         `json:"problems"`
}

// Result is a problem's. For a range, the winner is its largest size's.
type Result struct {
	script.Label
	Device string            `json:"device"`
	Timing heuristics.Source `json:"timing"`
	*heuristics.Tuned
	export.Speed
	New    int          `json:"new_trials"`
	Stored int          `json:"stored_trials"`
	Failed int          `json:"failed_trials"`
	Range  *RangeResult `json:"range,omitzero"`
	Error  string       `json:"error,omitzero"`
}

// RangeResult is a range's kernels and rules.
type RangeResult struct {
	*heuristics.Range
	Sizes [][]int64 `json:"sizes"`
	Loss  float64   `json:"loss"`
}

func resultOf(card scheduler.Device, o tuner.Outcome) Result {
	r := Result{Label: o.Problem.Label, Device: card.Name, Timing: heuristics.Untimed, New: o.New, Stored: o.Stored, Failed: o.Failed}
	switch {
	case o.Err != nil:
		r.Error = o.Err.Error()
	case o.Entry == nil || o.Entry.Winner == nil:
		r.Error = "this run ended before it"
	default:
		r.Timing, r.Tuned = heuristics.SourceOf(card), &o.Entry.Winner.Tuned
		r.Speed = export.SpeedOf(o.Entry, card, r.Micros)
		if o.Range != nil {
			r.Range = &RangeResult{&o.Range.Range, o.Range.Sizes, o.Range.Loss}
		}
	}
	return r
}

// Err names the first problem that has no winner, if there is one.
func (r *Results) Err() error {
	var untuned []*Result
	for i := range r.Problems {
		if r.Problems[i].Error != "" {
			untuned = append(untuned, &r.Problems[i])
		}
	}
	if untuned == nil {
		return nil
	}
	return fmt.Errorf("%d of %d problems were not tuned; %s: %s", len(untuned), len(r.Problems), untuned[0].Label, untuned[0].Error)
}
