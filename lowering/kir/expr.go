// Package kir is the kernel IR: what one thread does, as loops, loads, stores,
// shuffles and barriers. Lowering writes it; the CUDA printer and the simulator
// read it.
//
// Of this module it imports fusion and scheduler.
package kir

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// Op is what an expression computes: any of fusion's pointwise operations, or
// one of those below. Div and Rem of integers take non-negative operands.
type Op uint8

// The operations that a fusion does not have.
const (
	Var      Op = Op(fusion.NumOps) + iota
	Read        // an element of Buffer, at the indices Args
	Position    // the index of the thread or block along Binding
	Rem
	FMA         // a * b + c, rounded once
	FastExp     // Exp, to about 2^-22 * (2 + |x|)
	FlushingExp // the same, but 0 for a result that is not normal
	FastDiv     // Div, to 2 units in the last place
	Shuffle     // a value from the lane whose number is this one's XOR a mask
	Unpack      // element Args[1] of the 32-bit word Args[0]
	Pack        // the 32-bit word that holds Args
	Funnel      // the word that starts at bit Args[2] of the low word Args[0] and the high one Args[1]
	Remote      // the shared element Args[0], of the cluster's block Args[1]
)

// The operations of a fusion that lowering itself needs.
const (
	Const      = Op(fusion.Const)
	Cast       = Op(fusion.Cast)
	Not        = Op(fusion.Not)
	Add        = Op(fusion.Add)
	Sub        = Op(fusion.Sub)
	Le         = Op(fusion.Le)
	Mul        = Op(fusion.Mul)
	Div        = Op(fusion.Div)
	And        = Op(fusion.And)
	Or         = Op(fusion.Or)
	ShiftRight = Op(fusion.ShiftRight)
	Eq         = Op(fusion.Eq)
	Ne         = Op(fusion.Ne)
	Lt         = Op(fusion.Lt)
	Where      = Op(fusion.Where)
)

func (op Op) String() string {
	if op < Var {
		return fusion.Op(op).String()
	}
	return [...]string{"var", "read", "position", "rem", "fma", "fast_exp", "flushing_exp", "fast_div", "shuffle", "unpack", "pack", "funnel", "remote"}[op-Var]
}

// Expr is an immutable expression. A Var is known by its address.
type Expr struct {
	Op      Op
	Type    fusion.DType
	Binding scheduler.Binding // of a Position
	Args    []*Expr

	Bits   uint64  // of a Const
	Name   string  // of a Var
	Buffer *Buffer // of a Read
}

// NewVar makes a variable.
func NewVar(name string, t fusion.DType) *Expr { return &Expr{Op: Var, Type: t, Name: name} }

// Constant is the element of type t that has the given bits.
func Constant(t fusion.DType, bits uint64) *Expr { return &Expr{Op: Const, Type: t, Bits: bits} }

// Int is a constant of any type.
func Int(t fusion.DType, v int64) *Expr {
	if t == fusion.I32 && uint64(v) < uint64(len(smallIndices)) {
		return &smallIndices[v]
	}
	return Constant(t, t.FromInt(v))
}

// smallIndices is most of the constants that a kernel has.
var smallIndices = func() (table [129]Expr) {
	for v := range table {
		table[v] = Expr{Op: Const, Type: fusion.I32, Bits: uint64(v)}
	}
	return table
}()

// At reads an element.
func (b *Buffer) At(index ...*Expr) *Expr {
	return &Expr{Op: Read, Type: b.Type, Buffer: b, Args: index}
}

// PositionOn is the index of the thread or block along a parallel binding.
func PositionOn(b scheduler.Binding) *Expr { return &Expr{Op: Position, Type: fusion.I32, Binding: b} }

// As converts the expression to t.
func (e *Expr) As(t fusion.DType) *Expr {
	switch {
	case e.Type == t:
		return e
	case e.Op == Cast && e.Type == fusion.I64 && e.Args[0].Type == t && !t.IsFloat():
		return e.Args[0] // widened, and narrowed again
	case e.Op == Const:
		return Constant(t, t.Convert(e.Type, e.Bits))
	}
	return &Expr{Op: Cast, Type: t, Args: []*Expr{e}}
}

// Int64 gives the value of an integer constant.
func (e *Expr) Int64() (v int64, ok bool) {
	return e.Type.Int(e.Bits), e.Op == Const && !e.Type.IsFloat()
}

func (e *Expr) is(v int64) bool {
	value, ok := e.Int64()
	return ok && value == v
}

func (e *Expr) isTrue() bool { return e.Type == fusion.Bool && e.is(1) }

// Apply makes an operation whose type follows from its operands.
func Apply(op Op, args ...*Expr) *Expr {
	t := args[0].Type
	if len(args) == 2 && !t.IsFloat() {
		if folded := fold(op, args[0], args[1]); folded != nil {
			return folded
		}
	}
	switch {
	case op == Where && args[0].Op == Const:
		return args[2-args[0].Bits]
	case op == Where:
		t = args[1].Type
	case fusion.Op(op).IsComparison():
		t = fusion.Bool
	}
	// One allocation for the node and its operands: lowering makes thousands.
	node := new(struct {
		Expr
		room [3]*Expr
	})
	node.Expr = Expr{Op: op, Type: t, Args: append(node.room[:0], args...)}
	return &node.Expr
}

// fold does the integer arithmetic that indexing leaves trivial, or returns nil.
func fold(op Op, a, b *Expr) *Expr {
	x, knownA := a.Int64()
	y, knownB := b.Int64()
	switch {
	case (op == Add || op == Sub) && b.is(0), (op == Mul || op == Div) && b.is(1), op == Mul && a.is(0), op == And && b.isTrue():
		return a
	case op == Add && a.is(0), op == Mul && (a.is(1) || b.is(0)), op == And && a.isTrue():
		return b
	case op == Rem && b.is(1):
		return Int(a.Type, 0)
	case !knownA || !knownB:
	case op == Add:
		return Int(a.Type, x+y)
	case op == Sub:
		return Int(a.Type, x-y)
	case op == Mul:
		return Int(a.Type, x*y)
	case op == Div:
		return Int(a.Type, x/y)
	case op == Rem:
		return Int(a.Type, x%y)
	}
	return nil
}

// Plus adds two indices.
func (e *Expr) Plus(other *Expr) *Expr { return Apply(Add, e, other) }

// Times multiplies two indices.
func (e *Expr) Times(other *Expr) *Expr { return Apply(Mul, e, other) }

// Equal reports whether two expressions are the same tree.
func Equal(a, b *Expr) bool {
	return a == b || a.Op == b.Op && a.Op != Var && a.Type == b.Type && a.Bits == b.Bits &&
		a.Buffer == b.Buffer && a.Binding == b.Binding && slices.EqualFunc(a.Args, b.Args, Equal)
}

// Any reports whether some part of the expression satisfies f.
func (e *Expr) Any(f func(*Expr) bool) bool {
	return f(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(f) })
}

// Mentions reports whether the expression uses one of the variables.
func (e *Expr) Mentions(vars ...*Expr) bool {
	return e.Any(func(part *Expr) bool { return part.Op == Var && slices.Contains(vars, part) })
}

// Map rebuilds the expression from the leaves up, passing each part through f.
func (e *Expr) Map(f func(*Expr) *Expr) *Expr {
	var args []*Expr
	for i, arg := range e.Args {
		if mapped := arg.Map(f); mapped != arg {
			if args == nil {
				args = slices.Clone(e.Args)
			}
			args[i] = mapped
		}
	}
	switch {
	case args == nil:
		return f(e)
	case e.Op == Cast:
		return f(args[0].As(e.Type))
	case e.Op == Read || e.Op == Pack || e.Op == Unpack || e.Op == Remote:
		return f(&Expr{Op: e.Op, Type: e.Type, Args: args, Buffer: e.Buffer})
	}
	return f(Apply(e.Op, args...))
}

// Values maps variables to what replaces them.
type Values map[*Expr]*Expr

// Of is the replacement for e, or e. It suits [Expr.Map].
func (v Values) Of(e *Expr) *Expr {
	if e.Op == Var {
		if value, ok := v[e]; ok {
			return value
		}
	}
	return e
}
