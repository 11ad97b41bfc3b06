package scheduler

import "github.com/autotune-dev/autotune/fusion"

// A vector need not divide the innermost extent. Then each run of memory starts
// anywhere within a vector, and there are three ways to keep accesses aligned.
//
// Peeling, if the innermost axis is reduced: each run is tiled from the aligned
// address before its start, and of the vectors at its ends only the elements
// inside it count.
//
// Shifting, if it is kept: a thread must see the same columns in every run, so it
// loads the two vectors that its own straddles, and shifts that out of them.
//
// Flat tiles, if it is short: a thread takes several whole runs, which together
// are whole vectors.

// maxFlat is the most elements of a flat vector.
const maxFlat = 256

// MaxVector is the widest vector that the problem allows, flat ones apart.
func (s *Form) MaxVector() int {
	if s.footprint.strided || s.Problem.Shape.Count(s.Problem.Shape.Axes()) == 0 {
		return s.aligned
	}
	return s.footprint.widest()
}

// Peels reports whether a configuration's vectors straddle runs that are reduced.
func (s *Form) Peels(c Config) bool { return s.Inner && s.straddles(c) }

// Shifts reports whether they straddle runs that are kept.
func (s *Form) Shifts(c Config) bool { return !s.Inner && s.straddles(c) }

// Realigns reports whether a peeled kernel reads an input that rows share, such as a
// weight, in vectors too. One by one, halves take most of the load unit's time.
func (s *Form) Realigns(c Config, input *fusion.Node) bool {
	const half = 2
	return s.Peels(c) && !s.Full(input) && input.Axes.Has(s.innermost()) && input.Type.Size() == half && c.Vector*half >= VectorBytes
}

func (s *Form) straddles(c Config) bool { return !c.Flat && c.Vector > s.aligned }

// lead is the most elements that come before a run in its first vector.
func (s *Form) lead(c Config) int64 {
	switch {
	case !s.Peels(c) || s.innermost() == 0:
		return 0
	case s.Problem.Dynamic.Has(s.innermost()):
		return int64(c.Vector - 1)
	}
	return int64(c.Vector - s.aligned)
}

// flattens reports whether the problem can have flat vectors: of the innermost
// two axes, one is reduced and one is kept.
func (s *Form) flattens() bool {
	p, last := s.Problem, s.innermost()
	return last > 0 && s.Reduced.Has(last-1) != s.Inner && !p.Dynamic.Has(last) && !s.footprint.strided && p.Shape.Count(p.Shape.Axes()) > 0
}

// runs is the number of whole runs in a flat vector.
func (s *Form) runs(c Config) int { return c.Vector / int(s.width()) }

// Along reports whether neighbouring threads share a row.
func (s *Form) Along(c Config) bool { return s.Inner != c.Flat }

// AccessWidth is the number of elements that a thread moves in one access of the
// narrowest full-size tensor.
func (s *Form) AccessWidth(c Config) int { return min(lowBit(c.Vector), s.footprint.widest()) }

// Regroups reports whether a block copies its rows to shared memory as one run,
// from which threads take what is theirs. In any other staged kernel a thread
// copies its own vectors.
func (s *Form) Regroups(c Config) bool {
	return c.Staged && (c.Flat || c.Vector < s.footprint.widest())
}

// Widest is the number of elements in 16 bytes of the narrowest full-size tensor.
func (s *Form) Widest() int { return s.footprint.widest() }

// oneRun reports whether consecutive rows are one run of memory.
func (s *Form) oneRun() bool {
	last := s.innermost()
	return last > 0 && s.Reduced == fusion.Axis(last) && !s.Problem.Dynamic.Has(last) && !s.footprint.strided
}
