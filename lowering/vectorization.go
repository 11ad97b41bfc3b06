package lowering

import (
	"cmp"
	"fmt"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

const wordBytes = 4

// vectorize turns each vector loop into accesses of up to 16 bytes. Elements
// narrower than a register stay packed in words until they are used.
func vectorize(l *lowerer) {
	packed := map[*kir.Buffer]*kir.Buffer{}
	body := kir.Rewrite(l.kernel.Body, func(stmt kir.Stmt) []kir.Stmt {
		loop, ok := stmt.(kir.For)
		if !ok || loop.Binding != scheduler.Vector {
			return []kir.Stmt{stmt}
		}
		store, tests := unwrap(loop)
		v := vector{loop.Var, l.Config.Vector, store.To.Type.Size()}
		switch {
		case v.width*v.size < wordBytes:
			loop.Binding = scheduler.Unroll
			return []kir.Stmt{loop}
		case store.To.Buffer.Space.IsGlobal() && tests != nil:
			return v.peeledStores(loop, v.stores(store), tests)
		case store.To.Buffer.Space.IsGlobal():
			return v.stores(store)
		}
		if local := store.To.Buffer; v.size < wordBytes && packed[local] == nil {
			words := local.Len(nil) * int64(v.size) / wordBytes
			packed[local] = &kir.Buffer{Name: local.Name, Type: fusion.I32, Shape: []*kir.Expr{l.constant(words)}}
		}
		loads := v.loads(store, packed[store.To.Buffer])
		if tests != nil {
			return l.peeledLoads(v, store, loads, tests, packed[store.To.Buffer])
		}
		return loads
	})
	body = kir.Map(body, func(e *kir.Expr) *kir.Expr {
		if packed[e.Buffer] == nil {
			return e
		}
		word, element := kir.DivRem(e.Args[0], int64(wordBytes/e.Type.Size()))
		return &kir.Expr{Op: kir.Unpack, Type: e.Type, Args: []*kir.Expr{packed[e.Buffer].At(word), element}}
	})
	l.kernel.Body = kir.Rewrite(body, func(stmt kir.Stmt) []kir.Stmt {
		switch s := stmt.(type) {
		case kir.Alloc:
			stmt = kir.Alloc{Buffer: cmp.Or(packed[s.Buffer], s.Buffer), Zeroed: s.Zeroed}
		case kir.Refresh:
			if s.Buffer = cmp.Or(packed[s.Buffer], s.Buffer); s.Buffer.Type.Size() != wordBytes || s.Buffer.Shape == nil {
				return nil
			}
			stmt = s
		}
		return []kir.Stmt{stmt}
	})
}

// vector is a vector loop over elements of some size.
type vector struct {
	lane        *kir.Expr
	width, size int
}

// perAccess is the number of elements that one access moves.
func (v vector) perAccess() int { return min(v.width, scheduler.VectorBytes/v.size) }

func (v vector) at(e *kir.Expr, lane int) *kir.Expr {
	return e.Map(kir.Values{v.lane: kir.Int(v.lane.Type, int64(lane))}.Of)
}

// address is where the access that starts at a lane goes.
func (v vector) address(element *kir.Expr, lane int) *kir.Expr {
	moving, _ := kir.Linear(element.Args[0]).Split(func(t kir.Term) bool { return t.Factor != nil && t.Factor.Mentions(v.lane) })
	if len(moving.Terms) != 1 || moving.Terms[0] != (kir.Term{Factor: v.lane, Scale: 1}) {
		panic(fmt.Sprintf("lowering: a vector of %s is not contiguous", element.Buffer.Name))
	}
	return v.at(element, lane)
}

func (v vector) loads(store kir.Store, words *kir.Buffer) (stmts []kir.Stmt) {
	for lane := 0; lane < v.width; lane += v.perAccess() {
		load := kir.LoadVector{To: v.address(store.To, lane), From: v.address(store.Value, lane), Count: v.perAccess()}
		if words != nil {
			word, _ := kir.DivRem(load.To.Args[0], int64(v.perWord()))
			load.To, load.Count = words.At(word), load.Count*v.size/wordBytes
		}
		stmts = append(stmts, load)
	}
	return stmts
}

func (v vector) perWord() int { return max(wordBytes/v.size, 1) }

// word is the register that holds an expression's elements, from a lane on.
func (v vector) word(e *kir.Expr, lane int) *kir.Expr {
	if v.perWord() == 1 {
		return v.at(e, lane)
	}
	word := &kir.Expr{Op: kir.Pack, Type: fusion.I32}
	for i := range v.perWord() {
		word.Args = append(word.Args, v.at(e, lane+i))
	}
	return word
}

func (v vector) stores(store kir.Store) (stmts []kir.Stmt) {
	for first := 0; first < v.width; first += v.perAccess() {
		access := kir.StoreVector{To: v.address(store.To, first)}
		for lane := first; lane < first+v.perAccess(); lane += v.perWord() {
			access.Values = append(access.Values, v.word(store.Value, lane))
		}
		stmts = append(stmts, access)
	}
	return stmts
}
