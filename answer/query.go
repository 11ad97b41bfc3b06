// Package answer is what a database tells its readers: the parameters for a
// problem, and its winners in each format. The command line and the API both
// come here, so they say the same.
//
// Of this module it imports db, export and what they import.
package answer

import (
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// Result answers a query.
type Result struct {
	script.Label
	Device string `json:"device"`
	heuristics.Answer
	export.Speed
	Top []Ranked `json:"top,omitzero"`
	// BasedOn and Range are what a prediction rests on.
	BasedOn []Basis `json:"based_on,omitzero"`
	Range   string  `json:"range,omitzero"`
	// Stale says what has changed since the trials that it rests on were timed.
	Stale       string   `json:"stale,omitzero"`
	Explanation []string `json:"explanation,omitzero"`
}

// Ranked is one of a problem's best configurations.
type Ranked struct {
	heuristics.Tuned
	export.Speed
}

// Wanting reports whether tuning the problem would give a better-founded answer.
func (r *Result) Wanting() bool {
	return r.Match != heuristics.Exact && r.Range == "" || r.Match == heuristics.Exact && r.Stale != ""
}

// Detail is how much a query asks for.
type Detail struct {
	// Top is the number of configurations to list, if it is more than 1.
	Top     int  `json:"top,omitzero"`
	Explain bool `json:"explain,omitzero"`
}

// Query reads only the entries near a problem, however large the database is.
func Query(store *db.Store, device scheduler.Device, program *script.Program, detail Detail) (Result, error) {
	r := Result{Label: program.Label, Device: device.Name}
	s, err := scheduler.New(program.Problem, device)
	if err != nil {
		return r, err
	}
	v, err := store.Vicinity(s)
	if err != nil {
		return r, err
	}
	if r.Answer, err = v.Table.Lookup(program.Problem); err != nil {
		return r, err
	}
	r.BasedOn = basesOf(r.Prediction, v)
	tuned := rangeOf(r.Prediction, v)
	if tuned != nil {
		r.Range = tuned.Label.Shape
	}
	if r.Match != heuristics.ByRule {
		if r.Stale, err = stalenessOf(store, device, v, tuned); err != nil {
			return r, err
		}
	}
	if r.Stale != "" && s.Check(r.Config) != nil {
		r.Answer = heuristics.Answer{Match: heuristics.ByRule, Timing: heuristics.Untimed}
		r.Stale += ", and its winner is no longer legal"
		r.Config, err = heuristics.Default(s)
		return r, err
	}
	if detail.Explain {
		r.Explanation = explain(r, v, device)
	}
	if v.Own == nil {
		return r, nil
	}
	if r.Speed = export.SpeedOf(v.Own, device, r.Micros); detail.Top <= 1 {
		return r, nil
	}
	best, err := store.Top(v.Own, detail.Top)
	for _, t := range best {
		r.Top = append(r.Top, Ranked{t, export.SpeedOf(v.Own, device, t.Micros)})
	}
	return r, err
}

// stalenessOf looks at all that an answer rests on: its own entry, or else the
// nearest and perhaps a range.
func stalenessOf(store *db.Store, device scheduler.Device, v db.Vicinity, tuned *db.Range) (why string, err error) {
	if v.Own != nil {
		return store.Staleness(v.Own, device)
	} else if tuned != nil {
		why, err = store.RangeStaleness(tuned)
	}
	for i := 0; i < len(v.Near) && why == "" && err == nil; i++ {
		if e := &v.Near[i]; e.Winner != nil && (tuned == nil || within(e.Shape, tuned)) {
			why, err = store.Staleness(e, device)
		}
	}
	return why, err
}

// within is true, too, for a shape of one of the range's faces.
func within(shape fusion.Shape, r *db.Range) bool {
	for axis, extent := range shape {
		if len(shape) == len(r.Lo) && (extent < r.Lo[axis] || extent > r.Hi[axis]) {
			return false
		}
	}
	return true
}
