package scheduler

import "github.com/autotune-dev/autotune/fusion"

// footprint is what a fusion costs for each element that a thread handles. With
// it, legality is decided without building a schedule.
type footprint struct {
	narrowest  int // bytes in the smallest element that vectors move
	strided    bool
	pitch      int64 // what divides the strides, or 0
	loaded     int   // bytes of the inputs that span every axis
	stored     int   // the same, of outputs
	columns    int   // bytes in the states of all the columns' reductions
	held       int   // bytes that live from one sweep to another
	projected  int   // the same, if only inputs are held
	projection bool
	state      int // bytes in the states of all the reductions, for each row
	operations int
}

func (f *footprint) widest() int { return VectorBytes / f.narrowest }

func (s *Form) measureFootprint() footprint {
	p := s.Problem
	f := footprint{narrowest: VectorBytes}
	uses := p.UseCounts()
	moves := func(n *fusion.Node, pitch int, bytes *int) {
		if s.Full(n) {
			f.narrowest, *bytes = min(f.narrowest, n.Type.Size()), *bytes+n.Type.Size()
		}
		if f.strided = f.strided || pitch > 0; n.Axes.Has(s.innermost()) && pitch*n.Type.Size() < VectorBytes {
			f.pitch = gcd(f.pitch, int64(pitch))
		}
	}
	for _, out := range p.Outputs {
		moves(out.Node, out.Pitch, &f.stored)
	}
	for _, n := range p.Nodes {
		switch {
		case n.Op == fusion.Input && uses[n.ID] > 0:
			moves(n, n.Pitch, &f.loaded)
		case n.Op.IsReduction() && n.Over != s.Reduced:
			f.columns += n.Type.Size()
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
	s.measureHeld(&f)
	return f
}

// measureHeld finds the values that a persistent kernel carries between sweeps.
func (s *Form) measureHeld(f *footprint) {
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
		for _, n := range sw.values() {
			use(n, i, true)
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
func (s *Form) LoadedBytes(c Config) int { return c.Elements() * s.footprint.loaded }

// Registers estimates the registers that each thread needs.
func (s *Form) Registers(c Config) int { return s.registers(&c, new(s.Tile(c))) }

func (s *Form) registers(c *Config, t *Tile) int {
	const overhead = 20 // for addresses, predicates and values in passing
	const word = 4
	elements, perElement := c.Elements(), s.footprint.loaded
	switch {
	case c.Project:
		perElement = max(perElement, s.footprint.projected)
	case c.Persistent:
		perElement = max(perElement, s.footprint.held)
	case c.Staged && !c.Online: // it takes a vector or two at a time from shared memory
		elements = min(elements, 2*c.Vector*c.KeptUnroll)
	case s.Shifts(*c):
		perElement *= 2
	}
	states := t.RowsPerThread*s.footprint.state + c.Elements()/t.RowsPerThread*s.footprint.columns
	if c.Online { // a tile is widened for its two passes, and has a state of its own
		perElement, states = perElement+word, 2*states
	}
	if s.AccessWidth(*c)*s.footprint.narrowest < word { // nothing is packed
		perElement = max(perElement, word)
	}
	if s.Reduced.Len() > 1 && !c.Schedule3D { // each vector has an address of its own
		states += c.ReduceUnroll * word
	}
	if c.Combined { // loop counters and pointers live throughout
		states += 8 * word
	}
	return overhead + (elements*perElement+states)/word
}
