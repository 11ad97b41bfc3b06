// Package holdout judges prediction by leaving each tuned shape out. A database
// goes in; what each way of choosing loses against the shape's winner comes out.
//
// Of this module it imports db, heuristics and scheduler.
package holdout

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// Method is a way of choosing a configuration for a shape that is not tuned.
type Method int

// The methods that are compared.
const (
	Predicted Method = iota
	Nearest
	ByRule
	methods
)

// Methods lists them.
var Methods = []Method{Predicted, Nearest, ByRule}

func (m Method) String() string { return [...]string{"predicted", "nearest", "default"}[m] }

// MarshalText writes the method's name.
func (m Method) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// Case is a tuned shape that has a neighbour, and what each method picks without it.
type Case struct {
	Entry db.Entry
	Picks [methods]scheduler.Config
	// Losses has the fraction by which each pick is slower than the winner: NaN if
	// it has not been timed, and +Inf if it failed.
	Losses [methods]float64
}

// Untimed reports whether a pick has no trial.
func (c *Case) Untimed() bool { return slices.ContainsFunc(c.Losses[:], math.IsNaN) }

// Cases lists a device's cases, and counts the tuned shapes with no other near them.
func Cases(store *db.Store, device scheduler.Device) (cases []Case, isolated int, err error) {
	table, err := store.Table(device)
	if err != nil {
		return nil, 0, err
	}
	entries, err := store.Entries(device.Name)
	if err != nil {
		return nil, 0, err
	}
	for _, e := range entries {
		if e.Winner == nil {
			continue
		}
		c := Case{Entry: e}
		if predicted, err := c.pick(store, table, device); err != nil {
			return nil, 0, err
		} else if !predicted {
			isolated++
			continue
		}
		if err := c.Score(store); err != nil {
			return nil, 0, err
		}
		cases = append(cases, c)
	}
	return cases, isolated, nil
}

func (c *Case) pick(store *db.Store, table *heuristics.Table, device scheduler.Device) (predicted bool, err error) {
	p, err := store.Problem(&c.Entry)
	if err != nil {
		return false, err
	}
	s, err := scheduler.New(p, device)
	if err != nil {
		return false, err
	}
	var near bool
	if c.Picks[Nearest], near = table.Nearest(s); !near {
		return false, nil
	}
	answer, err := table.Predict(s)
	if err != nil {
		return false, err
	}
	c.Picks[Predicted] = answer.Config
	if c.Picks[ByRule], err = heuristics.Default(s); s.Check(c.Picks[Nearest]) != nil {
		c.Picks[Nearest] = c.Picks[ByRule]
	}
	return true, err
}

// Score works out the losses, from the trials of the case's entry.
func (c *Case) Score(store *db.Store) error {
	trials, err := store.Latest(&c.Entry)
	for m, pick := range c.Picks {
		c.Losses[m] = math.NaN()
		if i := slices.IndexFunc(trials, func(t *db.Trial) bool { return t.Config == pick }); i >= 0 {
			c.Losses[m] = max(trials[i].Cost()/c.Entry.Winner.Micros-1, 0)
		}
	}
	return err
}

// Summary is a method's losses, as fractions.
type Summary struct {
	Method Method  `json:"method"`
	Mean   float64 `json:"mean_loss"` // geometric
	Worst  float64 `json:"worst_loss"`
	// WorstAt is the problem with that loss.
	WorstAt string `json:"worst_at"`
	// Failed counts the picks that failed, which are in neither figure.
	Failed int `json:"failed"`
}

// Summarize takes cases that are not [Case.Untimed].
func Summarize(cases []Case, m Method) Summary {
	s := Summary{Method: m}
	var ratios []float64
	for _, c := range cases {
		if loss := c.Losses[m]; math.IsInf(loss, 1) {
			s.Failed++
		} else if ratios = append(ratios, 1+loss); loss > s.Worst || s.WorstAt == "" {
			s.Worst, s.WorstAt = loss, c.Entry.Label.String()
		}
	}
	if ratios != nil {
		s.Mean = stat.GeometricMean(ratios, nil) - 1
	}
	return s
}
