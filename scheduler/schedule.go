package scheduler

import (
	"fmt"
	"iter"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// Kind is what an [Op] does.
type Kind uint8

// The kinds of op.
const (
	Load       Kind = iota // Node, an input, into registers: from In, if that is staged
	Stage                  // Node, an input, into shared memory
	Compute                // Node, a pointwise operation or a leaf
	Reduce                 // In over the dims of Out that are marked Reduce
	Accumulate             // the same over the rows of every pass: a column's partial result
	Publish                // copy In to where other threads can read it
	Store                  // In to the output Output, cast to its type
)

// Op computes tensors from tensors. Those that it defines are siblings, and
// have the same loops.
type Op struct {
	Kind    Kind
	In, Out []*Tensor

	Node   *fusion.Node
	Output fusion.Output
	// Reducers are the reductions that a Reduce carries out together. They take
	// their states from In and Out in order.
	Reducers []fusion.Op

	// Sweep is the first sweep that needs the op.
	Sweep int
	// Shared is how many of its Loops the op shares with the op before it.
	Shared int
}

// Slots yields each of the Reducers with the index of its state's first tensor.
func (op *Op) Slots() iter.Seq2[fusion.Op, int] {
	return func(yield func(fusion.Op, int) bool) {
		slot := 0
		for _, reducer := range op.Reducers {
			if !yield(reducer, slot) {
				return
			}
			slot += reducer.StateSize()
		}
	}
}

// Domain is the domain of the op's tensors.
func (op *Op) Domain() []Dim { return op.Out[0].Domain }

// Loops is the dims that one thread loops over, outermost first.
func (op *Op) Loops() []Dim {
	var loops []Dim
	for _, d := range op.Domain() {
		if !d.Binding.IsParallel() {
			loops = append(loops, d)
		}
	}
	return loops
}

func (op *Op) String() string {
	names := func(tensors []*Tensor) string {
		var list []string
		for _, t := range tensors {
			list = append(list, t.Name)
		}
		return strings.Join(list, ", ")
	}
	verb := [...]string{Load: "load", Stage: "stage", Publish: "publish", Store: "store"}[op.Kind]
	switch op.Kind {
	case Compute:
		verb = op.Node.Op.String()
	case Reduce, Accumulate:
		verb = fmt.Sprintf("%v", op.Reducers)
	}
	return fmt.Sprintf("%s = %s(%s)", names(op.Out), verb, names(op.In))
}

// Schedule is a problem's ops, with their loops, in the order of execution.
type Schedule struct {
	*Form
	Config Config
	Ops    []*Op

	// Roots has an axis for each of the problem's.
	Roots []*Axis
	// Launch has the axis that sets the launch's extent along each parallel
	// binding, or nil where that is 1.
	Launch [NumBindings]*Axis
	// Step is the axis along which a sweep goes from tile to tile, if any.
	Step *Axis
	// MinResident blocks must fit on each multiprocessor.
	MinResident int
	// RowBinding and PartBinding are those of the blocks along the kept and the
	// reduced axes.
	RowBinding, PartBinding Binding

	tile      Tile
	reference *Tensor
	vector    *Axis // nil if the width is 1, or the vector is flat
	tree      []hop
	// steps is the ops whose order is fixed. The ops of one step may share
	// loops; any other op runs in the first step that needs it.
	steps [][]*Op
	names map[string]int
}

// stages is the scheduler, in order.
var stages = []struct {
	name string
	run  func(*Schedule)
}{
	{"tensors", buildTensors},
	{"reference", scheduleReference},
	{"propagate", propagate},
	{"columns", keepPartials},
	{"rfactor", factorReductions},
	{"inline", inline},
}

// schedule applies a legal configuration.
func (s *Form) schedule(c Config, trace func(stage string, state fmt.Stringer)) *Schedule {
	sch := &Schedule{Form: s, Config: c, tile: s.Tile(c), Roots: rootAxes(s.Problem, s.Reduced), names: map[string]int{}}
	sch.MinResident = s.minResident(&c, &sch.tile)
	sch.RowBinding, sch.PartBinding = c.grid()
	for _, stage := range stages {
		if stage.run(sch); trace != nil {
			trace(stage.name, sch)
		}
	}
	return sch
}

func (s *Schedule) String() string {
	var b strings.Builder
	for _, h := range s.tree {
		fmt.Fprintf(&b, "// %s\n", h)
	}
	for _, op := range s.Ops {
		fmt.Fprintf(&b, "%-44s %v", op, op.Domain())
		if op.Shared > 0 {
			fmt.Fprintf(&b, ", shares %d", op.Shared)
		}
		b.WriteByte('\n')
	}
	return b.String()
}
