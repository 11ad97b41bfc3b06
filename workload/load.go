package workload

import (
	"iter"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/fusion/script"
)

// request is a problem as a file asks for it, and once it is loaded, the problem.
type request struct {
	spec  script.Spec
	name  string
	calls float64
	// line is its place in the file.
	line int

	problem Problem
}

// load runs the fusions on every core, and yields the requests in order. It keeps only a
// little ahead, so that a caller who stops at an error does not wait for the rest.
func load(requests []*request) iter.Seq2[*request, error] {
	return func(yield func(*request, error) bool) {
		cores := runtime.GOMAXPROCS(0)
		for batch := range slices.Chunk(requests, 8*cores) {
			failures := make([]error, len(batch))
			var group errgroup.Group
			group.SetLimit(cores)
			for i, r := range batch {
				group.Go(func() error {
					r.problem, failures[i] = NewProblem(r.spec)
					r.problem.Name, r.problem.Calls = r.name, r.calls
					return nil
				})
			}
			_ = group.Wait() // each failure is its request's
			for i, r := range batch {
				if !yield(r, failures[i]) {
					return
				}
			}
		}
	}
}
