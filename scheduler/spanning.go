package scheduler

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// hop is an edge of the spanning tree.
type hop struct {
	from, to *Tensor
	edge     edge
	// carried is the reference's roots whose schedule survives the path.
	carried fusion.Axes
}

type edge uint8

const (
	toSibling edge = iota
	toProducer
	toConsumer
	toStranger // no path of the graph carries all that the tensor needs
)

func (h hop) String() string {
	kind := [...]string{"sibling", "producer", "consumer", "directly"}[h.edge]
	return fmt.Sprintf("%s -> %s (%s) carries axes [%s]", h.from.Name, h.to.Name, kind, h.carried)
}

// propagate carries the reference's schedule to every tensor. Only accesses to
// memory that is laid out as the vector assumes keep it; for the rest it is a loop.
func propagate(s *Schedule) {
	s.tree = s.spanningTree()
	for _, h := range s.tree {
		h.to.replay(h.from)
	}
	for _, op := range s.Ops {
		for _, t := range op.Out {
			keeps := s.keepsVector(op)
			for i, d := range t.Domain {
				if d.Binding == Vector && !keeps {
					t.Domain[i].Binding = Unroll
				}
			}
		}
	}
}

func (s *Schedule) keepsVector(op *Op) bool {
	var spanned fusion.Axes
	switch {
	case op.Kind == Load || op.Kind == Stage:
		spanned = op.Node.Axes
	case op.Kind == Store && !s.Shifts(s.Config):
		spanned = op.Output.Axes
	}
	last := fusion.Axis(s.innermost())
	switch {
	case s.straddles(s.Config):
		return spanned == s.Problem.Shape.Axes() || op.Kind == Load && s.Realigns(s.Config, op.Node)
	case s.Config.Flat: // a vector of runs, or of one value for each
		return spanned.Covers(last>>1 | last&op.Out[0].Roots)
	}
	return spanned.Covers(last)
}

// spanningTree finds the order in which to replay, by Prim's algorithm. A
// tensor knows only how its own axes are scheduled: a path through a reduction
// or a broadcast forgets some. So the next hop is always the one that carries
// most, and one that carries less than its target needs is not taken.
func (s *Schedule) spanningTree() []hop {
	var tree, frontier []hop
	reached := map[*Tensor]bool{}
	reach := func(t *Tensor) {
		reached[t] = true
		for _, h := range s.hopsFrom(t) {
			if !reached[h.to] && h.carried == h.to.Roots {
				// Sorted by rising information, and taken from the end.
				at, _ := slices.BinarySearchFunc(frontier, h.carried.Len(), func(h hop, n int) int { return h.carried.Len() - n })
				frontier = slices.Insert(frontier, at, h)
			}
		}
	}
	grow := func() {
		for len(frontier) > 0 {
			h := frontier[len(frontier)-1]
			if frontier = frontier[:len(frontier)-1]; !reached[h.to] {
				tree = append(tree, h)
				reach(h.to)
			}
		}
	}
	reach(s.reference)
	grow()
	// Consumers come last in Ops and cover their producers' axes, so a stranger
	// taken from the end brings its producers with it.
	for _, op := range slices.Backward(s.Ops) {
		if t := op.Out[0]; !reached[t] {
			frontier = append(frontier, hop{s.reference, t, toStranger, t.Roots})
			grow()
		}
	}
	return tree
}

func (s *Schedule) hopsFrom(t *Tensor) []hop {
	if t.Def == nil {
		return nil
	}
	var hops []hop
	for _, sibling := range t.Def.Out {
		hops = append(hops, hop{t, sibling, toSibling, t.Roots})
	}
	for _, producer := range t.Def.In {
		hops = append(hops, hop{t, producer, toProducer, t.Roots & producer.storedRoots(s.Reduced)})
	}
	for _, use := range t.Uses {
		hops = append(hops, hop{t, use.Out[0], toConsumer, t.storedRoots(s.Reduced) & use.Out[0].Roots})
	}
	return hops
}
