package lowering

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

const wordBytes = 4

// vectorize turns each vector loop into accesses of up to 16 bytes. Elements
// narrower than a register stay packed in words until they are used.
func vectorize(l *lowerer) {
	packed := map[*kir.Buffer]*kir.Buffer{}
	body := kir.Rewrite(kir.Rewrite(l.stage.Body, joinVectorLoops), func(stmt kir.Stmt) []kir.Stmt {
		if loop, ok := stmt.(kir.For); ok && loop.Binding == scheduler.Vector {
			return l.vectorLoop(loop, packed)
		}
		return []kir.Stmt{stmt}
	})
	body = kir.Map(body, func(e *kir.Expr) *kir.Expr {
		if packed[e.Buffer] == nil {
			return e
		}
		word, element := kir.DivRem(e.Args[0], int64(wordBytes/e.Type.Size()))
		return &kir.Expr{Op: kir.Unpack, Type: e.Type, Args: []*kir.Expr{packed[e.Buffer].At(word), element}}
	})
	l.stage.Body = kir.Rewrite(body, func(stmt kir.Stmt) []kir.Stmt {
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
	if slices.ContainsFunc(l.kernel.Buffers, l.realigns) {
		splitInteriors(l) // those loads bring tests of their own
	}
}

// joinVectorLoops makes one loop of a flat vector's two.
func joinVectorLoops(stmt kir.Stmt) []kir.Stmt {
	if runs, ok := stmt.(kir.For); ok && runs.Binding == scheduler.Vector {
		if run, ok := runs.Body[0].(kir.For); ok {
			at := kir.Values{runs.Var: kir.Apply(kir.Div, run.Var, run.Extent), run.Var: kir.Apply(kir.Rem, run.Var, run.Extent)}
			run.Extent, run.Body = runs.Extent.Times(run.Extent), kir.Map(run.Body, at.Of)
			stmt = run
		}
	}
	return []kir.Stmt{stmt}
}

// vectorLoop notes in packed the buffer of words that takes the place of a local one.
func (l *lowerer) vectorLoop(loop kir.For, packed map[*kir.Buffer]*kir.Buffer) []kir.Stmt {
	access, tests := unwrap(loop)
	if copying, ok := access.(kir.CopyAsync); ok {
		return newVector(loop, copying.To.Type).copies(copying)
	}
	store := access.(kir.Store)
	v, local := newVector(loop, store.To.Type), store.To.Buffer
	switch {
	case v.perAccess*v.size < wordBytes:
		loop.Binding = scheduler.Unroll
		return []kir.Stmt{loop}
	case local.Space != kir.Local && tests != nil:
		return v.peeledStores(loop, v.stores(store), tests)
	case local.Space != kir.Local:
		return v.stores(store)
	}
	if v.size < wordBytes && packed[local] == nil {
		words := local.Len(nil) * int64(v.size) / wordBytes
		packed[local] = &kir.Buffer{Name: local.Name, Type: fusion.I32, Shape: []*kir.Expr{l.constant(words)}}
	}
	if l.realigns(store.Value.Buffer) {
		return l.realignedLoads(v, store, packed[local])
	}
	var loads []kir.Stmt
	for _, load := range v.loads(store, packed[local]) {
		if l.Shifts(l.Config) {
			loads = append(loads, l.shifted(v, load, true)...)
		} else {
			loads = append(loads, load)
		}
	}
	if tests != nil {
		return l.peeledLoads(v, store, loads, tests, packed[local])
	}
	return loads
}

// vector is a vector loop over elements of some size.
type vector struct {
	lane        *kir.Expr
	width, size int
	// perAccess is the number of elements that one access moves.
	perAccess int
}

func newVector(loop kir.For, t fusion.DType) vector {
	width, _ := loop.Extent.Int64()
	return vector{loop.Var, int(width), t.Size(), min(int(width&-width), scheduler.VectorBytes/t.Size())}
}

// streams reports whether the accesses can take a statement's hint.
func (v vector) streams(s kir.Store) bool {
	return s.Streaming && v.perAccess*v.size == scheduler.VectorBytes && !s.To.Buffer.Space.IsShared() &&
		(s.To.Buffer.Space.IsGlobal() || s.Value.Buffer.Space.IsGlobal())
}

func (v vector) at(e *kir.Expr, lane int) *kir.Expr {
	return e.Map(kir.Values{v.lane: kir.Int(v.lane.Type, int64(lane))}.Of)
}

// address is where the access that starts at a lane goes.
func (v vector) address(element *kir.Expr, lane int) *kir.Expr {
	first, next := v.at(element, lane), v.at(element, lane+1)
	if kir.Linear(next.Args[0]).Constant() != kir.Linear(first.Args[0]).Constant()+1 {
		panic(fmt.Sprintf("lowering: a vector of %s is not contiguous", element.Buffer.Name))
	}
	return first
}

func (v vector) copies(c kir.CopyAsync) (stmts []kir.Stmt) {
	for lane := 0; lane < v.width; lane += v.perAccess {
		stmts = append(stmts, kir.CopyAsync{To: v.address(c.To, lane), From: v.address(c.From, lane), Bytes: v.at(c.Bytes, lane), Streaming: c.Streaming})
	}
	return stmts
}

func (v vector) loads(store kir.Store, words *kir.Buffer) (stmts []kir.LoadVector) {
	for lane := 0; lane < v.width; lane += v.perAccess {
		load := kir.LoadVector{To: v.address(store.To, lane), From: v.address(store.Value, lane), Count: v.perAccess, Streaming: v.streams(store)}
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
	for first := 0; first < v.width; first += v.perAccess {
		access := kir.StoreVector{To: v.address(store.To, first), Streaming: v.streams(store)}
		for lane := first; lane < first+v.perAccess; lane += v.perWord() {
			access.Values = append(access.Values, v.word(store.Value, lane))
		}
		stmts = append(stmts, access)
	}
	return stmts
}
