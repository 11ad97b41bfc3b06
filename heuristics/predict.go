package heuristics

import (
	"math"
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

const (
	// unlisted is what a neighbour is taken to lose, beyond its last leader, with
	// a configuration that none of its leaders stands for.
	unlisted = 0.05
	// ruleWeight is the default rule's say beside the neighbours'. It knows what
	// they cannot: how this shape fills the card, and pads its tiles.
	ruleWeight = 0.2
	// shortlisted candidates, those that the neighbours like best, go before the rule.
	shortlisted = 8
)

// neighbours is a problem's nearest tuned shapes.
func (t *Table) neighbours(s *scheduler.Scheduler) []Neighbour[[]leader] {
	key := s.Problem.Key()
	f := t.families[familyKey{key.Fusion, key.Rank}]
	if f == nil || slices.Contains(s.Problem.Shape, 0) {
		return nil
	}
	list := Shortlist[[]leader]{Shape: s.Problem.Shape, Reduced: s.Reduced, Nearest: make([]Neighbour[[]leader], 0, Neighbours+1)}
	f.shapes.offer(&list)
	return list.Nearest
}

// candidate is a configuration that some neighbours' leaders stand for.
type candidate struct {
	style int32 // an index of the table's configs, for all but the tile
	tile  tile
	// backers has, for each neighbour, one more than the index of its best such leader.
	backers [Neighbours]uint8
	loss    float64
}

// Predict answers from the tuned shapes near a problem, even if the table has the
// problem itself, and by the default rule if there are none. The leaders of each
// are resized to the problem, and the one that loses least over all of them wins.
func (t *Table) Predict(s *scheduler.Scheduler) (Answer, error) {
	near := t.neighbours(s)
	basedOn := weigh(near)
	candidates := t.nominate(s, near, make([]candidate, 0, 128))
	for i := range candidates {
		c := &candidates[i]
		for n, neighbour := range near {
			loss := float64(neighbour.Value[len(neighbour.Value)-1].loss) + unlisted
			if backer := c.backers[n]; backer > 0 {
				loss = float64(neighbour.Value[backer-1].loss)
			}
			c.loss += basedOn[n].Weight * loss
		}
	}
	var best *candidate
	for i, legal := 0, 0; i < len(candidates) && legal < shortlisted; i++ {
		c := &candidates[i]
		for j := range candidates[i:] { // few are wanted, so this beats sorting all
			if other := &candidates[i+j]; other.loss < c.loss {
				*c, *other = *other, *c
			}
		}
		if config := c.tile.apply(t.configs[c.style]); s.Check(config) == nil {
			legal++
			if c.loss += ruleWeight * Penalty(s, config); best == nil || c.loss < best.loss {
				best = c
			}
		}
	}
	if best == nil {
		return byRule(s)
	}
	for n, neighbour := range near {
		if backer := best.backers[n]; backer > 0 {
			l := neighbour.Value[backer-1]
			basedOn[n].Backs, basedOn[n].Loss = t.configs[l.config], math.Expm1(float64(l.loss))
		}
	}
	return predicted(best.tile.apply(t.configs[best.style]), &Prediction{BasedOn: basedOn}), nil
}

// Nearest is the winner of the nearest other shape, which need not be legal. It is
// the baseline for [Table.Predict].
func (t *Table) Nearest(s *scheduler.Scheduler) (winner scheduler.Config, ok bool) {
	if near := t.neighbours(s); len(near) > 0 {
		return t.configs[near[0].Value[0].config], true
	}
	return winner, false
}

// weigh shares the say by the inverse square of the distance.
func weigh(near []Neighbour[[]leader]) []Basis {
	basedOn, total := make([]Basis, len(near)), 0.0
	for n, neighbour := range near {
		d := neighbour.Distance + 0.1 // so that a very near shape, with its noise, is not all
		basedOn[n] = Basis{Shape: slices.Clone(neighbour.Shape), Distance: neighbour.Distance, Weight: 1 / (d * d)}
		total += basedOn[n].Weight
	}
	for n := range basedOn {
		basedOn[n].Weight /= total
	}
	return basedOn
}

// nominate appends what the neighbours' leaders stand for.
func (t *Table) nominate(s *scheduler.Scheduler, near []Neighbour[[]leader], candidates []candidate) []candidate {
	for n, neighbour := range near {
		r := newResizing(s, neighbour.Shape)
		for rank, l := range neighbour.Value {
			style := t.styles[l.config]
			for tile := range r.of(&t.configs[l.config]) {
				i := 0
				for i < len(candidates) && (candidates[i].style != style || candidates[i].tile != tile) {
					i++
				}
				if i == len(candidates) {
					candidates = append(candidates, candidate{style: style, tile: tile})
				}
				if c := &candidates[i]; c.backers[n] == 0 {
					c.backers[n] = uint8(rank + 1)
				}
			}
		}
	}
	return candidates
}
