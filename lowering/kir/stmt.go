package kir

import (
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/scheduler"
)

// Stmt is a statement. The types below are all that a finished kernel has.
type Stmt interface {
	// mapExprs copies the statement, with f applied to its own expressions.
	mapExprs(f func(*Expr) *Expr) Stmt
}

// For runs Body with Var from 0 up to Extent. A finished kernel has only Serial
// and Unroll loops, and their extents are the same for every thread.
type For struct {
	Var, Extent *Expr
	Binding     scheduler.Binding
	Body        []Stmt
}

// If runs one of two branches.
type If struct {
	Cond       *Expr
	Then, Else []Stmt
	// Bounds marks a test of the form position < extent or 0 <= position, which a
	// tile that lies wholly inside the problem can do without.
	Bounds bool
}

// Let names a value.
type Let struct{ Var, Value *Expr }

// Alloc brings a Local or Shared buffer into scope.
type Alloc struct {
	Buffer *Buffer
	Zeroed bool
}

// Store writes Value to To, which is a Read.
type Store struct {
	To, Value *Expr
	// Streaming asks that, if this becomes an access of 16 bytes to global memory,
	// the caches give its data up first.
	Streaming bool
}

// LoadVector copies Count elements of the local buffer's type, in one access,
// from memory at From to consecutive elements at To. Both are Reads.
type LoadVector struct {
	To, From  *Expr
	Count     int
	Streaming bool
}

// StoreVector writes Values, in one access, to memory at To.
type StoreVector struct {
	To        *Expr
	Values    []*Expr
	Streaming bool
}

// CopyAsync starts to fill 16 bytes of shared memory at To: with Bytes bytes of
// global memory at From, and then zeros.
type CopyAsync struct {
	To, From, Bytes *Expr
	Streaming       bool
}

// AwaitCopies waits until at most Pending of the thread's groups of copies are unfinished.
type AwaitCopies struct{ Pending int }

// Arrive adds 1 to Counter atomically, and sets Var, if not nil, to its old value.
type Arrive struct{ Var, Counter *Expr }

// Await waits until Counter has reached Count.
type Await struct{ Counter, Count *Expr }

// Refresh leaves a Local buffer as it is, in a way that the CUDA compiler cannot
// see through. In a finished kernel the buffer is an array of 32-bit elements.
type Refresh struct{ Buffer *Buffer }

// Plain is a statement with no operands.
type Plain uint8

// The plain statements.
const (
	Barrier Plain = iota // waits for every thread of the block
	Fence                // orders this thread's accesses for the whole device
	Return
	CommitCopies   // ends a group of copies
	ClusterBarrier // waits for every thread of the cluster
	LeaveCluster   // the same, ordering no accesses: it keeps shared memory alive while others read it
)

// Comment explains the statements after it.
type Comment string

// Pending stands for statements that a later pass will write.
type Pending struct{ fmt.Stringer }

type mapper = func(*Expr) *Expr

func (s For) mapExprs(f mapper) Stmt { s.Extent = f(s.Extent); return s }
func (s If) mapExprs(f mapper) Stmt  { s.Cond = f(s.Cond); return s }
func (s Let) mapExprs(f mapper) Stmt { return Let{s.Var, f(s.Value)} }

func (s Store) mapExprs(f mapper) Stmt { return Store{f(s.To), f(s.Value), s.Streaming} }
func (s LoadVector) mapExprs(f mapper) Stmt {
	return LoadVector{f(s.To), f(s.From), s.Count, s.Streaming}
}
func (s CopyAsync) mapExprs(f mapper) Stmt {
	return CopyAsync{f(s.To), f(s.From), f(s.Bytes), s.Streaming}
}
func (s Arrive) mapExprs(f mapper) Stmt { return Arrive{s.Var, f(s.Counter)} }
func (s Await) mapExprs(f mapper) Stmt  { return Await{f(s.Counter), f(s.Count)} }

func (s StoreVector) mapExprs(f mapper) Stmt {
	values := slices.Clone(s.Values)
	for i := range values {
		values[i] = f(values[i])
	}
	return StoreVector{f(s.To), values, s.Streaming}
}

func (s AwaitCopies) mapExprs(mapper) Stmt { return s }
func (s Alloc) mapExprs(mapper) Stmt       { return s }
func (s Refresh) mapExprs(mapper) Stmt     { return s }
func (s Plain) mapExprs(mapper) Stmt       { return s }
func (s Comment) mapExprs(mapper) Stmt     { return s }
func (s Pending) mapExprs(mapper) Stmt     { return s }

// Rewrite rebuilds a body from the inside out, replacing each statement with
// what f returns. Loops and branches that end up empty are dropped.
func Rewrite(body []Stmt, f func(Stmt) []Stmt) []Stmt {
	rewritten := make([]Stmt, 0, len(body))
	for _, stmt := range body {
		switch s := stmt.(type) {
		case For:
			if s.Body = Rewrite(s.Body, f); len(s.Body) == 0 {
				continue
			}
			stmt = s
		case If:
			if s.Then, s.Else = Rewrite(s.Then, f), Rewrite(s.Else, f); len(s.Then)+len(s.Else) == 0 {
				continue
			}
			stmt = s
		}
		rewritten = append(rewritten, f(stmt)...)
	}
	return rewritten
}

// Map passes every part of every expression in a body through f.
func Map(body []Stmt, f func(*Expr) *Expr) []Stmt {
	return mapBody(body, func(e *Expr) *Expr { return e.Map(f) })
}

func mapBody(body []Stmt, f mapper) []Stmt {
	mapped := make([]Stmt, len(body))
	for i, stmt := range body {
		switch s := stmt.(type) {
		case For:
			s.Extent, s.Body = f(s.Extent), mapBody(s.Body, f)
			mapped[i] = s
		case If:
			s.Cond, s.Then, s.Else = f(s.Cond), mapBody(s.Then, f), mapBody(s.Else, f)
			mapped[i] = s
		default:
			mapped[i] = s.mapExprs(f)
		}
	}
	return mapped
}

// Walk visits every statement of a body, a loop or a branch before its contents.
func Walk(body []Stmt, visit func(Stmt)) {
	for _, stmt := range body {
		switch visit(stmt); s := stmt.(type) {
		case For:
			Walk(s.Body, visit)
		case If:
			Walk(s.Then, visit)
			Walk(s.Else, visit)
		}
	}
}

// Parts visits every part of a statement's own expressions.
func Parts(s Stmt, visit func(*Expr)) {
	s.mapExprs(func(e *Expr) *Expr {
		e.Any(func(part *Expr) bool { visit(part); return false })
		return e
	})
}
