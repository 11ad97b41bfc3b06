package heuristics

import (
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Rivals is the most configurations of a shape, beside its winner, that have a
// part in predictions.
const Rivals = 11

// Builder gathers the contents of a [Table].
type Builder struct {
	table           *Table
	shapes          map[familyKey][]tunedShape
	configs, styles map[scheduler.Config]int32
}

// tunedShape is the best configurations of a shape, from its winner down.
type tunedShape struct {
	shape   fusion.Shape
	leaders []leader
}

type leader struct {
	config int32   // an index of the table's configs
	loss   float32 // the logarithm of its time over the winner's
}

// NewBuilder starts an empty table.
func NewBuilder(device scheduler.Device) *Builder {
	table := &Table{device: device, winners: map[fusion.Key]winner{}, families: map[familyKey]*family{}}
	return &Builder{table, map[familyKey][]tunedShape{}, map[scheduler.Config]int32{}, map[scheduler.Config]int32{}}
}

// Add gives a problem's winner and, fastest first, any of the configurations that
// it beat. Those make predictions better. Only a problem's first winner counts.
func (b *Builder) Add(key fusion.Key, best Tuned, rivals ...Tuned) {
	if _, twice := b.table.winners[key]; twice {
		return
	}
	config := b.intern(best.Config)
	b.table.winners[key] = winner{best.Micros, best.Lo, best.Hi, config, best.Disturbed}
	rivals = rivals[:min(len(rivals), Rivals)]
	leaders := append(make([]leader, 0, 1+len(rivals)), leader{config: config})
	for _, rival := range rivals {
		leaders = append(leaders, leader{b.intern(rival.Config), float32(max(math.Log(rival.Micros/best.Micros), 0))})
	}
	family := familyKey{key.Fusion, key.Rank}
	b.shapes[family] = append(b.shapes[family], tunedShape{slices.Clone(key.Shape[:key.Rank]), leaders})
}

func (b *Builder) intern(c scheduler.Config) int32 {
	index, ok := b.configs[c]
	if !ok {
		index = int32(len(b.table.configs))
		b.configs[c], b.table.configs = index, append(b.table.configs, c)
		style := tile{}.apply(c)
		if _, ok := b.styles[style]; !ok {
			b.styles[style] = index
		}
		b.table.styles = append(b.table.styles, b.styles[style])
	}
	return index
}

// Table ends the building. Of two ranges that have a shape, the first answers for it.
func (b *Builder) Table(ranges ...Range) *Table {
	t := b.table
	for key, shapes := range b.shapes {
		t.families[key] = &family{shapes: newTree(shapes)}
	}
	for i, r := range ranges {
		for _, face := range append([]Face{{Fusion: r.Fusion}}, r.Faces...) {
			key := familyKey{face.Fusion, (r.Lo.Axes() &^ face.Without).Len()}
			if t.families[key] == nil {
				t.families[key] = new(family)
			}
			t.families[key].ranges = append(t.families[key].ranges, ranged{&ranges[i], face.Without})
		}
	}
	*b = Builder{}
	return t
}
