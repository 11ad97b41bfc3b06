package scheduler

import "github.com/autotune-dev/autotune/fusion"

// A vector need not divide a row. Then rows start anywhere within a vector, and
// each is tiled from the aligned address before its start. The vectors at its
// two ends are peeled: only their elements that lie inside it count.

// MaxVector is the widest vector that the problem allows.
func (s *Scheduler) MaxVector() int {
	if s.Reduced == fusion.Axis(s.innermost()) && s.Problem.Shape[s.innermost()] > 0 {
		return VectorBytes / s.footprint.narrowest
	}
	return s.footprint.aligned
}

// Peels reports whether a vector width leaves vectors that straddle rows.
func (s *Scheduler) Peels(vector int) bool { return vector > s.footprint.aligned }

// lead is the most elements that come before a row in its first vector.
func (s *Scheduler) lead(vector int) int64 {
	switch {
	case !s.Peels(vector) || s.Kept == 0:
		return 0
	case s.Problem.Dynamic.Has(s.innermost()):
		return int64(vector - 1)
	}
	return int64(vector - s.footprint.aligned)
}
