package library

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/cuda"
)

// Family is the kernels of one fusion, and the dispatcher among them. Signatures
// that differ only in axes that merge are of one family, so a winner serves them all.
type Family struct {
	Name string
	// Problem is the fusion with every extent and stride unknown.
	*fusion.Problem
	Kernels []*Kernel
	// Entries has every entry point of the Kernels once.
	Entries []Entry
	// Steps is the dispatcher.
	Steps []Step

	forms   []*form
	sources []cuda.Source
}

// Program is the CUDA of all the entry points.
func (f *Family) Program() string { return cuda.Program(f.sources...) }

// form is a canonical form that a family's shapes can take. Where a shape has
// unit axes they are dropped, as when it was tuned, and their neighbours may merge.
type form struct {
	// fold has, for each axis, the family's axes whose product it is.
	fold  []fusion.Axes
	units fusion.Axes

	exact, ranged []region
}

// adopt adds a new signature, and puts it in its family.
func (l *Library) adopt(s *Signature) error {
	p, err := fusion.NewProblem(s.Graph, slices.Repeat(fusion.Shape{1}, s.Rank), fusion.AllAxes(s.Rank), s.Defaults)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(l.Families, func(f *Family) bool { return f.Key() == p.Key() })
	if i < 0 {
		i, l.Families = len(l.Families), append(l.Families, &Family{Problem: p})
	}
	s.Family, s.Fold, l.signatures = l.Families[i], p.From, append(l.signatures, s)
	return nil
}

// formOf finds the form in which a problem was tuned. The database does not say
// which unit axes stayed, as those of a range do, so it tries each choice.
func (f *Family) formOf(w *written, key fusion.Key) (*form, error) {
	for stayed := range int(w.shape.Axes()) + 1 {
		p, err := fusion.NewProblem(w.pitched, w.shape, fusion.Axes(stayed), w.Defaults)
		if err != nil {
			return nil, err
		}
		if p.Key() != key {
			continue
		}
		found := &form{fold: make([]fusion.Axes, len(p.From)), units: f.Shape.Axes()}
		for axis, from := range p.From {
			for ours, merged := range w.Fold {
				if merged&from != 0 {
					found.fold[axis] |= fusion.Axis(ours)
				}
			}
			found.units &^= found.fold[axis]
		}
		if i := slices.IndexFunc(f.forms, func(known *form) bool { return slices.Equal(known.fold, found.fold) }); i >= 0 {
			return f.forms[i], nil
		}
		f.forms = append(f.forms, found)
		return found, nil
	}
	return nil, fmt.Errorf("the stored definition of %s does not give its problem", w.Label)
}

// whole is the form that drops no axis.
func (f *Family) whole() *form {
	whole := new(form)
	for axis := range f.Shape {
		whole.fold = append(whole.fold, fusion.Axis(axis))
	}
	return whole
}

func (f *Family) addEntry(l *Library, w *written, e *db.Entry) error {
	in, err := f.formOf(w, e.Key())
	if err != nil {
		return err
	}
	winner, err := l.Winner(e)
	if err != nil {
		return err
	}
	if winner.Stale {
		l.stale++
	}
	k := f.kernel(in, winner)
	k.Notes = append(k.Notes, fmt.Sprintf("Won at %s, in %.2f us %s", e.Label.Shape, e.Winner.Micros, l.Timing()))
	in.exact = append(in.exact, region{lo: e.Shape, hi: e.Shape, multiple: 1, kernel: k})
	return nil
}

// addRange follows [heuristics.Range.Applying]: the first rule whose kernel admits a shape takes it.
func (f *Family) addRange(l *Library, w *written, r *db.Range) error {
	in, err := f.formOf(w, fusion.KeyOf(r.Fusion, r.Hi))
	if err != nil {
		return err
	}
	kernels := make([]*Kernel, len(r.Kernels))
	for i, tuned := range r.Kernels {
		k, err := l.Lower(&db.Entry{Label: r.Label, Fusion: r.Fusion, Shape: tuned.Shape, Dynamic: r.Dynamic}, tuned.Config)
		if err != nil {
			return err
		}
		// Its rules could give one row another order of reduction in another batch.
		if reduced := reducedAxes(k.Problem.Graph); f.BatchInvariant && !slices.Equal(r.Lo.Select(reduced), r.Hi.Select(reduced)) {
			return nil
		}
		kernels[i] = f.kernel(in, k)
		kernels[i].Notes = append(kernels[i].Notes, fmt.Sprintf("Serves part of %s, by %s times", r.Label.Shape, l.Timing()))
	}
	for _, rule := range r.Rules {
		in.ranged = append(in.ranged, region{r.Lo, rule.UpTo, rule.Multiple, kernels[rule.Kernel]})
	}
	return nil
}

// reducedAxes is those of a graph's first reduction, along which its rows lie.
func reducedAxes(g *fusion.Graph) fusion.Axes {
	if i := slices.IndexFunc(g.Nodes, func(n *fusion.Node) bool { return n.Op.IsReduction() }); i >= 0 {
		return g.Nodes[i].Over
	}
	return 0
}

// neighbours gives each tuned shape the batch sizes that are nearer to it, by
// ratio, than to another with the same inner extents.
func (in *form) neighbours() (regions []region) {
	rest := func(a, b region) int {
		return cmp.Or(cmp.Compare(b.kernel.pitch, a.kernel.pitch), slices.Compare(a.lo[1:], b.lo[1:]))
	}
	tuned := slices.SortedStableFunc(slices.Values(in.exact), func(a, b region) int { return cmp.Or(rest(a, b), cmp.Compare(a.lo[0], b.lo[0])) })
	var first int64
	for i, r := range tuned {
		near := region{lo: slices.Clone(r.lo), hi: slices.Clone(r.hi), multiple: 1, kernel: r.kernel}
		near.lo[0], near.hi[0], first = first, math.MaxInt64, 0
		if i+1 < len(tuned) && rest(r, tuned[i+1]) == 0 {
			near.hi[0] = int64(math.Sqrt(float64(r.lo[0]) * float64(tuned[i+1].lo[0])))
			first = near.hi[0] + 1
		}
		if last := len(regions) - 1; near.lo[0] > 0 && regions[last].kernel == near.kernel {
			regions[last].hi = near.hi
		} else {
			regions = append(regions, near)
		}
	}
	return regions
}

// finish writes the dispatcher. A call takes the first kernel that admits it of:
// the winner at its shape, that of a range, that of the nearest batch size, and
// the general ones.
func (f *Family) finish(l *Library) error {
	if err := f.offerEmpty(l); err != nil {
		return err
	}
	slices.SortStableFunc(f.forms, func(a, b *form) int { return cmp.Compare(b.units.Len(), a.units.Len()) })
	for _, in := range f.forms {
		slices.SortStableFunc(in.exact, func(a, b region) int { return cmp.Compare(b.kernel.pitch, a.kernel.pitch) })
		regions := slices.Concat(in.exact, in.ranged)
		// Along a reduced axis, a neighbour's order of reduction is not that of other batches.
		if reorders := f.BatchInvariant && reducedAxes(f.Graph).Has(0); in.units == 0 && !reorders {
			if in.ranged == nil && len(stridesOf(f.Graph)) == 0 {
				regions = nil // a tuned shape is its own nearest neighbour
			}
			regions = append(regions, in.neighbours()...)
		}
		steps := decide(in.extents(), regions)
		if in.units != 0 {
			steps = when(product(in.units)+" == 1", steps, nil)
		}
		f.Steps = append(f.Steps, steps...)
	}
	return f.offerGeneral(l)
}

// extents is each of the form's, in terms of the family's.
func (in *form) extents() (extents []string) {
	for _, axes := range in.fold {
		extents = append(extents, product(axes))
	}
	return extents
}
