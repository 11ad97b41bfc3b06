package tuner

import (
	"math"
	"math/bits"
	"slices"

	"github.com/autotune-dev/autotune/workload"
)

const (
	// maxSizes bounds the sizes at which a range is tuned.
	maxSizes = 64
	// finest is the ratio of two neighbouring sizes that are not worth one between them.
	finest = 1.25
)

// ruler chooses the sizes of a range.
type ruler struct {
	*workload.Range
	// steps has, for each variable, the number whose multiples let the widest vector
	// divide the innermost extent. Other values need other kernels, so both kinds are tried.
	steps []int64
}

// aligned reports whether each variable is a multiple of its step.
func (r ruler) aligned(size workload.Size) bool {
	for v, value := range size {
		if value%r.steps[v] != 0 {
			return false
		}
	}
	return true
}

// tops is the sizes whose kernels serve the whole range, the largest first.
func (r ruler) tops() []workload.Size { return r.grid(1) }

// coarse is the sizes to start with, the tops first: about every fourth power of
// two, as far as that leaves room for more.
func (r ruler) coarse() []workload.Size {
	for marks := 12; ; marks-- {
		if sizes := r.grid(marks); len(sizes) <= maxSizes/2 || marks == 2 {
			return distinct(slices.Concat(r.tops(), sizes))
		}
	}
}

// grid has up to so many marks along each variable, from the top down.
func (r ruler) grid(marks int) []workload.Size {
	aligned, odd := []workload.Size{nil}, []workload.Size{nil}
	for v, step := range r.steps {
		lo, hi := r.Lo[v], r.Hi[v]
		octaves := math.Log2(float64(hi) / float64(lo))
		gaps := min(marks-1, int(math.Ceil(octaves/2)))
		var multiples, others []int64
		for i := range gaps + 1 {
			mark := hi
			if i == gaps && i > 0 {
				mark = lo
			} else if i > 0 {
				mark = round(float64(hi)/math.Exp2(octaves*float64(i)/float64(gaps)), 1)
			}
			multiple, other := max(mark/step*step, (lo+step-1)/step*step), mark
			if step > 1 {
				other = max((mark-1)|1, lo|1)
			}
			multiples, others = append(multiples, multiple), append(others, other)
		}
		aligned, odd = product(aligned, multiples, lo, hi), product(odd, others, lo, hi)
	}
	return distinct(slices.Concat([]workload.Size{r.Hi}, aligned, odd))
}

// product extends each size with each of the values from lo to hi.
func product(sizes []workload.Size, values []int64, lo, hi int64) (longer []workload.Size) {
	for _, size := range sizes {
		for _, value := range values {
			if lo <= value && value <= hi {
				longer = append(longer, append(slices.Clip(size), value))
			}
		}
	}
	return longer
}

func distinct(sizes []workload.Size) (kept []workload.Size) {
	for _, size := range sizes {
		if !slices.ContainsFunc(kept, func(other workload.Size) bool { return slices.Equal(other, size) }) {
			kept = append(kept, size)
		}
	}
	return kept
}

// round keeps so many binary digits, since people run round sizes.
func round(x float64, digits int) int64 {
	unit := float64(int64(1) << max(bits.Len64(uint64(x))-digits, 0))
	return int64(math.Round(x/unit) * unit)
}

// inLine gives the variable in which b is above a, if they are of one kind and
// differ in no other.
func (r ruler) inLine(a, b workload.Size) (variable int, ok bool) {
	for v := range a {
		if a[v] != b[v] {
			if ok || a[v] > b[v] {
				return 0, false
			}
			variable, ok = v, true
		}
	}
	return variable, ok && r.aligned(a) == r.aligned(b)
}

// between is a size of the same kind halfway from a to b, or nil if they are close.
func (r ruler) between(a, b workload.Size) workload.Size {
	v, _ := r.inLine(a, b)
	middle := round(math.Sqrt(float64(a[v])*float64(b[v])), 3)
	if step := r.steps[v]; a[v]%step == 0 {
		middle = (middle + step/2) / step * step
	} else {
		middle = (middle - 1) | 1
	}
	if float64(b[v]) <= finest*float64(a[v]) || middle <= a[v] || middle >= b[v] {
		return nil
	}
	size := slices.Clone(a)
	size[v] = middle
	return size
}
