package daemon

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/workload"
)

// The most that is remembered of what was asked for. The least wanted go first.
const maxWishes, maxWishBytes = 10_000, 64 << 20

// Wish is a problem that was asked for, and is not tuned.
type Wish struct {
	script.Label
	Asked int       `json:"asked"`
	Last  time.Time `json:"last"`
}

type wish struct {
	Wish
	Key fusion.Hash `json:"key"`
	// Fusion and Shape are its problem's.
	Fusion fusion.Hash  `json:"fusion"`
	Shape  fusion.Shape `json:"canonical_shape"`
	// looked is the version at which it was last found wanting.
	looked  uint64
	Spec    script.Spec    `json:"spec"`
	Sources script.Sources `json:"sources,omitempty"`
}

func (w *wish) bytes() (n int) {
	for _, text := range w.Sources {
		n += len(text)
	}
	return n
}

// wanted counts in memory, so that a lookup never waits for the disk.
type wanted struct {
	store *db.Store

	mutex   sync.Mutex
	wishes  map[fusion.Hash]*wish
	changed map[fusion.Hash]bool
}

func openWanted(store *db.Store) (*wanted, error) {
	w := &wanted{store: store, wishes: map[fusion.Hash]*wish{}, changed: map[fusion.Hash]bool{}}
	stored, err := store.Wanted[wish]().All()
	for i := range stored {
		w.wishes[stored[i].Key] = &stored[i]
	}
	return w, err
}

func wishKey(p *fusion.Problem) fusion.Hash {
	return fusion.HashOf(p.Key().Fusion.String() + p.Shape.String())
}

func (w *wanted) note(q *question, now time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	known := w.wishes[q.wishKey]
	if known == nil {
		if len(w.wishes) >= 2*maxWishes {
			return
		}
		known = &wish{Label: q.label, Key: q.wishKey, Spec: q.Spec, Sources: q.Sources}
		known.Fusion, known.Shape, known.looked = q.key.Fusion, slices.Clone(q.key.Shape[:q.key.Rank]), w.store.Version(q.key).Own
		w.wishes[q.wishKey] = known
	}
	known.Asked, known.Last, w.changed[q.wishKey] = known.Asked+1, now, true
}

func (w *wanted) count() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.wishes)
}

// ranked has the most wanted first, and of equals the latest.
func (w *wanted) ranked() []wish {
	w.mutex.Lock()
	wishes := make([]wish, 0, len(w.wishes))
	for _, known := range w.wishes {
		wishes = append(wishes, *known)
	}
	w.mutex.Unlock()
	slices.SortFunc(wishes, func(a, b wish) int { return cmp.Or(b.Asked-a.Asked, b.Last.Compare(a.Last)) })
	return wishes
}

func (w *wanted) forget(key fusion.Hash) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.wishes, key)
	w.changed[key] = true
}

// save drops what is beyond the limits, and stores what has changed. Calls must not overlap.
func (w *wanted) save() error {
	w.mutex.Lock()
	changed := w.changed
	w.changed = map[fusion.Hash]bool{}
	w.mutex.Unlock()
	if len(changed) == 0 {
		return nil
	}
	var changes []db.Change
	shelf, bytes := w.store.Wanted[wish](), 0
	gone := maps.Clone(changed)
	for i, known := range w.ranked() {
		if bytes += known.bytes(); i >= maxWishes || bytes > maxWishBytes {
			w.forget(known.Key)
		} else if delete(gone, known.Key); changed[known.Key] {
			changes = append(changes, shelf.Put(known.Key[:], known))
		}
	}
	for key := range gone {
		changes = append(changes, shelf.Delete(key[:]))
	}
	err := w.store.Apply(changes...)
	if err != nil {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		maps.Copy(w.changed, changed)
	}
	return err
}

// forgetGranted drops the wishes for problems that have been tuned.
func (d *Daemon) forgetGranted() {
	for _, w := range d.wanted.ranked() {
		key := fusion.KeyOf(w.Fusion, w.Shape)
		if d.Store.Version(key).Own == w.looked {
			continue
		}
		// One that cannot be read now is looked at again before it is tuned.
		if e, _ := d.Store.Find(d.Card.Name, key); e != nil && e.Confirmed() {
			if stale, _ := d.Store.Staleness(e, d.Card); stale == "" {
				d.wanted.forget(w.Key)
			}
		}
	}
}

// takeUpWish queues the most wanted shape, if the day's limit allows.
func (d *Daemon) takeUpWish() error {
	now, today := d.Now(), 0
	for _, job := range d.queue.list() {
		if job.Idle && now.Sub(job.Submitted) < day {
			today++
		}
	}
	if today >= d.IdleLimit {
		return nil
	}
	for _, w := range d.wanted.ranked() {
		wanting, err := d.stillWanting(w)
		if wanting {
			order := &Order{Settings: Defaults, Problems: []Problem{{Spec: w.Spec, Calls: new(0.0)}}, Sources: w.Sources}
			_, _, err = d.queue.add(Job{Idle: true, Submitted: now, Problem: w.String()}, order)
		}
		if err != nil {
			return err
		}
		if d.wanted.forget(w.Key); wanting {
			break
		}
	}
	return nil
}

// stillWanting is false for a problem that has been tuned since, or that the card has refused.
func (d *Daemon) stillWanting(w wish) (bool, error) {
	program, invalid := workload.Load(confine(w.Spec, w.Sources))
	if invalid != nil {
		return false, nil //nolint:nilerr // another release took it
	}
	if e, err := d.Store.Find(d.Card.Name, program.Problem.Key()); err != nil || e != nil && e.Refusal != "" {
		return false, err
	}
	r, err := answer.Query(d.Store, d.Card, program, answer.Detail{})
	return err == nil && r.Wanting(), err
}
