package scheduler

import (
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
)

// buildTensors makes an op for each node, with a load for each input and a
// store for each output. A value that several sweeps need is either held, and
// so built once, or built again for each sweep.
func buildTensors(s *Schedule) {
	b := tensorBuilder{s, map[instance]*Tensor{}}
	var copies, partials []*Op
	for i, sw := range s.sweeps {
		var step []*Op
		for _, out := range sw.outputs {
			step = append(step, b.store(out, i))
		}
		for _, out := range sw.columns {
			total := b.accumulate(out.Node, i)
			step, partials = append(step, total.Def), append(partials, b.write(out, total, i))
		}
		if sw.reductions != nil {
			step = append(step, b.reduce(sw.reductions, i))
		}
		s.steps = append(s.steps, step)
	}
	for _, op := range s.Ops {
		if op.Kind == Stage {
			copies = append(copies, op)
		}
	}
	s.steps = slices.Concat([][]*Op{copies}, s.steps, [][]*Op{partials})
}

type instance struct {
	node  *fusion.Node
	sweep int
}

// These stand for the sweep of a value that is built once, and of an input's
// copy in shared memory.
const everySweep, staged = -1, -2

type tensorBuilder struct {
	*Schedule
	built map[instance]*Tensor
}

func (b tensorBuilder) tensor(n *fusion.Node, sweep int) *Tensor {
	key := instance{n, sweep}
	if !b.swept(n) || b.Config.Persistent && (!b.Config.Project || n.Op == fusion.Input) {
		key.sweep = everySweep
	}
	if t, ok := b.built[key]; ok {
		return t
	}
	op, name, roots := &Op{Kind: Compute, Node: n, Sweep: sweep}, n.Op.String(), n.Axes
	if n.Op == fusion.Input {
		if op.Kind, name = Load, n.Name; b.Config.Staged && !b.Regroups(b.Config) && b.Full(n) {
			op.In = []*Tensor{b.stage(n)}
		}
	}
	if b.swept(n) && b.Peels(b.Config) {
		roots = b.Problem.Shape.Axes() // a thread's place in a row depends on the row
	}
	for _, arg := range n.Args {
		in := b.tensor(arg, sweep)
		op.In, roots = append(op.In, in), roots|in.storedRoots(b.Reduced)
	}
	if n.Op.IsComparison() {
		b.narrow(op)
	}
	b.built[key] = b.newTensor(name, n.Type, roots)
	b.add(op, b.built[key])
	return b.built[key]
}

// narrow has a comparison with a position made in 32 bits, if that fits. The other
// operand saturates, which leaves the outcome as it is.
func (b tensorBuilder) narrow(op *Op) {
	if slices.ContainsFunc(op.Node.Args, func(n *fusion.Node) bool { return n.Op == fusion.Iota && b.positionType(n.Over) == fusion.I32 }) {
		for i, in := range op.In {
			op.In[i] = b.cast(in, fusion.I32, op.Sweep)
		}
	}
}

func (b tensorBuilder) cast(in *Tensor, to fusion.DType, sweep int) *Tensor {
	t := b.newTensor("cast", to, in.storedRoots(b.Reduced))
	b.add(&Op{Kind: Compute, Node: &fusion.Node{ID: OwnNode, Op: fusion.Cast, Type: to}, In: []*Tensor{in}, Sweep: sweep}, t)
	return t
}

func (b tensorBuilder) stage(n *fusion.Node) *Tensor {
	key := instance{n, staged}
	if b.built[key] == nil {
		b.built[key] = b.newTensor(n.Name+"_staged", n.Type, n.Axes)
		b.add(&Op{Kind: Stage, Node: n}, b.built[key])
	}
	return b.built[key]
}

// storedRoots is the roots that the tensor's consumers see.
func (t *Tensor) storedRoots(reduced fusion.Axes) fusion.Axes {
	if t.Def.Kind == Reduce {
		return t.Roots &^ reduced
	}
	return t.Roots
}

func (b tensorBuilder) store(out fusion.Output, sweep int) *Op {
	value := out.Node
	if value.Op == fusion.Cast {
		value = value.Args[0] // the store casts, two halves at a time if it can
	}
	return b.write(out, b.tensor(value, sweep), sweep)
}

func (b tensorBuilder) write(out fusion.Output, in *Tensor, sweep int) *Op {
	op := &Op{Kind: Store, Output: out, In: []*Tensor{in}, Sweep: sweep}
	b.add(op, b.newTensor(out.Name, out.Type, in.storedRoots(b.Reduced)))
	return op
}

// reduce makes one op of all a sweep's reductions, so that they share their
// loops and barriers. Each covers every axis, even if its operand does not.
func (b tensorBuilder) reduce(reductions []*fusion.Node, sweep int) *Op {
	op := &Op{Kind: Reduce, Sweep: sweep}
	var states []*Tensor
	state := func(name string, in *Tensor) *Tensor {
		t := b.newTensor(name, in.Type, b.Problem.Shape.Axes())
		for i, d := range t.Domain {
			t.Domain[i].Reduce = d.Reduced
		}
		op.In, states = append(op.In, in), append(states, t)
		return t
	}
	for _, n := range reductions {
		op.Reducers = append(op.Reducers, n.Op)
		operand := b.tensor(n.Args[0], sweep)
		for range n.Op.StateSize() - 1 {
			state(n.Op.String()+"_state", operand)
		}
		if n.Op.IsArg() {
			operand = b.tensor(&fusion.Node{Op: fusion.Iota, Type: b.positionType(n.Over), Axes: n.Over, Over: n.Over}, sweep)
		}
		b.built[instance{n, everySweep}] = state(n.Op.String(), operand)
	}
	b.add(op, states...)
	for _, n := range reductions {
		if key := (instance{n, everySweep}); b.built[key].Type != n.Type {
			b.built[key] = b.cast(b.built[key], n.Type, sweep+1)
		}
	}
	return op
}

// positionType is the narrowest that holds every position within some axes.
func (s *Form) positionType(axes fusion.Axes) fusion.DType {
	if s.Problem.Dynamic&axes == 0 && s.Problem.Shape.Count(axes) < math.MaxInt32 {
		return fusion.I32
	}
	return fusion.I64
}

// newTensor makes an unscheduled tensor, with a name like the one given.
func (s *Schedule) newTensor(name string, dtype fusion.DType, roots fusion.Axes) *Tensor {
	t := &Tensor{Name: name, Type: dtype, Roots: roots}
	if s.names[name]++; s.names[name] > 1 {
		t.Name = fmt.Sprintf("%s_%d", name, s.names[name])
	}
	t.stem = t.Name
	for axis := range roots.All() {
		t.Domain = append(t.Domain, Dim{Axis: s.Roots[axis]})
	}
	return t
}

// add enters an op that defines the given tensors.
func (s *Schedule) add(op *Op, out ...*Tensor) {
	op.Out = out
	for _, t := range out {
		t.Def = op
	}
	for _, t := range op.In {
		t.Uses = append(t.Uses, op)
	}
	s.Ops = append(s.Ops, op)
}
