package lowering

import (
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// hoist splits each address and each position that is tested into the part that
// is the thread's own, computed once and named, and the part that loops add.
// With unrolled loops the second is a constant, which costs no instruction.
func hoist(l *lowerer) {
	var lets []kir.Stmt
	var named []kir.Let
	parameters := l.kernel.Values()
	split := func(index *kir.Expr, name string) *kir.Expr {
		own, added := kir.Linear(index).Split(func(t kir.Term) bool {
			return t.Factor != nil && !t.Factor.Any(func(e *kir.Expr) bool {
				return e.Op == kir.Var && !slices.Contains(parameters, e)
			})
		})
		value := own.Expr()
		if len(own.Terms) < 2 {
			return added.Onto(value)
		}
		i := slices.IndexFunc(named, func(let kir.Let) bool { return kir.Equal(let.Value, value) })
		if i < 0 {
			i = len(named)
			named = append(named, kir.Let{Var: kir.NewVar(l.name(name), value.Type), Value: value})
			lets = append(lets, named[i])
		}
		return added.Onto(named[i].Var)
	}
	isPosition := func(e *kir.Expr) bool { return e.Op == kir.Position }
	isData := func(e *kir.Expr) bool { return e.Op == kir.Read || e.Type.IsFloat() }
	body := kir.Map(l.stage.Body, func(e *kir.Expr) *kir.Expr {
		switch {
		case e.Op == kir.Read && (e.Buffer.Space.IsGlobal() || e.Buffer.Space == kir.Staging):
			return e.Buffer.At(split(e.Args[0], strings.TrimPrefix(e.Buffer.Name, "in_")+"_at"))
		case (e.Op == kir.Lt || e.Op == kir.Div || e.Op == kir.Rem) && e.Args[0].Type == l.index &&
			e.Args[0].Any(isPosition) && !e.Args[0].Any(isData):
			name := "kept_at"
			if e.Args[0].Any(func(p *kir.Expr) bool { return isPosition(p) && l.Launch[p.Binding].Reduced }) {
				name = "reduced_at"
			}
			return kir.Apply(e.Op, split(e.Args[0], name), e.Args[1])
		}
		return e
	})
	l.stage.Body = namePositions(append(lets, body...))
}

// namePositions gives the indices of the thread and the block short names.
func namePositions(body []kir.Stmt) []kir.Stmt {
	names := [...]string{
		scheduler.ThreadX: "tx", scheduler.ThreadY: "ty", scheduler.ThreadZ: "tz",
		scheduler.BlockX: "bx", scheduler.BlockY: "by",
	}
	var vars [len(names)]*kir.Expr
	body = kir.Map(body, func(e *kir.Expr) *kir.Expr {
		if e.Op != kir.Position {
			return e
		}
		if vars[e.Binding] == nil {
			vars[e.Binding] = kir.NewVar(names[e.Binding], e.Type)
		}
		return vars[e.Binding]
	})
	var lets []kir.Stmt
	for b, v := range vars {
		if v != nil {
			lets = append(lets, kir.Let{Var: v, Value: kir.PositionOn(scheduler.Binding(b))})
		}
	}
	return append(lets, body...)
}
