package library

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// Kernel is what a host needs in order to launch one. Its parameters are the
// tensors, the Regions, the scalars, then the Variables. Expressions are in C,
// in 64-bit integers, over the Variables and the array n: the family's extents,
// then the strides of each strided input.
type Kernel struct {
	Number int
	Config scheduler.Config
	Notes  []string

	Variables []Variable
	// Requires must all hold, and is tested in order.
	Requires []string
	// Alignments has the bytes for each tensor, or 0 for one that is not touched.
	Alignments []int
	// Final reports whether it admits any pointers and strides, given its shape.
	Final   bool
	Regions []Region
	Stages  []Stage

	pitch int // how aligned its strides must be, all told
}

// Variable names an extent or a stride as the kernel does.
type Variable struct{ Name, Value string }

// Region is a part of the workspace.
type Region struct {
	Bytes string
	// Zeroed regions are cleared before the first stage.
	Zeroed bool
}

// Stage is one launch.
type Stage struct {
	Entry int // an index of the family's Entries
	Grid  [2]string
}

// Entry is an entry point.
type Entry struct {
	Name string
	kir.Shape
}

// intern gives the index of a value in a list, to which it adds a new one.
func intern[T comparable](list *[]T, value T) int {
	if !slices.Contains(*list, value) {
		*list = append(*list, value)
	}
	return slices.Index(*list, value)
}

// index prints an expression for a host, where every integer has 64 bits.
func index(e *kir.Expr) string { return strings.ReplaceAll(cuda.Index(e), "LL", "") }

// kernel finds or adds a kernel, whose problem is of some form.
func (f *Family) kernel(in *form, c export.Kernel) *Kernel {
	k := &Kernel{Number: len(f.Kernels), Config: c.Config}
	k.bind(f, in, c.Problem, c.Kernel)
	k.align(c.Problem, c.Kernel.Guard)
	for _, b := range c.Kernel.Buffers[len(k.Alignments):] {
		k.Regions = append(k.Regions, Region{fmt.Sprintf("%d * (%s)", b.Type.Size(), index(b.Shape[0])), b.Space == kir.Counter})
	}
	intern(&f.sources, c.Source)
	for i, stage := range c.Kernel.Stages {
		entry := intern(&f.Entries, Entry{c.Source.Entry(i), stage.Shape})
		k.Stages = append(k.Stages, Stage{entry, [2]string{index(stage.Grid[0]), index(stage.Grid[1])}})
	}
	if i := slices.IndexFunc(f.Kernels, k.same); i >= 0 {
		return f.Kernels[i]
	}
	f.Kernels = append(f.Kernels, k)
	return k
}

// bind gives the kernel's extents and strides their values, and states its guard.
func (k *Kernel) bind(f *Family, in *form, p *fusion.Problem, lowered *kir.Kernel) {
	for axis, extent := range in.extents() {
		if variable := lowered.Extents[axis]; variable.Op == kir.Var {
			k.Variables, k.Requires = append(k.Variables, Variable{variable.Name, extent}), append(k.Requires, variable.Name+" > 0")
		} else {
			k.Requires = append(k.Requires, fmt.Sprintf("%s == %d", extent, p.Shape[axis]))
		}
	}
	for _, stride := range lowered.Strides {
		place := slices.IndexFunc(stridesOf(f.Graph), func(s Stride) bool {
			return s.Input == p.Inputs[stride.Buffer].Name && in.fold[stride.Axis].Has(s.Axis)
		})
		k.Variables = append(k.Variables, Variable{stride.Var.Name, fmt.Sprintf("n[%d]", len(f.Shape)+place)})
	}
	k.Requires = append(k.Requires, lowered.Guard.Conditions()...)
}

func (k *Kernel) align(p *fusion.Problem, guard scheduler.Guard) {
	tensors, uses := slices.Clone(p.Inputs), p.UseCounts()
	for _, out := range p.Outputs {
		tensors = append(tensors, out.Node)
	}
	k.Alignments = make([]int, len(tensors))
	for i, n := range tensors {
		if k.pitch += n.Pitch; uses[n.ID] > 0 && p.Bytes(n) > 0 {
			k.Alignments[i] = guard.Alignment(n.Type)
		}
	}
	k.Final = guard.Vector == 1 && (guard.Wide || k.pitch == 0)
}

func (k *Kernel) same(other *Kernel) bool {
	return slices.Equal(k.Stages, other.Stages) && slices.Equal(k.Variables, other.Variables) && slices.Equal(k.Requires, other.Requires) &&
		slices.Equal(k.Regions, other.Regions) && slices.Equal(k.Alignments, other.Alignments)
}
