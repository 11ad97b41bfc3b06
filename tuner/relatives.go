package tuner

import (
	"cmp"
	"slices"
	"sync"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
)

// What sets two problems apart, in the unit of [heuristics.Distance].
const (
	otherCard   = 1.5
	otherFusion = 1 // of the same op: another type, say
	otherOp     = 3
	// A search starts from the nearest few within reach.
	reach, nearestFew = 12, 4
)

// relatives finds the tuned problems, on any card, that are most like a given one.
type relatives struct {
	store *db.Store

	mutex   sync.Mutex
	loaded  bool
	entries map[uint32]relative // by ID
	forms   map[fusion.Hash]*scheduler.Scheduler
}

type relative struct {
	*db.Entry
	card *scheduler.Device
}

// kin is what a relative has to tell.
type kin struct {
	search.Sample
	winner scheduler.Config
}

func newRelatives(store *db.Store) *relatives {
	return &relatives{store: store, entries: map[uint32]relative{}, forms: map[fusion.Hash]*scheduler.Scheduler{}}
}

// add tells of an entry that has just been worked on.
func (r *relatives) add(card scheduler.Device, e db.Entry) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.entries[e.ID] = relative{&e, &card}
}

func (r *relatives) load() error {
	cards, err := r.store.Devices()
	if err != nil {
		return err
	}
	for _, card := range cards {
		entries, err := r.store.Entries(card.Name)
		if err != nil {
			return err
		}
		for i, e := range entries {
			r.entries[e.ID] = relative{&entries[i], &card}
		}
	}
	r.loaded = true
	return nil
}

// form analyses an entry's fusion, at the shape of whichever entry first asks.
func (r *relatives) form(e relative) (*scheduler.Scheduler, error) {
	if s := r.forms[e.Fusion]; s != nil {
		return s, nil
	}
	p, err := r.store.Problem(e.Entry)
	if err != nil {
		return nil, err
	}
	r.forms[e.Fusion], err = scheduler.New(p, *e.card)
	return r.forms[e.Fusion], err
}

// nearest never mixes simulated times with measured ones.
func (r *relatives) nearest(s *scheduler.Scheduler, self *db.Entry) (found []kin, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.loaded {
		if err := r.load(); err != nil {
			return nil, err
		}
	}
	type candidate struct {
		relative
		distance float64
	}
	var near []candidate
	for _, e := range r.entries {
		if e.ID == self.ID || e.Winner == nil || e.card.Simulated != s.Device.Simulated || len(e.Shape) != len(self.Shape) {
			continue
		}
		form, err := r.form(e)
		if err != nil {
			return nil, err
		}
		distance := heuristics.Distance(self.Shape, e.Shape, s.Reduced)
		if e.Device != self.Device {
			distance += otherCard
		}
		if e.Label.Op != self.Label.Op {
			distance += otherOp
		} else if e.Fusion != self.Fusion {
			distance += otherFusion
		}
		if form.Reduced == s.Reduced && form.Normalizes == s.Normalizes && distance <= reach {
			near = append(near, candidate{e, distance})
		}
	}
	slices.SortFunc(near, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.ID, b.ID)) })
	for _, c := range near[:min(len(near), nearestFew)] {
		sample, err := r.sample(c.relative)
		if err != nil {
			return nil, err
		}
		found = append(found, kin{sample, c.Winner.Config})
	}
	return found, nil
}

func (r *relatives) sample(e relative) (sample search.Sample, err error) {
	p, err := r.store.Problem(e.Entry)
	if err != nil {
		return sample, err
	}
	s, err := scheduler.New(p, *e.card)
	if err != nil {
		return sample, err
	}
	trials, err := r.store.Latest(e.Entry)
	return sampleOf(s, trials), err
}

func sampleOf(s *scheduler.Scheduler, trials []*db.Trial) (sample search.Sample) {
	var configs []scheduler.Config
	for _, t := range trials {
		if s.Check(t.Config) == nil { // an older release may have allowed more
			configs, sample.Costs = append(configs, t.Config), append(sample.Costs, t.Cost())
		}
	}
	if configs != nil {
		sample.Space = describe(s, configs)
	}
	return sample
}
