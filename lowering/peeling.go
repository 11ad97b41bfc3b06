package lowering

import (
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// The part of vectorization for a loop whose bounds tests differ from lane to
// lane, because its vector may straddle the end of a row.

// unwrap finds the access in a vector loop, and the tests round it.
func unwrap(loop kir.For) (access kir.Stmt, tests []*kir.Expr) {
	for access = loop.Body[0]; ; {
		test, guarded := access.(kir.If)
		if !guarded {
			return access, tests
		}
		access, tests = test.Then[0], append(tests, test.Cond)
	}
}

// peeledStores writes a vector whole if it all belongs to the row.
func (v vector) peeledStores(loop kir.For, whole []kir.Stmt, tests []*kir.Expr) []kir.Stmt {
	var inside *kir.Expr
	for _, test := range tests {
		if test.Op == kir.Lt {
			test = v.at(test, v.width-1)
		}
		if test = v.at(test, 0); inside != nil {
			test = kir.Apply(kir.And, inside, test)
		}
		inside = test
	}
	loop.Binding = scheduler.Unroll
	return []kir.Stmt{kir.If{Cond: inside, Then: whole, Else: []kir.Stmt{loop}}}
}

// peeledLoads reads a vector whole even if part of it is a neighbouring row's,
// which nothing will use. Only the tensor's last vector goes element by element.
func (l *lowerer) peeledLoads(v vector, load kir.Store, whole []kir.Stmt, tests []*kir.Expr, words *kir.Buffer) []kir.Stmt {
	from, inRow := load.Value, tests[len(tests)-1]
	if inRow.Op != kir.Lt {
		return whole // it ends within the row
	}
	inTensor := kir.Apply(kir.Lt, from.Args[0], from.Buffer.Shape[0])
	either := kir.If{Cond: v.at(inTensor, v.width-1), Then: whole, Else: l.loadSingly(v, load, inTensor, words)}
	return []kir.Stmt{kir.If{Cond: v.at(inRow, 0), Then: []kir.Stmt{either}}}
}

func (l *lowerer) realigns(b *kir.Buffer) bool {
	return slices.ContainsFunc(l.Problem.Inputs, func(in *fusion.Node) bool { return l.Realigns(l.Config, in) && l.inputs[in.Name] == b })
}

// realignedLoads reads a vector of an input that rows share, which each row enters at
// an offset of its own. If that is whole words, it takes narrower accesses; if not, the
// vector is shifted out of aligned ones. At the tensor's ends it goes element by element.
func (l *lowerer) realignedLoads(v vector, load kir.Store, words *kir.Buffer) []kir.Stmt {
	offset, length := load.Value.Args[0], load.Value.Buffer.Shape[0]
	var whole []kir.Stmt
	reach := v.width
	if aligned := int(kir.Alignment(v.at(offset, 0), int64(v.perAccess))); aligned >= v.perWord() {
		v.perAccess = aligned
		for _, access := range v.loads(load, words) {
			whole = append(whole, access)
		}
	} else {
		reach += v.perAccess
		for _, access := range v.loads(load, words) {
			whole = append(whole, l.shifted(v, access, false)...)
		}
	}
	started, unfinished := atLeastZero(offset), kir.Apply(kir.Lt, offset, length)
	inside := kir.Apply(kir.And, v.at(started, 0), v.at(unfinished, reach-1))
	return []kir.Stmt{kir.If{Cond: inside, Then: whole, Else: l.loadSingly(v, load, kir.Apply(kir.And, started, unfinished), words)}}
}

// loadSingly loads the elements of a vector that pass a test, and packs them if words is not nil.
func (l *lowerer) loadSingly(v vector, load kir.Store, test *kir.Expr, words *kir.Buffer) []kir.Stmt {
	var before, after []kir.Stmt
	if words != nil {
		edge := &kir.Buffer{Name: l.name("edge"), Type: load.Value.Type, Shape: []*kir.Expr{l.constant(int64(v.width))}}
		first, _ := kir.DivRem(v.at(load.To, 0).Args[0], int64(v.perWord()))
		load.To, before = edge.At(v.lane), []kir.Stmt{kir.Alloc{Buffer: edge, Zeroed: true}}
		for word := range v.width / v.perWord() {
			after = append(after, kir.Store{To: words.At(first.Plus(l.constant(int64(word)))), Value: v.word(load.To, word*v.perWord())})
		}
	}
	singly := kir.For{Var: v.lane, Extent: l.constant(int64(v.width)), Binding: scheduler.Unroll, Body: []kir.Stmt{kir.If{Cond: test, Then: []kir.Stmt{load}}}}
	return append(append(before, singly), after...)
}

// lead is how far into a vector the run at a site starts.
func (s site) lead(vector *kir.Expr) *kir.Expr {
	length := s.extents[len(s.Roots)-1]
	return kir.Apply(kir.Rem, s.offset(s.Problem.Shape.Axes()>>1).Times(kir.Apply(kir.Rem, length, vector)), vector)
}

// atLeastZero is the test that leaves out what comes before a row.
func atLeastZero(position *kir.Expr) *kir.Expr {
	return kir.Apply(kir.Le, kir.Int(position.Type, 0), position)
}
