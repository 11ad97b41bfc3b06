package workload

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// Shard is one of Count parts of a workload. Index is from 0.
type Shard struct{ Index, Count int }

// ParseShard reads the form I/N.
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, badIndex := strconv.Atoi(strings.TrimSpace(before))
	count, badCount := strconv.Atoi(strings.TrimSpace(after))
	switch {
	case badIndex != nil || badCount != nil || count < 1:
		return Shard{}, fmt.Errorf("%q is not of the form I/N, such as 0/8", text)
	case index < 0 || index >= count:
		return Shard{}, fmt.Errorf("there is no shard %d: %d shards are numbered from 0 to %d", index, count, count-1)
	}
	return Shard{index, count}, nil
}

// Select gives the shard's problems, in the order that they came in.
//
// The problems are lined up so that neighbours are alike, since a search starts from
// what its relatives found, and the line is cut into runs of about equal cost. Hosts
// agree without talking: nothing here depends on labels, the order of rows or floats.
func (s Shard) Select(problems []Problem) []Problem {
	line := make([]place, len(problems))
	for i, p := range problems {
		line[i] = placeOf(i, p)
	}
	slices.SortFunc(line, place.compare)
	line = s.cut(line)
	slices.SortFunc(line, func(a, b place) int { return a.row - b.row })
	selected := make([]Problem, len(line))
	for i, p := range line {
		selected[i] = problems[p.row]
	}
	return selected
}

// cut halves the shards, and the line in proportion, until only this shard is left.
// None is empty while another has two problems.
func (s Shard) cut(line []place) []place {
	if s.Count == 1 {
		return line
	}
	if len(line) <= s.Count {
		return line[min(s.Index, len(line)):min(s.Index+1, len(line))]
	}
	var total int64
	for _, p := range line {
		total += p.cost
	}
	half, end := s.Count/2, 0
	for due := total / int64(s.Count) * int64(half); end < len(line) && line[end].cost <= 2*due; end++ {
		due -= line[end].cost
	}
	if end = min(max(end, half), len(line)-(s.Count-half)); s.Index < half {
		return Shard{s.Index, half}.cut(line[:end])
	}
	return Shard{s.Index - half, s.Count - half}.cut(line[end:])
}

// place is where a problem stands in the line.
type place struct {
	row  int
	cost int64
	// ops is the graph without its types, which puts an op's types side by side.
	ops []fusion.Op
	identity
}

func placeOf(row int, p Problem) place {
	var ops []fusion.Op
	for _, n := range p.Problem.Nodes {
		if n.Op != fusion.Cast {
			ops = append(ops, n.Op)
		}
	}
	return place{row, p.Cost(), ops, p.identity()}
}

func (a place) compare(b place) int {
	if order := slices.Compare(a.ops, b.ops); order != 0 {
		return order
	}
	return cmp.Or(compareKeys(a.largest, b.largest), compareKeys(a.least, b.least))
}

// compareKeys takes the innermost extent first, as that bears most on the best kernel.
func compareKeys(a, b fusion.Key) int {
	slices.Reverse(a.Shape[:])
	slices.Reverse(b.Shape[:])
	return cmp.Or(bytes.Compare(a.Fusion[:], b.Fusion[:]), slices.Compare(a.Shape[:], b.Shape[:]))
}

// Cost estimates the work of tuning a problem. A trial is a compilation, which counts
// as much as timing a kernel that moves 1 GiB. A range is tuned at about every fourth
// power of two of each variable.
func (p Problem) Cost() int64 {
	const compilation, mostSizes = 1 << 10, 64
	sizes := 1
	if r := p.Range; r != nil {
		for v := range r.Lo {
			sizes *= 2 + bits.Len64(uint64(r.Hi[v]/r.Lo[v]))/2
		}
	}
	// The smaller sizes of a range move little between them.
	return int64(min(sizes, mostSizes))*compilation + p.Problem.Traffic()>>20
}
