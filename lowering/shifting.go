package lowering

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

// shifted is the part of vectorization for a load that is not aligned. It loads
// the two vectors that this one straddles, and moves their registers down by each
// bit of the misalignment in turn. If mayPass, a vector may lie past the tensor,
// which the guard then has end on a whole one.
func (l *lowerer) shifted(v vector, load kir.LoadVector, mayPass bool) []kir.Stmt {
	c, tensor := combiner{lowerer: l}, load.From.Buffer
	offset, width := load.From.Args[0], int64(v.perAccess)
	_, odd := kir.Linear(offset).Split(func(t kir.Term) bool { return t.Scale%width == 0 })
	skew := c.let("skew", kir.Apply(kir.And, odd.Expr(), l.constant(width-1)))
	pair := &kir.Buffer{Name: l.name("pair"), Type: load.To.Type, Shape: []*kir.Expr{l.constant(int64(2 * load.Count))}}
	c.stmts = append(c.stmts, kir.Alloc{Buffer: pair})
	var registers []*kir.Expr
	for half, at := range []*kir.Expr{minus(offset, skew), minus(offset, skew).Plus(l.constant(width))} {
		if mayPass {
			at = c.let("aligned", at)
			at = kir.Apply(kir.Where, kir.Apply(kir.Lt, at, tensor.Shape[0]), at, l.constant(0))
		}
		c.stmts = append(c.stmts, kir.LoadVector{To: pair.At(l.constant(int64(half * load.Count))), From: tensor.At(at), Count: load.Count, Streaming: load.Streaming})
		for range load.Count {
			registers = append(registers, pair.At(l.constant(int64(len(registers)))))
		}
	}
	bits := func(mask int) *kir.Expr { return kir.Apply(kir.And, skew, l.constant(int64(mask))) }
	// The misalignment is a multiple of this many whole registers, or 0 if it can be part of one.
	least := int(kir.Alignment(odd.Expr(), width)) / v.perWord()
	for by := load.Count / 2; by >= max(least, 1); by /= 2 {
		moves := c.let("moves", kir.Apply(kir.Ne, bits(by*v.perWord()), l.constant(0)))
		for i := range load.Count + by - least {
			registers[i] = c.let("moved", kir.Apply(kir.Where, moves, registers[i+by], registers[i]))
		}
	}
	for i, value := range registers[:load.Count] {
		if least == 0 {
			value = kir.Apply(kir.Funnel, value, registers[i+1], bits(v.perWord()-1).As(fusion.I32).Times(kir.Int(fusion.I32, int64(8*v.size))))
		}
		c.stmts = append(c.stmts, kir.Store{To: load.To.Buffer.At(load.To.Args[0].Plus(l.constant(int64(i)))), Value: value})
	}
	return c.stmts
}
