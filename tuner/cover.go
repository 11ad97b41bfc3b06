package tuner

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/autotune-dev/autotune/db"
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

// sizeSet has a bit for each of a list of sizes.
type sizeSet uint64

// server is a kernel, and the sizes at which it is within the tolerance.
type server struct {
	kernel
	serves sizeSet
	loss   float64 // summed over those
}

// serversOf lists those that serve most first.
func serversOf(sizes []*size) (servers []server) {
	index := map[kernel]int{}
	for i, s := range sizes {
		for k, loss := range s.losses {
			if loss > Tolerance {
				continue
			}
			if _, known := index[k]; !known {
				index[k], servers = len(servers), append(servers, server{kernel: k})
			}
			servers[index[k]].serves |= 1 << i
			servers[index[k]].loss += loss
		}
	}
	slices.SortFunc(servers, func(a, b server) int {
		return cmp.Or(cmp.Compare(bits.OnesCount64(uint64(b.serves)), bits.OnesCount64(uint64(a.serves))),
			cmp.Compare(a.loss, b.loss), slices.Compare(a.hash[:], b.hash[:]), cmp.Compare(a.config.String(), b.config.String()))
	})
	return servers
}

// smallestCover finds the fewest servers that between them serve all that any does.
// It is exact, unless the search is too large, when it is the best found.
func smallestCover(servers []server) (best []server) {
	var all sizeSet
	var useful []server
	for _, s := range servers {
		if !slices.ContainsFunc(useful, func(other server) bool { return s.serves&^other.serves == 0 }) {
			useful, all = append(useful, s), all|s.serves
		}
	}
	var options [maxSizes][]server
	for _, s := range useful {
		for left := uint64(s.serves); left != 0; left &= left - 1 {
			options[bits.TrailingZeros64(left)] = append(options[bits.TrailingZeros64(left)], s)
		}
	}
	steps, reached := 1_000_000, map[sizeSet]int{}
	var extend func(chosen []server, unserved sizeSet)
	extend = func(chosen []server, unserved sizeSet) {
		if unserved == 0 {
			best = slices.Clone(chosen)
			return
		}
		if fewest, seen := reached[unserved]; seen && fewest <= len(chosen) {
			return
		}
		reached[unserved] = len(chosen)
		// Some server must take the size that has the fewest.
		hardest := bits.TrailingZeros64(uint64(unserved))
		for left := uint64(unserved); left != 0; left &= left - 1 {
			if i := bits.TrailingZeros64(left); len(options[i]) < len(options[hardest]) {
				hardest = i
			}
		}
		for _, s := range options[hardest] {
			if steps--; best == nil || len(chosen)+1 < len(best) && steps > 0 {
				extend(append(chosen, s), unserved&^s.serves)
			}
		}
	}
	extend(nil, all)
	return best
}

// dispatch chooses a range's kernels and its rules, and returns the worst loss.
func dispatch(r *heuristics.Range, sizes []*size) (worst float64) {
	// Each size comes before those above it, so at first its own rule is the one that takes it.
	sizes = slices.SortedFunc(slices.Values(sizes), func(a, b *size) int {
		return cmp.Or(cmp.Compare(a.lane(), b.lane()), slices.Compare(a.shape(), b.shape()))
	})
	cover := smallestCover(serversOf(sizes))
	r.Rules = nil
	for _, s := range sizes {
		fastest := slices.MinFunc(cover, func(a, b server) int { return cmp.Compare(s.loss(a.kernel), s.loss(b.kernel)) })
		r.Rules = append(r.Rules, heuristics.Rule{UpTo: s.shape(), Multiple: s.multiple, Kernel: slices.Index(cover, fastest)})
	}
	lossOf := func(rules []heuristics.Rule) (worst float64) {
		for _, s := range sizes {
			i := slices.IndexFunc(rules, func(rule heuristics.Rule) bool { return rule.Applies(s.shape()) })
			if i < 0 {
				return math.Inf(1)
			}
			worst = max(worst, s.loss(cover[rules[i].Kernel].kernel))
		}
		return worst
	}
	for i := len(r.Rules) - 1; i >= 0; i-- {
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
