// Package lowering turns a schedule into kernel IR, by a table of passes.
//
// Of this module it imports fusion, scheduler and its own subpackages.
package lowering

import (
	"fmt"
	"strings"

	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// passes is the lowering, in order. Each launch of a plan goes through them all.
var passes = []struct {
	name string
	run  func(*lowerer)
}{
	{"parallelization", checkParallelization},
	{"sync map", mapSyncs},
	{"thread predicates", findThreadPredicates},
	{"arithmetic", chooseArithmetic},
	{"loop nests", buildNests},
	{"barriers", insertBarriers},
	{"allocation", allocate},
	{"projection", protectProjection},
	{"grid loop", splitGrid},
	{"predicates", insertPredicates},
	{"indexing", index},
	{"loop binding", bindLoops},
	{"pipelining", pipeline},
	{"buffer shrinking", shrinkBuffers},
	{"staging", stage},
	{"unswitching", unswitch},
	{"interiors", splitInteriors},
	{"vectorization", vectorize},
	{"hoisting", hoist},
}

// lowerer is the state that the passes share.
type lowerer struct {
	*scheduler.Schedule
	*signature
	stage   *kir.Stage
	extents []*kir.Expr // of the schedule's roots
	pass    *kir.Expr   // the variable of a split grid's loop

	facts   map[*scheduler.Op]*facts
	buffers map[*scheduler.Tensor]*kir.Buffer
	vars    map[*scheduler.Axis]*kir.Expr
}

// facts is what the analyses have found out about one op.
type facts struct {
	shuffle *scheduler.Dim // the lanes that it reduces by shuffles
	memory  kir.Space      // where its tensors live
	sync    sync           // what must come between it and its consumers
	only    bindings       // it runs only at position 0 along these
	use     kir.Op         // the machine operation that stands in for its own, or 0
	folded  bool           // it is written inside its consumer's expression
	loops   []*loop        // the loops round it, outermost first

	positions map[*scheduler.Axis]*kir.Expr
}

// Trace is shown the program after each stage of the scheduler and each pass.
type Trace func(stage string, state fmt.Stringer)

// Lower schedules and lowers a configuration. It fails only if that is illegal.
// If trace is not nil, the kernel is also verified after each pass.
func Lower(s *scheduler.Scheduler, c scheduler.Config, trace Trace) (*kir.Kernel, error) {
	plan, err := s.Schedule(c, trace)
	if err != nil {
		return nil, err
	}
	sig := newSignature(plan)
	for _, schedule := range plan.Launches {
		l := newLowerer(sig, schedule)
		for _, pass := range passes {
			if pass.run(l); trace == nil {
				continue
			}
			if err := l.kernel.Verify(); err != nil {
				panic(fmt.Sprintf("lowering: after %s: %v\n%s", pass.name, err, l))
			}
			trace(pass.name, l)
		}
	}
	return sig.kernel, nil
}

// String shows the facts until there are loops to show.
func (l *lowerer) String() string {
	if l.stage.Body != nil {
		return cuda.Listing(l.stage)
	}
	var b strings.Builder
	for _, op := range l.Ops {
		f := l.facts[op]
		var notes []string
		note := func(applies bool, text string) {
			if applies {
				notes = append(notes, text)
			}
		}
		note(f.shuffle != nil, fmt.Sprint("shuffles ", f.shuffle))
		note(f.sync != noSync, f.sync.String())
		note(f.only != 0, "only where "+f.only.String())
		note(f.use != 0, "as "+f.use.String())
		if notes != nil {
			fmt.Fprintf(&b, "%-44s %s\n", op, strings.Join(notes, "; "))
		}
	}
	return b.String()
}
