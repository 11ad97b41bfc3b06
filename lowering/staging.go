package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// copyIn is the statement of a Stage op. A vector outside the problem is filled
// with zeros, so nothing that reads it needs a test.
func (s site) copyIn(op *scheduler.Op) kir.Stmt {
	from := s.tensor(s.inputs[op.Node.Name], op.Node.Axes)
	whole := kir.Int(fusion.I32, scheduler.VectorBytes)
	bytes := whole
	for _, test := range slices.Backward(s.bounds(op)) {
		if test.Cond.Op != kir.Lt {
			continue
		}
		within := kir.Apply(kir.Where, test.Cond, bytes, kir.Int(fusion.I32, 0))
		if bytes == whole && s.Peels(s.Config) { // the last of a run may be the last of the tensor
			last := test.Cond.Args[0].Plus(s.constant(int64(s.Config.Vector - 1)))
			within = kir.Apply(kir.Where, test.Cond, s.bytesLeft(from), kir.Int(fusion.I32, 0))
			within = kir.Apply(kir.Where, kir.Apply(kir.Lt, last, test.Cond.Args[1]), whole, within)
		}
		bytes = within
	}
	return kir.CopyAsync{To: s.element(op.Out[0]), From: from, Bytes: bytes, Streaming: s.Config.StreamLoads}
}

// bytesLeft is how much of the vector that starts at an element lies in its tensor.
func (l *lowerer) bytesLeft(element *kir.Expr) *kir.Expr {
	size := int64(element.Type.Size())
	left, whole := minus(element.Buffer.Shape[0], element.Args[0]), l.constant(scheduler.VectorBytes/size)
	left = kir.Apply(kir.Op(fusion.Minimum), kir.Apply(kir.Op(fusion.Maximum), left, l.constant(0)), whole)
	return left.As(fusion.I32).Times(kir.Int(fusion.I32, size))
}

// stage lays the staged buffers out. If threads' own vectors are too narrow or too
// far apart for global memory, it first has them use a copy of the block's rows,
// which all move together, in vectors of 16 bytes.
func stage(l *lowerer) {
	if l.Regroups(l.Config) {
		l.regroup()
	}
	kir.Walk(l.stage.Body, func(stmt kir.Stmt) {
		if alloc, ok := stmt.(kir.Alloc); ok && alloc.Buffer.Space == kir.Staging {
			alloc.Buffer.Offset = l.stage.StagingBytes
			l.stage.StagingBytes += int(alloc.Buffer.Len(nil)) * alloc.Buffer.Type.Size()
		}
	})
}

func (l *lowerer) regroup() {
	elements := l.constant(l.Tile(l.Config).Rows * l.RowLength())
	copies := map[*kir.Buffer]*kir.Buffer{}
	var before, after []kir.Stmt
	add := func(tensor *kir.Buffer) *kir.Buffer {
		copies[tensor] = &kir.Buffer{Name: l.name(tensor.Name + "_staged"), Type: tensor.Type, Space: kir.Staging, Shape: []*kir.Expr{elements}}
		before = append(before, kir.Alloc{Buffer: copies[tensor]})
		return copies[tensor]
	}
	for _, op := range l.Ops {
		switch {
		case op.Kind == scheduler.Load && l.Full(op.Node) && copies[l.inputs[op.Node.Name]] == nil:
			in := l.inputs[op.Node.Name]
			loop := l.eachVector(in, add(in), func(global, shared *kir.Expr) []kir.Stmt {
				return []kir.Stmt{kir.CopyAsync{To: shared, From: global, Bytes: l.bytesLeft(global), Streaming: l.Config.StreamLoads}}
			})
			before = append(before, loop)
		case op.Kind == scheduler.Store && l.Full(op.Output.Node):
			out := l.outputs[op.Output.Name]
			after = append(after, l.eachVector(out, add(out), l.copyOut))
		}
	}
	inFirstBlock := func(e *kir.Expr) *kir.Expr {
		if e.Op == kir.Position && e.Binding == l.RowBinding {
			return kir.Int(e.Type, 0)
		}
		return e
	}
	body := kir.Map(l.stage.Body, func(e *kir.Expr) *kir.Expr {
		if copies[e.Buffer] == nil {
			return e
		}
		return copies[e.Buffer].At(e.Args[0].Map(inFirstBlock))
	})
	if after != nil {
		body = append(body, kir.Barrier)
	}
	l.stage.Body = slices.Concat(before, []kir.Stmt{kir.CommitCopies, kir.AwaitCopies{}, kir.Barrier}, body, after)
}

// eachVector shares the vectors of a block's rows out among its threads.
func (l *lowerer) eachVector(tensor, staged *kir.Buffer, move func(global, shared *kir.Expr) []kir.Stmt) kir.Stmt {
	width, threads := int64(scheduler.VectorBytes/tensor.Type.Size()), int64(l.stage.Threads())
	vectors, turn := staged.Len(nil)/width, kir.NewVar("turn", l.index)
	vector := turn.Times(l.constant(threads))
	for b := range l.launched(isThread).all() {
		vector = vector.Plus(l.positionOn(b).Times(l.constant(l.threadStride(b))))
	}
	first := vector.Times(l.constant(width))
	body := move(tensor.At(l.positionOn(l.RowBinding).Times(staged.Shape[0]).Plus(first)), staged.At(first))
	if vectors%threads != 0 {
		body = []kir.Stmt{kir.If{Cond: kir.Apply(kir.Lt, vector, l.constant(vectors)), Then: body}}
	}
	return kir.For{Var: turn, Extent: l.constant(scheduler.CeilDiv(vectors, threads)), Binding: scheduler.Unroll, Body: body}
}

// copyOut stores one vector, or as much of it as the tensor has.
func (l *lowerer) copyOut(global, shared *kir.Expr) []kir.Stmt {
	const count = scheduler.VectorBytes / wordBytes
	words := &kir.Buffer{Name: l.name("words"), Type: fusion.I32, Shape: []*kir.Expr{l.constant(count)}}
	whole := kir.StoreVector{To: global, Streaming: l.Config.StreamStores}
	for i := range int64(count) {
		whole.Values = append(whole.Values, words.At(l.constant(i)))
	}
	width, lane := int64(scheduler.VectorBytes/global.Type.Size()), kir.NewVar("v", l.index)
	after := func(element, n *kir.Expr) *kir.Expr { return element.Buffer.At(element.Args[0].Plus(n)) }
	inside := func(n *kir.Expr) *kir.Expr { return kir.Apply(kir.Lt, global.Args[0].Plus(n), global.Buffer.Shape[0]) }
	single := kir.If{Cond: inside(lane), Then: []kir.Stmt{kir.Store{To: after(global, lane), Value: after(shared, lane)}}}
	return []kir.Stmt{kir.If{
		Cond: inside(l.constant(width - 1)),
		Then: []kir.Stmt{kir.Alloc{Buffer: words}, kir.LoadVector{To: words.At(l.constant(0)), From: shared, Count: count}, whole},
		Else: []kir.Stmt{kir.For{Var: lane, Extent: l.constant(width), Binding: scheduler.Serial, Body: []kir.Stmt{single}}},
	}}
}
