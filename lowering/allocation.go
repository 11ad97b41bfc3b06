package lowering

import (
	"fmt"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// maxFolded is the most operations in one statement, for the reader's sake.
const maxFolded = 4

// allocate gives each tensor a buffer of its whole domain, inside the innermost
// loop that holds both its op and its consumers. A value that is used once, on
// the spot, needs none.
func allocate(l *lowerer) {
	size := map[*scheduler.Tensor]int{} // of folded expressions
	depth := map[*scheduler.Tensor]int{}
	for _, op := range l.Ops {
		f := l.facts[op]
		for _, t := range op.Out {
			depth[t] = l.sharedDepth(op)
		}
		if op.Kind != scheduler.Compute {
			continue
		}
		t := op.Out[0]
		operations := min(len(op.In), 1)
		for _, in := range op.In {
			operations += size[in]
		}
		onTheSpot := len(t.Uses) == 1 && slices.Equal(f.loops, l.facts[t.Uses[0]].loops)
		if f.folded = f.use == kir.FMA || onTheSpot && operations < maxFolded || l.isConstant(op) || op.Node.Op == fusion.Iota; f.folded {
			size[t] = operations
		}
	}
	l.stage.Body = l.placeAllocations(l.stage.Body, 0, depth)
}

// isConstant reports whether an op costs nothing, wherever it is written.
func (l *lowerer) isConstant(op *scheduler.Op) bool {
	switch op.Node.Op {
	case fusion.Const, fusion.Scalar, fusion.Extent:
		return true
	case fusion.Cast, fusion.Broadcast:
		return op.In[0].Def.Kind == scheduler.Compute && l.isConstant(op.In[0].Def)
	}
	return false
}

// sharedDepth is the number of loops that are round an op and all its consumers.
func (l *lowerer) sharedDepth(op *scheduler.Op) int {
	loops := l.facts[op].loops
	for _, t := range op.Out {
		for _, use := range t.Uses {
			theirs := l.facts[use].loops
			for len(loops) > len(theirs) || !slices.Equal(loops, theirs[:len(loops)]) {
				loops = loops[:len(loops)-1]
			}
		}
	}
	return len(loops)
}

// placeAllocations declares each tensor of the given depth before the first
// statement that writes it.
func (l *lowerer) placeAllocations(body []kir.Stmt, at int, depth map[*scheduler.Tensor]int) []kir.Stmt {
	var placed []kir.Stmt
	for _, stmt := range body {
		for _, task := range tasks(stmt) {
			for _, t := range task.op.Out {
				f := l.facts[task.op]
				if l.buffers[t] != nil || depth[t] != at || f.folded || f.memory == kir.Output {
					continue
				}
				if b := l.newBuffer(t); !b.Space.IsGlobal() {
					placed = append(placed, kir.Alloc{Buffer: b})
				}
			}
		}
		if s, ok := stmt.(kir.For); ok {
			inner := at + 1
			if s.Binding.IsParallel() {
				inner = at
			}
			s.Body = l.placeAllocations(s.Body, inner, depth)
			stmt = s
		}
		placed = append(placed, stmt)
	}
	return placed
}

func (l *lowerer) newBuffer(t *scheduler.Tensor) *kir.Buffer {
	var shape []*kir.Expr
	for _, d := range l.layout(t) {
		if shape = append(shape, l.extent(d.Axis)); l.alternates(t, d) {
			shape[len(shape)-1] = l.constant(2)
		}
	}
	name := t.Name
	switch t.Def.Kind {
	case scheduler.Load:
		name = strings.TrimPrefix(l.inputs[t.Def.Node.Name].Name, "in_") + "_tile"
	case scheduler.Stage:
		name = l.inputs[t.Def.Node.Name].Name + "_staged"
	case scheduler.Compute:
		name = fmt.Sprintf("%s%d", t.Def.Node.Op, max(t.Def.Node.ID, 0))
	}
	if space := l.facts[t.Def].memory; space.IsGlobal() {
		l.buffers[t] = l.parameter(name, t.Type, space, shape...)
	} else {
		l.buffers[t] = &kir.Buffer{Name: l.name(name), Type: t.Type, Space: space, Shape: shape}
	}
	return l.buffers[t]
}

// alternates reports whether a tensor has just two places along a dim: see splitGrid.
func (l *lowerer) alternates(t *scheduler.Tensor, d scheduler.Dim) bool {
	return d.Binding == scheduler.Pass && l.facts[t.Def].memory.IsShared()
}

// layout is the order of a tensor's dims in memory. In memory that threads
// share, threadIdx.x goes last, so that a warp's accesses are side by side. A
// staged tile has all the threads there, and then their vectors.
func (l *lowerer) layout(t *scheduler.Tensor) []scheduler.Dim {
	dims, memory := t.Stored(), l.facts[t.Def].memory
	rank := func(d scheduler.Dim) int {
		switch {
		case memory == kir.Staging && d.Binding == scheduler.Vector:
			return 2
		case d.Binding == scheduler.ThreadX, memory == kir.Staging && d.Binding.IsParallel() && isThread(d.Binding):
			return 1
		}
		return 0
	}
	if memory != kir.Local {
		slices.SortStableFunc(dims, func(a, b scheduler.Dim) int { return rank(a) - rank(b) })
	}
	if memory.IsShared() { // each block has its own
		dims = slices.DeleteFunc(dims, func(d scheduler.Dim) bool { return d.Binding == l.PartBinding })
	}
	return dims
}
