package scheduler

import (
	"cmp"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// Tensor is a value with a domain: the loops that compute it, outermost first.
// Its methods are the scheduling primitives.
type Tensor struct {
	Name string
	Type fusion.DType
	// Roots is the axes of the problem that the domain covers.
	Roots  fusion.Axes
	Domain []Dim
	// History is the transforms that led to Domain, in order.
	History []*Transform

	Def  *Op
	Uses []*Op

	stem string // what the stages of a reduction are named after
}

// Stored is the dims along which the tensor has elements: all but the reduced.
func (t *Tensor) Stored() []Dim {
	return slices.DeleteFunc(slices.Clone(t.Domain), func(d Dim) bool { return d.Reduce })
}

// BoundTo finds the dim that has a binding.
func (t *Tensor) BoundTo(b Binding) (Dim, bool) {
	if i := slices.IndexFunc(t.Domain, func(d Dim) bool { return d.Binding == b }); i >= 0 {
		return t.Domain[i], true
	}
	return Dim{}, false
}

func (t *Tensor) find(a *Axis) int {
	return slices.IndexFunc(t.Domain, func(d Dim) bool { return d.Axis == a })
}

// split divides an axis into runs of factor positions.
func (t *Tensor) split(whole *Axis, factor int, name string) *Transform {
	x := &Transform{Whole: whole, Ragged: whole.Dynamic || whole.Size%int64(factor) != 0}
	x.Outer = &Axis{Name: whole.Name, Size: CeilDiv(whole.Size, int64(factor)), Dynamic: whole.Dynamic, Reduced: whole.Reduced, Roots: whole.Roots, From: x}
	x.Inner = &Axis{Name: name, Size: int64(factor), Reduced: whole.Reduced, Roots: whole.Roots, From: x}
	t.apply(x)
	return x
}

// merge joins two axes into one. Either may be nil.
func (t *Tensor) merge(outer, inner *Axis) *Axis {
	if outer == nil || inner == nil {
		return cmp.Or(outer, inner)
	}
	x := &Transform{Outer: outer, Inner: inner, Merge: true}
	x.Whole = &Axis{Name: outer.Name, Size: outer.Size * inner.Size, Dynamic: outer.Dynamic || inner.Dynamic, Reduced: outer.Reduced, Roots: outer.Roots | inner.Roots, From: x}
	t.apply(x)
	return x.Whole
}

// apply carries out a transform, if it concerns the tensor. A tensor with only
// one side of a merge takes the merged axis, and is repeated along the other.
func (t *Tensor) apply(x *Transform) {
	inputs, results := []*Axis{x.Whole}, []*Axis{x.Outer, x.Inner}
	if x.Merge {
		inputs, results = results, inputs
	}
	consumed := func(d Dim) bool { return slices.Contains(inputs, d.Axis) }
	at := slices.IndexFunc(t.Domain, consumed)
	if at < 0 {
		return
	}
	reduce := t.Domain[at].Reduce
	t.Domain = slices.DeleteFunc(t.Domain, consumed)
	for i, result := range results {
		t.Domain = slices.Insert(t.Domain, at+i, Dim{Axis: result, Reduce: reduce})
	}
	t.History = append(t.History, x)
}

// parallelize binds an axis.
func (t *Tensor) parallelize(a *Axis, b Binding) { t.Domain[t.find(a)].Binding = b }

// reorder sorts the domain, keeping the order of dims of equal rank.
func (t *Tensor) reorder(rank func(Dim) int) {
	slices.SortStableFunc(t.Domain, func(a, b Dim) int { return cmp.Compare(rank(a), rank(b)) })
}

// replay schedules t as from is scheduled. from covers all of t's roots.
func (t *Tensor) replay(from *Tensor) {
	for _, x := range from.History {
		t.apply(x)
	}
	t.reorder(func(d Dim) int { return from.find(d.Axis) })
	for i, d := range t.Domain {
		t.Domain[i].Binding = from.Domain[from.find(d.Axis)].Binding
	}
}

// level is one layer of a tiling.
type level struct {
	name    string
	factor  int
	binding Binding
}

// tile splits levels off an axis, innermost first, and returns what remains.
func (t *Tensor) tile(a *Axis, levels ...level) *Axis {
	for _, l := range levels {
		if l.factor > 1 {
			x := t.split(a, l.factor, l.name)
			t.parallelize(x.Inner, l.binding)
			a = x.Outer
		}
	}
	return a
}

// share is levels of a tiling, with the factor of them that an outer axis takes.
type share struct {
	outer  int
	levels []level
}

// tileBoth tiles two axes apart, and merges what each gives to a share, so that
// the domain is the one that tile would make of their product.
func (t *Tensor) tileBoth(outer, inner *Axis, shares ...share) *Axis {
	take := func(from **Axis, factor int) *Axis {
		if factor == 1 {
			return nil
		}
		x := t.split(*from, factor, (*from).Name)
		*from = x.Outer
		return x.Inner
	}
	for _, sh := range shares {
		levels, size := slices.DeleteFunc(sh.levels, func(l level) bool { return l.factor == 1 }), 1
		for _, l := range levels {
			size *= l.factor
		}
		if both := t.merge(take(&outer, sh.outer), take(&inner, size/sh.outer)); both != nil {
			last := levels[len(levels)-1]
			t.parallelize(t.tile(both, levels[:len(levels)-1]...).named(last.name), last.binding)
		}
	}
	return t.merge(outer, inner)
}

func (a *Axis) named(name string) *Axis {
	a.Name = name
	return a
}
