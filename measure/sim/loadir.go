package sim

import (
	"fmt"
	"maps"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// LoadIR translates a kernel for one launch. Like the card's compiler it unrolls,
// keeps local arrays in registers, and computes an index only once, so that the
// instructions that it leaves are a fair count.
func LoadIR(k *kir.Kernel, launch kir.Launch, stage int) (*Program, error) {
	l := &irLoader{
		vars: map[*kir.Expr]Reg{}, locals: map[*kir.Buffer][]Reg{}, bases: map[*kir.Buffer]uint64{},
		steady: map[Reg]bool{}, known: map[computation]Reg{}, functions: map[computation]Function{},
	}
	for i, b := range k.Buffers {
		l.bases[b] = GlobalAddress(i)
	}
	for variable, value := range launch.Known {
		l.vars[variable] = l.Const(value.Bits)
	}
	if l.body(k.Stages[stage].Body); l.fault != nil {
		return nil, l.fault
	}
	return l.Finish(), nil
}

type irLoader struct {
	Assembler
	vars   map[*kir.Expr]Reg
	locals map[*kir.Buffer][]Reg // 0 for an element that nothing has written
	bases  map[*kir.Buffer]uint64

	steady    map[Reg]bool // registers that do not change while they are in scope
	known     map[computation]Reg
	functions map[computation]Function
	fault     *Fault
}

func (l *irLoader) fail(kind FaultKind, format string, b *kir.Buffer) Reg {
	if l.fault == nil {
		l.fault = &Fault{kind, fmt.Sprintf(format, b.Name)}
	}
	return l.Const(0)
}

func (l *irLoader) body(body []kir.Stmt) {
	for _, stmt := range body {
		l.stmt(stmt)
	}
}

// scope translates a body that some threads skip, or that repeats.
func (l *irLoader) scope(body []kir.Stmt) {
	outer := l.known
	l.known = maps.Clone(outer)
	l.body(body)
	l.known = outer
}

func (l *irLoader) stmt(stmt kir.Stmt) {
	switch s := stmt.(type) {
	case kir.For:
		l.loop(s)
	case kir.If:
		l.branch(s)
	case kir.Let:
		if l.vars[s.Var] = l.expr(s.Value); s.Value.Op == kir.Read {
			l.vars[s.Var] = l.move(l.newReg(s.Var.Type), l.vars[s.Var]) // the element may change
		}
	case kir.Alloc:
		l.alloc(s)
	case kir.Store:
		l.store(s)
	case kir.LoadVector:
		in := l.access(Load, s.From, s.To.Type.Size())
		in.Streaming = s.Streaming
		for i := range s.Count {
			in.Dst = append(in.Dst, l.local(s.To, i, true))
		}
		l.Emit(in)
	case kir.StoreVector:
		l.write(s.To, s.Values...)
		l.Code[len(l.Code)-1].Streaming = s.Streaming
	case kir.Arrive:
		in := l.access(AtomicAdd, s.Counter, fusion.I32.Size())
		in.Dst, in.Src = []Reg{l.NewReg(1)}, append(in.Src, l.Const(1))
		l.vars[s.Var] = in.Dst[0]
		l.Emit(in)
	case kir.Await:
		in := l.access(Load, s.Counter, fusion.I32.Size())
		in.Dst, in.Volatile = []Reg{l.NewReg(1)}, true
		again := l.Emit(in)
		l.Emit(Instr{Kind: Branch, Guard: l.operate(kir.Lt, fusion.I32, in.Dst[0], l.expr(s.Count)), Target: again, Cost: 1})
	case kir.Refresh:
		for _, r := range l.locals[s.Buffer] {
			l.Emit(Instr{Function: Move, Dst: []Reg{r}, Src: []Reg{r}, Cost: 1})
		}
	case kir.CopyAsync:
		in := l.access(Copy, s.From, scheduler.VectorBytes)
		in.Src, in.Streaming = append(in.Src, l.address(s.To), l.expr(s.Bytes)), s.Streaming
		l.Emit(in)
	case kir.AwaitCopies:
		l.Emit(Instr{Kind: Await, Trips: int64(s.Pending), Cost: 1})
	case kir.Plain:
		l.Emit(Instr{Kind: plainKinds[s], Cluster: s >= kir.ClusterBarrier, Relaxed: s == kir.LeaveCluster, Cost: 1})
	}
}

var plainKinds = [...]Kind{
	kir.Barrier: Barrier, kir.Fence: Fence, kir.Return: Exit, kir.CommitCopies: Commit, kir.ClusterBarrier: Barrier, kir.LeaveCluster: Barrier,
}

func (l *irLoader) loop(s kir.For) {
	trips := int64(l.constant(l.expr(s.Extent))[0])
	if s.Binding == scheduler.Unroll {
		for i := range trips {
			l.vars[s.Var] = l.Const(uint64(i))
			l.body(s.Body)
		}
		return
	}
	counter := []Reg{l.newReg(s.Var.Type)}
	l.vars[s.Var], l.steady[counter[0]] = counter[0], true
	head := l.Emit(Instr{Kind: Loop, Dst: counter, Trips: trips, Cost: 1})
	l.scope(s.Body)
	l.Emit(Instr{Kind: Next, Dst: counter, Trips: trips, Target: head + 1, Cost: 3})
}

func (l *irLoader) branch(s kir.If) {
	skip := l.Emit(Instr{Kind: Branch, Guard: l.expr(s.Cond), Unless: true})
	l.scope(s.Then)
	if len(s.Else) > 0 {
		over := l.Emit(Instr{Kind: Branch, Cost: 1})
		l.Code[skip].Target, skip = len(l.Code), over
		l.scope(s.Else)
	}
	l.Code[skip].Target = len(l.Code)
}

func (l *irLoader) alloc(s kir.Alloc) {
	b, n := s.Buffer, int(s.Buffer.Len(nil))
	if b.Space.IsShared() {
		l.bases[b] = l.NewArray(Array{b.Name, n * b.Type.Size(), b.Type.Size()})
		return
	}
	l.locals[b] = make([]Reg, n)
	if s.Zeroed {
		for i := range n {
			l.locals[b][i] = l.move(l.newReg(b.Type), l.Const(0))
		}
	}
}

func (l *irLoader) move(to, from Reg) Reg {
	l.Emit(Instr{Function: Move, Dst: []Reg{to}, Src: []Reg{from}})
	return to
}

func (l *irLoader) store(s kir.Store) {
	if s.To.Buffer.Space != kir.Local {
		l.write(s.To, s.Value)
		return
	}
	start := len(l.Code)
	value := l.expr(s.Value)
	to := l.local(s.To, 0, true)
	// A result that nothing else can use goes straight to its place.
	if last := len(l.Code) - 1; last >= start && !l.steady[value] && l.Code[last].Dst[0] == value {
		l.Code[last].Dst[0] = to
		return
	}
	l.move(to, value)
}

func (l *irLoader) write(to *kir.Expr, values ...*kir.Expr) {
	in := l.access(Store, to, values[0].Type.Size())
	for _, v := range values {
		in.Src = append(in.Src, l.expr(v))
	}
	l.Emit(in)
}

// local is the register of the element so many places after a local Read.
func (l *irLoader) local(e *kir.Expr, after int, writing bool) Reg {
	i := int64(after)
	for _, index := range e.Args {
		r := l.expr(index)
		if r > 0 {
			return l.fail(LocalMemory, "%s is indexed at run time", e.Buffer)
		}
		i += index.Type.Int(l.constant(r)[0])
	}
	elements := l.locals[e.Buffer]
	switch {
	case i < 0 || i >= int64(len(elements)):
		return l.fail(OutOfBounds, "an access of the local array %s", e.Buffer)
	case elements[i] == 0 && !writing:
		return l.fail(Unwritten, "a read of the local array %s", e.Buffer)
	case elements[i] == 0:
		elements[i] = l.newReg(e.Type)
	}
	return elements[i]
}

// access starts an instruction on the memory that a Read names.
func (l *irLoader) access(kind Kind, e *kir.Expr, size int) Instr {
	in := Instr{Kind: kind, Shared: e.Buffer.Space.IsShared(), Size: size, Cost: 1}
	address := l.Const(l.bases[e.Buffer])
	if len(e.Args) > 0 {
		index, fixed := l.affine(e.Args[0])
		in.Offset = fixed * int64(e.Type.Size())
		if index != 0 {
			t, scale := e.Args[0].Type, uint64(e.Type.Size())
			address = l.compute(computation{op: kir.Read, from: t, to: e.Type, args: [3]Reg{index, address}}, 2, 1, func() Function {
				return Binary(func(index, base uint64) uint64 { return base + uint64(t.Int(index))*scale })
			})
		}
	}
	in.Src = []Reg{address}
	return in
}

// address is where the element that a Read names lies.
func (l *irLoader) address(e *kir.Expr) Reg {
	in := l.access(Load, e, e.Type.Size())
	offset := l.Const(uint64(in.Offset)) // the card's instructions take one for nothing
	return l.compute(computation{op: kir.Var, args: [3]Reg{in.Src[0], offset}}, 0, 0, func() Function {
		return Binary(func(base, offset uint64) uint64 { return base + offset })
	})
}

// affine splits an index into a register, or none, and a constant.
func (l *irLoader) affine(e *kir.Expr) (Reg, int64) {
	if e.Op != kir.Add {
		r := l.expr(e)
		if r < 0 {
			return 0, e.Type.Int(l.constant(r)[0])
		}
		return r, 0
	}
	a, x := l.affine(e.Args[0])
	b, y := l.affine(e.Args[1])
	if a == 0 || b == 0 {
		return a + b, x + y
	}
	return l.operate(kir.Add, e.Type, a, b), x + y
}
