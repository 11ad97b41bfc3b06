package tuner

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/scheduler"
)

// Tolerance is how much slower than a size's best the kernel of a range may be.
const Tolerance = 0.02

// kernel identifies compiled code and its launch. One configuration can give
// several, such as with 32-bit and with 64-bit indices.
type kernel struct {
	config scheduler.Config
	hash   db.KernelHash
}

// demand asks for a kernel that is near the best at a shape.
type demand struct {
	shape fusion.Shape
	// multiple is the largest vector that divides the innermost extent, or 1 if that
	// does not vary. unaligned reports whether there are larger vectors.
	multiple  int64
	unaligned bool
	// losses has, for each kernel timed, the fraction by which it is slower than the best.
	losses map[kernel]float64
	// admits, if not nil, reports whether a kernel takes the shapes that this stands for.
	admits func(kernel) bool
}

func (d *demand) loss(k kernel) float64 {
	if loss, timed := d.losses[k]; timed {
		return loss
	}
	return math.Inf(1)
}

// demandSet has a bit for each of a list of demands, of which a size makes two at most.
type demandSet [2 * maxSizes / 64]uint64

func (s demandSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

func (s demandSet) without(other demandSet) demandSet {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// server is a kernel, and the demands that it meets.
type server struct {
	kernel
	serves demandSet
	count  int
	loss   float64 // summed over those
}

// serversOf lists those that serve most first.
func serversOf(demands []demand) (servers []server) {
	index := map[kernel]int{}
	for i, d := range demands {
		for k, loss := range d.losses {
			if loss > Tolerance {
				continue
			}
			if _, known := index[k]; !known {
				index[k], servers = len(servers), append(servers, server{kernel: k})
			}
			s := &servers[index[k]]
			s.serves[i/64] |= 1 << (i % 64)
			s.count, s.loss = s.count+1, s.loss+loss
		}
	}
	slices.SortFunc(servers, func(a, b server) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.loss, b.loss), slices.Compare(a.hash[:], b.hash[:]))
	})
	return servers
}

// smallestCover finds the fewest kernels that between them meet every demand. It is
// exact, unless the search is too large, when it is the best found.
func smallestCover(demands []demand) (best []kernel) {
	var useful []server
	for _, s := range serversOf(demands) {
		if !slices.ContainsFunc(useful, func(other server) bool { return s.serves.without(other.serves) == demandSet{} }) {
			useful = append(useful, s)
		}
	}
	options := make([][]server, len(demands))
	var all demandSet
	for i := range options {
		options[i] = slices.DeleteFunc(slices.Clone(useful), func(s server) bool { return !s.serves.has(i) })
		all[i/64] |= 1 << (i % 64)
	}
	steps, reached := 200_000, map[demandSet]int{}
	var extend func(chosen []kernel, unmet demandSet)
	extend = func(chosen []kernel, unmet demandSet) {
		if fewest, seen := reached[unmet]; seen && fewest <= len(chosen) {
			return
		}
		reached[unmet] = len(chosen)
		hardest := -1 // some kernel must meet the demand that has the fewest options
		for i := range options {
			if unmet.has(i) && (hardest < 0 || len(options[i]) < len(options[hardest])) {
				hardest = i
			}
		}
		if hardest < 0 {
			best = slices.Clone(chosen)
			return
		}
		for _, s := range options[hardest] {
			if steps--; best == nil || len(chosen)+1 < len(best) && steps > 0 {
				extend(append(chosen, s.kernel), unmet.without(s.serves))
			}
		}
	}
	extend(nil, all)
	return best
}

// dispatch chooses a range's kernels and its rules, and returns the worst loss.
func dispatch(r *heuristics.Range, demands []demand) (worst float64) {
	// Each demand comes before those above it, so at first its own rule is the one that
	// takes it. The aligned come first, since the others' rules would take them too.
	slices.SortStableFunc(demands, func(a, b demand) int {
		if a.unaligned != b.unaligned {
			return cmp.Compare(b.multiple, a.multiple)
		}
		return slices.Compare(a.shape, b.shape)
	})
	cover := smallestCover(demands)
	r.Rules = nil
	for _, d := range demands {
		fastest := slices.MinFunc(cover, func(a, b kernel) int { return cmp.Compare(d.loss(a), d.loss(b)) })
		r.Rules = append(r.Rules, heuristics.Rule{UpTo: d.shape, Multiple: d.multiple, Kernel: slices.Index(cover, fastest)})
	}
	lossOf := func(rules []heuristics.Rule) (worst float64) {
		for _, d := range demands {
			i := slices.IndexFunc(rules, func(rule heuristics.Rule) bool {
				return rule.Applies(d.shape) && (d.admits == nil || d.admits(cover[rule.Kernel]))
			})
			if i < 0 {
				return math.Inf(1)
			}
			worst = max(worst, d.loss(cover[rules[i].Kernel]))
		}
		return worst
	}
	for i := range slices.Backward(demands) {
		if fewer := slices.Delete(slices.Clone(r.Rules), i, i+1); lossOf(fewer) <= Tolerance {
			r.Rules = fewer
		}
	}
	worst = lossOf(r.Rules)

	r.Kernels = nil
	numbers := map[int]int{} // in the order of the rules
	for i, rule := range r.Rules {
		if _, numbered := numbers[rule.Kernel]; !numbered {
			numbers[rule.Kernel] = len(r.Kernels)
			r.Kernels = append(r.Kernels, heuristics.Kernel{Config: cover[rule.Kernel].config, Shape: rule.UpTo})
		}
		r.Rules[i].Kernel = numbers[rule.Kernel]
	}
	return worst
}
