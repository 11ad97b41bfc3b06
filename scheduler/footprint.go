package scheduler

import "github.com/autotune-dev/autotune/fusion"

// footprint is what a fusion costs for each element that a thread handles. With
// it, legality is decided without building a schedule.
type footprint struct {
	narrowest  int // bytes in the smallest element that vectors move
	aligned    int // elements in the widest vector that divides the innermost extent
	loaded     int // bytes of the inputs that span every axis
	held       int // bytes that live from one sweep to another
	projected  int // the same, if only inputs are held
	projection bool
	state      int // bytes in the states of all the reductions, for each row
	operations int
}

func (s *Scheduler) measureFootprint() footprint {
	p := s.Problem
	f := footprint{narrowest: VectorBytes}
	uses := p.UseCounts()
	moves := func(n *fusion.Node) {
		if n.Axes == p.Shape.Axes() {
			f.narrowest = min(f.narrowest, n.Type.Size())
		}
	}
	for _, out := range p.Outputs {
		moves(out.Node)
	}
	for _, n := range p.Nodes {
		switch {
		case n.Op == fusion.Input && uses[n.ID] > 0:
			if moves(n); n.Axes == p.Shape.Axes() {
				f.loaded += n.Type.Size()
			}
		case n.Op.IsArg():
			f.state += n.Args[0].Type.Size() + n.Type.Size()
		case n.Op.IsReduction():
			f.state += n.Op.StateSize() * n.Type.Size()
		}
		if n.Op.IsOnline() {
			f.operations += 4 // its passes over the tile
		}
		if s.swept(n) || s.Reduced == 0 {
			f.operations++
		}
	}
	if f.narrowest == VectorBytes {
		f.narrowest = fusion.F32.Size()
	}
	f.aligned = int(gcd(int64(VectorBytes/f.narrowest), max(p.Shape[s.innermost()], 1)))
	s.measureHeld(&f)
	return f
}

// measureHeld finds the values that a persistent kernel carries between sweeps.
func (s *Scheduler) measureHeld(f *footprint) {
	nodes := s.Problem.Nodes
	type life struct {
		seen                   bool
		first, lastUse, needed int // sweeps; needed is the last, if everything is recomputed
	}
	lives := make([]life, len(nodes))
	var use func(n *fusion.Node, sweep int, direct bool)
	use = func(n *fusion.Node, sweep int, direct bool) {
		l := &lives[n.ID]
		if !s.swept(n) {
			return
		}
		if direct {
			l.lastUse = sweep
		}
		if l.seen && l.needed == sweep {
			return
		}
		fresh := !l.seen
		if fresh {
			l.seen, l.first = true, sweep
		}
		l.needed = sweep
		for _, arg := range n.Args {
			use(arg, sweep, fresh)
		}
	}
	for i, sw := range s.sweeps {
		for _, n := range sw.reductions {
			use(n.Args[0], i, true)
		}
		for _, out := range sw.outputs {
			use(out.Node, i, true)
		}
	}
	for boundary := 1; boundary < len(s.sweeps); boundary++ {
		held, projected := 0, 0
		for _, n := range nodes {
			l := lives[n.ID]
			if !l.seen || l.first >= boundary {
				continue
			}
			if l.lastUse >= boundary {
				held += n.Type.Size()
				f.projection = f.projection || n.Op != fusion.Input
			}
			if l.needed >= boundary && n.Op == fusion.Input {
				projected += n.Type.Size()
			}
		}
		f.held, f.projected = max(f.held, held), max(f.projected, projected)
	}
}

// LoadedBytes is what a thread has in flight when it has asked for its tile.
func (s *Scheduler) LoadedBytes(c Config) int { return c.Elements() * s.footprint.loaded }

// Registers estimates the registers that each thread needs.
func (s *Scheduler) Registers(c Config) int {
	const overhead = 20 // for addresses, predicates and values in passing
	const word = 4
	perElement := s.footprint.loaded
	if c.Project {
		perElement = max(perElement, s.footprint.projected)
	} else if c.Persistent {
		perElement = max(perElement, s.footprint.held)
	}
	states := s.Tile(c).RowsPerThread * s.footprint.state
	if c.Online { // a tile is widened for its two passes, and has a state of its own
		perElement, states = perElement+word, 2*states
	}
	if c.Vector*s.footprint.narrowest < word { // nothing is packed
		perElement = max(perElement, word)
	}
	return overhead + (c.Elements()*perElement+states)/word
}
