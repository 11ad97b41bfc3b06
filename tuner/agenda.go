package tuner

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/autotune-dev/autotune/scheduler"
)

// task is one problem of a run. One card has it at a time.
type task struct {
	*Outcome
	index int
	done  float64
	// visits counts those so far, which took spent between them.
	visits int
	spent  time.Duration
	// stake is the time that the workload could still gain from it.
	stake float64
}

// visit is a turn that a task has on a card.
type visit struct {
	*task
	// first asks for only a first answer, since others have none.
	first    bool
	deadline time.Time
}

// agenda decides which problem a card takes next, and for how long. Each gets a
// first answer before any gets more; the rest of the time is shared by stake.
// What one does not use goes to those after it, and then round again.
type agenda struct {
	card  scheduler.Device
	cards int
	end   time.Time // zero if there is no budget
	// crowded reports whether there are more problems than cards.
	crowded bool

	mutex          sync.Mutex
	fresh, waiting []*task
}

func newAgenda(tasks []*task, card scheduler.Device, cards int, budget time.Duration) *agenda {
	a := &agenda{card: card, cards: cards, crowded: len(tasks) > cards, fresh: tasks}
	if budget > 0 {
		a.end = time.Now().Add(budget)
	}
	for _, t := range tasks {
		t.stake = t.Problem.Calls * a.leastMicros(t.Problem.Problem.Traffic())
	}
	slices.SortStableFunc(a.fresh, sooner)
	return a
}

// sooner orders tasks in rounds, and each round by stake.
func sooner(a, b *task) int {
	return cmp.Or(cmp.Compare(a.visits, b.visits), cmp.Compare(b.stake, a.stake))
}

// leastMicros is the time of an empty launch, plus that of some bytes at the card's peak.
func (a *agenda) leastMicros(traffic int64) float64 {
	const launchMicros = 1
	return launchMicros + float64(traffic)/max(a.card.BandwidthGBs, 1)/1e3
}

func (a *agenda) take() (v visit, ok bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch {
	case len(a.fresh) > 0:
		v = visit{task: a.fresh[0], first: a.crowded || a.fresh[0].Problem.Range != nil, deadline: a.end}
		if v.first {
			v.deadline = a.deadline(1/float64(2*len(a.fresh)), 0) // half the time is kept for refining
		}
		a.fresh = a.fresh[1:]
	case len(a.waiting) > 0 && (a.end.IsZero() || time.Now().Before(a.end)):
		v.task = a.waiting[0]
		total, round := 0.0, 0
		for ; round < len(a.waiting) && a.waiting[round].visits == v.visits; round++ {
			total += a.waiting[round].stake
		}
		share := 1 / float64(round)
		if total > 0 {
			share = v.stake / total
		}
		// Readying a card for a problem takes long, so no turn is shorter than those before.
		v.deadline, a.waiting = a.deadline(share, v.spent), a.waiting[1:]
	default:
		return v, false
	}
	v.visits++
	return v, true
}

// deadline ends a turn that has a share of all the cards' time that is left.
func (a *agenda) deadline(share float64, least time.Duration) time.Time {
	if a.end.IsZero() {
		return a.end
	}
	left := time.Until(a.end)
	return time.Now().Add(min(max(time.Duration(min(share*float64(a.cards), 1)*float64(left)), least), left))
}

// putBack queues a task that could use more time.
func (a *agenda) putBack(t *task) {
	if e := t.Entry; e != nil && e.Winner != nil {
		// Peak bandwidth says nothing of a warm L2, so some room is always assumed.
		const leastRoom = 0.02
		room := max(e.Winner.Micros-a.leastMicros(e.Traffic), leastRoom*e.Winner.Micros)
		t.stake = t.Problem.Calls * room
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	place, _ := slices.BinarySearchFunc(a.waiting, t, func(queued, t *task) int { return cmp.Or(sooner(queued, t), -1) })
	a.waiting = slices.Insert(a.waiting, place, t)
}
