// Package heuristics answers which configuration to use for a problem: the one
// that was tuned for it, one predicted from tuned shapes near it, or else the one
// that a rule picks. It needs no cgo, no GPU and no database.
//
// Of this module it imports only fusion and scheduler.
package heuristics

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Match says what an answer rests on.
type Match string

// The kinds of match.
const (
	Exact     Match = "exact"
	Predicted Match = "predicted"
	ByRule    Match = "default"
)

// Source says where a time comes from.
type Source string

// The sources of a time.
const (
	Measured  Source = "measured"
	Simulated Source = "simulated"
	Untimed   Source = "none"
)

// SourceOf is the source of the times taken on a device.
func SourceOf(d scheduler.Device) Source {
	if d.Simulated {
		return Simulated
	}
	return Measured
}

// Tuned is a configuration with its time.
type Tuned struct {
	Config scheduler.Config `json:"config"`
	// Micros is the median time of a launch, and Lo to Hi its confidence interval.
	Micros float64 `json:"time_us,omitzero"`
	Lo     float64 `json:"time_lo_us,omitzero"`
	Hi     float64 `json:"time_hi_us,omitzero"`
	// Disturbed reports whether the card was throttled, or had another user.
	Disturbed bool `json:"disturbed,omitzero"`
}

// Answer is the result of a lookup. Only an exact one has a time.
type Answer struct {
	Tuned
	Match  Match  `json:"match"`
	Timing Source `json:"timing"`
	// Prediction is nil unless the match is Predicted.
	*Prediction
}

// Prediction is what a predicted answer rests on.
type Prediction struct {
	// BasedOn is the tuned shapes that had a say, nearest first.
	BasedOn []Basis `json:"based_on"`
	// Range is the tuned range whose rule picked the kernel, if one did. It is the
	// table's own, and must not be changed.
	Range *Range `json:"-"`
}

// Basis is one tuned shape's part in a prediction.
type Basis struct {
	Shape    fusion.Shape `json:"canonical_shape"`
	Distance float64      `json:"distance"`
	// Weight is its share of the say.
	Weight float64 `json:"weight"`
	// Backs is the configuration of its own that stands for the answer, and Loss the
	// fraction by which that is slower than its winner. Both are zero if none does.
	Backs scheduler.Config `json:"backs,omitzero"`
	Loss  float64          `json:"loss,omitzero"`
}

// Table is what has been tuned on one device, so its answers never rest on
// another's times. It is immutable, and safe for concurrent use.
type Table struct {
	device   scheduler.Device
	winners  map[fusion.Key]winner
	families map[familyKey]*family
	// configs has each configuration of the families once, and styles the index of
	// the first that differs from it only in its tile.
	configs []scheduler.Config
	styles  []int32
}

// winner is a [Tuned], small enough to lie in the map itself.
type winner struct {
	micros, lo, hi float64
	config         int32
	disturbed      bool
}

// family is the tuned shapes and ranges of one fusion.
type family struct {
	shapes tree
	ranges []ranged
	// analysed spares a lookup the analysis of the graph, which is most of its cost.
	analysed atomic.Pointer[scheduler.Scheduler]
}

// ranged is a range, or a face of one.
type ranged struct {
	*Range
	without fusion.Axes
}

type familyKey struct {
	fusion fusion.Hash
	rank   int
}

// NewTable makes a table, which keeps its arguments for itself.
func NewTable(device scheduler.Device, winners map[fusion.Key]Tuned, ranges ...Range) *Table {
	b := NewBuilder(device)
	for key, best := range winners {
		b.Add(key, best)
	}
	return b.Table(ranges...)
}

// Lookup answers for a problem. It does not allocate if the match is exact.
func (t *Table) Lookup(p *fusion.Problem) (Answer, error) {
	key := p.Key()
	if w, ok := t.winners[key]; ok {
		return Answer{Tuned: Tuned{t.configs[w.config], w.micros, w.lo, w.hi, w.disturbed}, Match: Exact, Timing: SourceOf(t.device)}, nil
	}
	f := cmp.Or(t.families[familyKey{key.Fusion, key.Rank}], new(family))
	s, err := f.analyse(p, t.device)
	if err != nil {
		return Answer{}, err
	}
	if answer, ok := f.dispatch(s); ok {
		return answer, nil
	}
	return t.Predict(s)
}

func (f *family) analyse(p *fusion.Problem, device scheduler.Device) (*scheduler.Scheduler, error) {
	if s := f.analysed.Load(); s != nil && s.Problem.Dynamic == p.Dynamic && s.Problem.Wide == p.Wide {
		return s.WithShape(p.Shape), nil
	}
	s, err := scheduler.New(p, device)
	f.analysed.Store(s)
	return s, err
}

// dispatch answers as an export of the family's ranges would.
func (f *family) dispatch(s *scheduler.Scheduler) (Answer, bool) {
	for _, r := range f.ranges {
		shape := r.unsqueeze(s.Problem.Shape, r.without)
		for rule := range r.Applying(shape) {
			if c := r.Kernels[rule.Kernel].Config; s.Check(c) == nil {
				upTo := rule.UpTo.Select(shape.Axes() &^ r.without)
				basis := Basis{Shape: slices.Clone(rule.UpTo), Distance: Distance(s.Problem.Shape, upTo, s.Reduced), Weight: 1, Backs: c}
				return predicted(c, &Prediction{[]Basis{basis}, r.Range}), true
			}
		}
	}
	return Answer{}, false
}

func predicted(c scheduler.Config, p *Prediction) Answer {
	return Answer{Config: c, Match: Predicted, Timing: Untimed, Prediction: p}
}

func byRule(s *scheduler.Scheduler) (Answer, error) {
	c, err := Default(s)
	return Answer{Config: c, Match: ByRule, Timing: Untimed}, err
}
