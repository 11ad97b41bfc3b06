package kir

import (
	"errors"
	"fmt"
	"maps"

	"github.com/autotune-dev/autotune/fusion"
)

// Verify checks what must hold after every pass: names are in scope, types and
// ranks agree, and no barrier is where only some of a block's threads come.
func (k *Kernel) Verify() error {
	v := verifier{vars: map[*Expr]bool{}, buffers: map[*Buffer]bool{}, errs: new([]error)}
	for _, b := range k.Buffers {
		v.buffers[b] = true
	}
	for _, s := range k.Stages {
		v.body(s.Body, k.Values()...)
	}
	return errors.Join(*v.errs...)
}

type verifier struct {
	vars    map[*Expr]bool
	buffers map[*Buffer]bool
	guarded bool
	errs    *[]error
}

func (v verifier) require(ok bool, problem, subject string) {
	if !ok {
		*v.errs = append(*v.errs, fmt.Errorf("%s: %s", problem, subject))
	}
}

func (v verifier) body(body []Stmt, declared ...*Expr) {
	v.vars, v.buffers = maps.Clone(v.vars), maps.Clone(v.buffers)
	for _, variable := range declared {
		v.vars[variable] = true
	}
	for _, stmt := range body {
		Parts(stmt, v.expr)
		switch s := stmt.(type) {
		case For:
			v.body(s.Body, s.Var)
		case If:
			inner := v
			inner.guarded = true
			v.require(s.Cond.Type == fusion.Bool, "a condition that is not a bool", s.Cond.Op.String())
			inner.body(s.Then)
			inner.body(s.Else)
		case Let:
			v.require(s.Var.Type == s.Value.Type, "a variable of another type than its value", s.Value.Op.String())
			v.vars[s.Var] = true
		case Arrive:
			v.vars[s.Var] = true
		case Alloc:
			v.buffers[s.Buffer] = true
		case Store:
			v.require(s.To.Type == s.Value.Type, "a store of another type than its buffer", s.To.Buffer.Name)
		case Plain:
			v.require(s != Barrier && s < ClusterBarrier || !v.guarded, "a barrier under a guard", "__syncthreads")
		}
	}
}

func (v verifier) expr(e *Expr) {
	switch e.Op {
	case Var:
		v.require(v.vars[e], "a variable out of scope", e.Name)
	case Read:
		v.require(v.buffers[e.Buffer], "a buffer out of scope", e.Buffer.Name)
		v.require(len(e.Args) == len(e.Buffer.Shape), "the wrong number of indices", e.Buffer.Name)
	case Shuffle, Unpack, Remote:
	case Where:
		v.require(e.Args[1].Type == e.Args[2].Type, "operands of two types", e.Op.String())
	default:
		for _, arg := range e.Args {
			v.require(arg.Type == e.Args[0].Type, "operands of two types", e.Op.String())
		}
	}
}
