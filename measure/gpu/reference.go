package gpu

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/scheduler"
)

// reference is the oracle's kernels for one problem.
type reference struct {
	problem *fusion.Problem
	inputs  []program // for each round; none if the problem has no inputs
	rounds  int64
	bounds  program
	compare []program // for each output
}

// lower makes a program of one of the oracle's fusions. One that runs only once
// gets the plain schedule, which is the quickest to compile.
func (d *Device) lower(p *fusion.Problem, once bool) (program, error) {
	s, err := scheduler.New(p, d.Limits())
	if err != nil {
		return program{}, err
	}
	config := s.Plain()
	if !once {
		if config, err = heuristics.Default(s); err != nil {
			return program{}, err
		}
	}
	c, err := measure.NewCandidate(s, config)
	if err != nil {
		return program{}, err
	}
	return newProgram(c, p)
}

func (d *Device) newReference(p *fusion.Problem, reduced fusion.Axes) (*reference, error) {
	r := &reference{problem: p, rounds: int64(oracle.Rounds(p, reduced))}
	var err error
	if r.bounds, err = d.lower(oracle.Bounds(p), true); err != nil {
		return nil, err
	}
	for round := range int(r.rounds) {
		if len(p.Inputs) == 0 {
			break
		}
		generate, err := d.lower(oracle.Inputs(p, reduced, round), true)
		if err != nil {
			return nil, err
		}
		r.inputs = append(r.inputs, generate)
	}
	return r, nil
}

// addComparisons makes the kernels that run after every candidate.
func (d *Device) addComparisons(r *reference) error {
	for _, out := range r.problem.Outputs {
		compare, err := d.lower(oracle.Comparison(out.Type, max(r.problem.Shape.Count(out.Axes), 1)), false)
		if err != nil {
			return err
		}
		r.compare = append(r.compare, compare)
	}
	return nil
}

// compileReferences compiles on every core, since the card has nothing to do yet.
func (d *Device) compileReferences(references ...*reference) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	twins := map[fusion.Hash][]*measure.Candidate{}
	for _, r := range references {
		for _, p := range slices.Concat([]program{r.bounds}, r.inputs, r.compare) {
			twins[p.Source.Hash] = append(twins[p.Source.Hash], p.Candidate)
		}
	}
	for _, same := range twins {
		group.Go(func() error { return d.mustCompile(same...) })
	}
	return group.Wait()
}

// inputBytes is the memory that an input takes, with the gaps of a strided one.
func inputBytes(p *fusion.Problem, in *fusion.Node) int64 {
	return p.InputLayout(in).Span() * int64(in.Type.Size())
}

// evaluate allocates inputs with so many slots, fills the first slots with each
// round's data, and computes each round's bounds.
func (r *reference) evaluate(b *batch, slots int64) (inputs, bounds []tensor) {
	p := r.problem
	for _, in := range p.Inputs {
		inputs = append(inputs, b.alloc(inputBytes(p, in), slots))
	}
	for _, out := range p.Outputs {
		bounds = append(bounds, b.alloc(p.Bytes(out.Node), r.rounds), b.alloc(p.Bytes(out.Node), r.rounds))
	}
	for round := range r.rounds {
		if r.inputs != nil {
			b.runOnce(r.inputs[round], inputs, round)
		}
		b.runOnce(r.bounds, slices.Concat(inputs, bounds), round)
	}
	return inputs, bounds
}

// spotCheck holds the card's bounds for a small problem to the host's. Every
// check rests on them, and the compiler that made them is the one on trial.
func (d *Device) spotCheck(ctx context.Context, r *reference) error {
	b, err := d.newBatch(ctx)
	if err != nil {
		return err
	}
	inputs, bounds := r.evaluate(b, r.rounds)
	tensors := slices.Concat(inputs, bounds)
	for _, t := range tensors {
		b.download(t.at(0))
	}
	b.release(tensors...)
	response, err := d.send(ctx, b, 0)
	if err != nil {
		return err
	}
	data := make([]fusion.Data, len(tensors))
	for i := range data {
		data[i] = fusion.Data{Type: r.bounds.launch.Regions[i].Type, Bytes: response.Data[i]}
	}
	for i, in := range r.problem.Inputs {
		data[i] = r.problem.InputLayout(in).Gather(data[i])
	}
	if err := oracle.NewReference(r.problem, data[:len(inputs)]).Agrees(data[len(inputs):]); err != nil {
		return &measure.Refusal{Reason: "the card's reference disagrees with the host's: " + err.Error()}
	}
	return nil
}
