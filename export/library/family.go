package library

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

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

	winners []winner
	ranges  []region
}

// winner is the kernel that won at a shape.
type winner struct {
	*Kernel
	shape fusion.Shape
	// dynamic is the inner axes whose extents the kernel takes at run time.
	dynamic fusion.Axes
}

func (w winner) from(lo, hi fusion.Shape) region { return region{lo, hi, []Step{{Kernel: w.Kernel}}} }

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
	lowered, err := l.Winner(e)
	if err != nil {
		return err
	}
	if lowered.Stale {
		l.stale++
	}
	k := f.kernel(in, lowered)
	k.Notes = append(k.Notes, fmt.Sprintf("Won at %s, in %.2f us %s", e.Label.Shape, e.Winner.Micros, l.Timing()))
	in.winners = append(in.winners, winner{k, e.Shape, e.Dynamic})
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
	var steps []Step
	for _, rule := range r.Rules {
		offer, extents := []Step{{Kernel: kernels[rule.Kernel]}}, in.extents()
		var tests []string
		for axis, extent := range extents {
			if rule.UpTo[axis] < r.Hi[axis] {
				tests = append(tests, fmt.Sprintf("%s <= %d", extent, rule.UpTo[axis]))
			}
		}
		if rule.Multiple > 1 {
			tests = append(tests, fmt.Sprintf("%s %% %d == 0", extents[len(extents)-1], rule.Multiple))
		}
		if tests != nil {
			offer = when(strings.Join(tests, " && "), offer, nil)
		}
		steps = append(steps, offer...)
	}
	in.ranges = append(in.ranges, region{r.Lo, r.Hi, steps})
	return nil
}

// reducedAxes is those of a graph's first reduction, along which its rows lie.
func reducedAxes(g *fusion.Graph) fusion.Axes {
	if i := slices.IndexFunc(g.Nodes, func(n *fusion.Node) bool { return n.Op.IsReduction() }); i >= 0 {
		return g.Nodes[i].Over
	}
	return 0
}

// exact gives each winner its own shape.
func (in *form) exact() (regions []region) {
	for _, w := range in.winners {
		regions = append(regions, w.from(w.shape, w.shape))
	}
	return regions
}

// nearest gives each winner the batch sizes that are nearer to its own, by
// ratio, than to that of another with the same inner extents.
func (in *form) nearest() (regions []region) {
	rest := func(a, b winner) int {
		return cmp.Or(cmp.Compare(b.pitch, a.pitch), slices.Compare(a.shape[1:], b.shape[1:]))
	}
	tuned := slices.DeleteFunc(slices.Clone(in.winners), func(w winner) bool { return w.dynamic != 0 })
	slices.SortStableFunc(tuned, func(a, b winner) int { return cmp.Or(rest(a, b), cmp.Compare(a.shape[0], b.shape[0])) })
	var first int64
	for i, w := range tuned {
		lo, hi := slices.Clone(w.shape), slices.Clone(w.shape)
		lo[0], hi[0], first = first, math.MaxInt64, 0
		if i+1 < len(tuned) && rest(w, tuned[i+1]) == 0 {
			if tuned[i+1].Kernel == w.Kernel {
				first = lo[0]
				continue
			}
			hi[0] = int64(math.Sqrt(float64(w.shape[0]) * float64(tuned[i+1].shape[0])))
			first = hi[0] + 1
		}
		regions = append(regions, w.from(lo, hi))
	}
	return regions
}

// finish writes the dispatcher. A call takes the first kernel that admits it of:
// the winner at its shape, those of a range, that of the nearest batch size, and
// the general ones.
func (f *Family) finish(l *Library) error {
	if err := f.offerEmpty(l); err != nil {
		return err
	}
	slices.SortStableFunc(f.forms, func(a, b *form) int { return cmp.Compare(b.units.Len(), a.units.Len()) })
	for _, in := range f.forms {
		f.Steps = append(f.Steps, f.offerTuned(in)...)
	}
	return f.offerGeneral(l)
}

func (f *Family) offerTuned(in *form) []Step {
	slices.SortStableFunc(in.winners, func(a, b winner) int { return cmp.Or(cmp.Compare(b.pitch, a.pitch), cmp.Compare(a.dynamic, b.dynamic)) })
	extents := in.extents()
	steps := slices.Concat(decide(extents, in.exact()), decide(extents, in.ranges))
	switch {
	case in.units != 0:
		return when(product(in.units)+" == 1", steps, nil)
	case f.BatchInvariant && reducedAxes(f.Graph).Has(0):
		return steps // a neighbour's order of reduction is not that of other batches
	case in.ranges == nil && !slices.ContainsFunc(in.winners, func(w winner) bool { return w.dynamic != 0 || w.pitch > 0 }):
		steps = nil // a tuned shape is its own nearest
	}
	return append(steps, decide(extents, in.nearest())...)
}

// extents is each of the form's, in terms of the family's.
func (in *form) extents() (extents []string) {
	for _, axes := range in.fold {
		extents = append(extents, product(axes))
	}
	return extents
}
