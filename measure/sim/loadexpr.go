package sim

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

// computation identifies a pure instruction.
type computation struct {
	op       kir.Op
	from, to fusion.DType
	args     [3]Reg
}

func words(t fusion.DType) int {
	if t == fusion.Bool {
		return 0 // a predicate register
	}
	return max(t.Size()/4, 1)
}

func (l *irLoader) newReg(t fusion.DType) Reg { return l.NewReg(words(t)) }

func (l *irLoader) expr(e *kir.Expr) Reg {
	switch e.Op {
	case kir.Const:
		return l.Const(e.Bits)
	case kir.Var:
		return l.vars[e]
	case kir.Position:
		r := l.NewReg(1)
		l.steady[r] = true
		l.Emit(Instr{Kind: Position, Binding: e.Binding, Dst: []Reg{r}, Cost: 1})
		return r
	case kir.Read:
		if e.Buffer.Space == kir.Local {
			return l.local(e, 0, false)
		}
		in := l.access(Load, e, e.Type.Size())
		in.Dst = []Reg{l.newReg(e.Type)}
		l.Emit(in)
		return in.Dst[0]
	case kir.Pack:
		return l.pack(e.Args)
	case kir.Remote:
		key := computation{op: kir.Remote, args: [3]Reg{l.address(e.Args[0]), l.expr(e.Args[1])}}
		in := Instr{Kind: Load, Shared: true, Size: e.Type.Size(), Dst: []Reg{l.newReg(e.Type)}, Cost: 1}
		in.Src = []Reg{l.compute(key, 1, 1, func() Function { return Binary(Remote) })}
		l.Emit(in)
		return in.Dst[0]
	}
	var args [3]Reg
	for i, arg := range e.Args {
		if e.Op == kir.Eq && arg.Op == kir.Add && arg.Type == fusion.I32 {
			args[i] = l.sum(arg) // the compiler takes the variable part across, once, and compares with constants
		} else {
			args[i] = l.expr(arg)
		}
	}
	from := e.Args[len(e.Args)-1].Type
	key := computation{e.Op, from, e.Type, args}
	switch e.Op {
	case kir.Shuffle:
		r := l.newReg(e.Type)
		l.Emit(Instr{Kind: Shuffle, Dst: []Reg{r}, Src: args[:2], Cost: words(e.Type)})
		return r
	case kir.Cast:
		price := 1
		if e.Type.Size() == 2 {
			price = 0 // paid for by the Pack or the store
		}
		return l.compute(key, words(e.Type), price, func() Function { return Conversion(from, e.Type) })
	case kir.Unpack:
		width := uint64(8 * e.Type.Size())
		return l.compute(key, 1, 0, func() Function {
			return func(d, a, b, _ *Lanes) {
				each2(d, a, b, func(word, n uint64) uint64 { return word >> (n * width & 63) & (1<<(width&63) - 1) })
			}
		})
	}
	// Choosing between a value and an update of it is an update under a predicate.
	if e.Op == kir.Where && e.Args[1].Op == kir.Add && e.Args[1].Args[0] == e.Args[2] {
		return l.compute(key, words(e.Type), 0, func() Function { return Operation(e.Op, from) })
	}
	return l.operate(e.Op, from, args[:len(e.Args)]...)
}

// sum computes an index, whose constant part costs nothing.
func (l *irLoader) sum(e *kir.Expr) Reg {
	variable, fixed := l.affine(e)
	constant := l.Const(e.Type.FromInt(fixed))
	if variable == 0 {
		return constant
	}
	return l.compute(computation{kir.Add, e.Type, e.Type, [3]Reg{variable, constant}}, 0, 0, func() Function { return Operation(kir.Add, e.Type) })
}

func (l *irLoader) operate(op kir.Op, t fusion.DType, args ...Reg) Reg {
	key := computation{op: op, from: t, to: t}
	copy(key.args[:], args)
	if fusion.Op(op).IsComparison() {
		key.to = fusion.Bool
	}
	price := cost(op, t)
	if (op == kir.Div || op == kir.Rem) && !t.IsFloat() && args[1] < 0 {
		price /= 3 // by a constant, it is a multiplication
	}
	return l.compute(key, words(key.to), price, func() Function { return Operation(op, t) })
}

func (l *irLoader) pack(elements []*kir.Expr) Reg {
	t := elements[0].Type
	word := l.expr(elements[0])
	for i, e := range elements[1:] {
		key := computation{kir.Pack, t, fusion.I32, [3]Reg{word, l.expr(e), l.Const(uint64((i + 1) * 8 * t.Size()))}}
		word = l.compute(key, 1, 1, func() Function {
			return func(d, a, b, c *Lanes) {
				each3(d, a, b, c, func(low, high, at uint64) uint64 { return low | high<<(at&63) })
			}
		})
	}
	return word
}

// compute emits a pure instruction, unless its result is a constant or is
// already in a register.
func (l *irLoader) compute(key computation, words, price int, build func() Function) Reg {
	kind := computation{op: key.op, from: key.from, to: key.to}
	function := l.functions[kind]
	if function == nil {
		function = build()
		l.functions[kind] = function
	}
	var src []Reg
	var values [3]*Lanes
	fixed, steady := true, true
	for i, r := range key.args {
		if r != 0 {
			src = append(src, r)
		}
		if r < 0 {
			values[i] = l.constant(r)
		}
		fixed, steady = fixed && r <= 0, steady && (r <= 0 || l.steady[r])
	}
	if fixed {
		var result Lanes
		function(&result, values[0], values[1], values[2])
		return l.Const(result[0])
	}
	if r, ok := l.known[key]; ok {
		return r
	}
	r := l.NewReg(words)
	l.Emit(Instr{Function: function, Dst: []Reg{r}, Src: src, Cost: price})
	if steady {
		l.known[key], l.steady[r] = r, true
	}
	return r
}
