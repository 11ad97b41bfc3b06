package tuner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/workload"
)

// size is one size of a range, and what is known of it.
type size struct {
	at      workload.Size
	problem workload.Problem
	demand
	// between is shapes just below it, of the kind that its rule is to take too.
	between []fusion.Shape

	result
	// asked is the configurations that have been timed, or found illegal.
	asked map[scheduler.Config]bool
}

// sweep is one visit to a range. It starts from the sizes that are stored, and
// adds one wherever two neighbours have no good kernel in common.
type sweep struct {
	*run
	visit
	device measure.Device
	ruler

	record *db.Range
	// vector is the widest, or 1 if the innermost extent does not vary.
	vector int64
	// sizes have a winner, and queue await their search.
	sizes, queue []*size
	guards       map[kernel]scheduler.Guard
	// squeezed is the results of the sizes that are problems of their own too.
	squeezed []result
}

// sweepRange reports whether the range needs no more work.
func (r *run) sweepRange(ctx context.Context, device measure.Device, v visit) (finished bool, err error) {
	w := &sweep{run: r, visit: v, device: device, Range: v.Problem.Range, guards: map[kernel]scheduler.Guard{}}
	if err := w.prepare(); err != nil {
		return false, err
	}
	defer w.tally()
	for busy := true; busy; {
		if err := errors.Join(w.searchQueue(ctx), w.save()); err != nil || w.first || w.late() {
			return false, err
		}
		// From the cheapest step to the dearest, starting again whenever one finds work.
		for _, step := range []func(context.Context) (bool, error){w.compareNeighbours, w.bisect, w.compareAll} {
			if busy, err = step(ctx); err != nil {
				return false, err
			} else if busy {
				break
			}
		}
	}
	return !w.late() && !slices.ContainsFunc(w.results(), func(r result) bool { return !r.finished }), nil
}

func (w *sweep) late() bool { return search.Budget{Deadline: w.deadline}.Late() }

func (w *sweep) prepare() (err error) {
	w.record = &db.Range{
		Range:  heuristics.NewRange(w.Least.Problem, w.Problem.Problem),
		Device: w.device.Limits().Name, Toolchain: w.device.Toolchain(), Calls: w.Problem.Calls,
		Label: w.Problem.Label, Name: w.Problem.Name, Largest: w.Problem.Shape.String(), Ranged: w.Axes().String(),
	}
	if w.record.Definition, err = w.Store.Define(w.Problem.Program); err != nil {
		return err
	}
	if w.Outcome.Range, err = w.Store.FindRange(w.record); err != nil {
		return err
	}
	if err := w.findSteps(); err != nil {
		return err
	}
	sizes := w.tops()
	if !w.first {
		sizes = w.coarse()
		if stored := w.Outcome.Range; stored != nil {
			for _, at := range stored.Sizes {
				sizes = append(sizes, at)
			}
		}
	}
	for _, at := range sizes {
		if _, err := w.enqueue(at); err != nil {
			return err
		}
	}
	return nil
}

// findSteps learns how each variable bears on the innermost extent, by probing.
func (w *sweep) findSteps() error {
	least := w.Least.Problem
	last := len(least.Shape) - 1
	s, err := scheduler.New(least, w.device.Limits())
	if err != nil {
		return err
	}
	w.vector, w.steps = 1, slices.Repeat([]int64{1}, len(w.Lo))
	for v := range w.steps {
		at := slices.Clone(w.Lo)
		at[v] = w.Hi[v]
		probe, err := w.At(at)
		if err != nil {
			return err
		}
		if extent := probe.Problem.Shape[last]; extent != least.Shape[last] {
			w.vector = int64(s.Widest())
			w.steps[v] = w.vector
			if len(w.Lo) == 1 { // the rest of the extent is then a constant, which may bring some alignment
				w.steps[v] /= alignment(extent/w.Hi[v], w.vector)
			}
		}
	}
	return nil
}

// alignment is the largest power of two, up to a limit, that divides n.
func alignment(n, limit int64) int64 { return min(n&-n, limit) }

// enqueue reports whether the size is new, and there is room for it.
func (w *sweep) enqueue(at workload.Size) (bool, error) {
	all := slices.Concat(w.sizes, w.queue)
	if at == nil || len(all) == maxSizes {
		return false, nil
	}
	program, err := w.At(at)
	if err != nil || slices.ContainsFunc(all, func(s *size) bool { return slices.Equal(s.shape, program.Problem.Shape) }) {
		return false, err
	}
	s := &size{at: at, problem: workload.Problem{Program: program}, asked: map[scheduler.Config]bool{}}
	s.shape = program.Problem.Shape
	s.multiple = alignment(s.shape[len(s.shape)-1], w.vector)
	s.unaligned = s.multiple < w.vector
	for v, step := range w.steps {
		below := slices.Clone(at)
		if below[v] -= step; below[v] >= w.Lo[v] {
			if program, err = w.At(below); err != nil {
				return false, err
			}
			s.between = append(s.between, program.Problem.Shape)
		}
	}
	w.queue = append(w.queue, s)
	return true, nil
}

// searchQueue searches at each size that awaits it, and times the winners so far
// there too: their kernels are compiled already. The tops get an answer however late it is.
func (w *sweep) searchQueue(ctx context.Context) error {
	for ; len(w.queue) > 0 && (!w.late() || len(w.sizes) < len(w.tops())); w.queue = w.queue[1:] {
		s, o := w.queue[0], order{search: true, first: w.first, also: w.winners()}
		if !w.deadline.IsZero() {
			const spare = 4 // shares, for the sizes and comparisons to come
			o.deadline = time.Now().Add(time.Until(w.deadline) / time.Duration(len(w.queue)+spare))
		}
		if err := w.workOn(ctx, s, o); err != nil {
			return err
		}
		if s.entry.Winner != nil {
			w.sizes = append(w.sizes, s)
		}
		w.report(w.task, float64(len(w.sizes))/float64(len(w.sizes)+2*len(w.queue)+1))
		if w.first {
			continue
		}
		// A lookup of 1x4096 asks for a problem with one axis, which the range's kernels are not.
		program, err := w.Squeezed(s.at)
		if program != nil {
			var res result
			res, err = w.work(ctx, w.device, order{problem: workload.Problem{Program: program}, search: true, deadline: o.deadline})
			w.squeezed = append(w.squeezed, res)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *sweep) workOn(ctx context.Context, s *size, o order) error {
	o.problem = s.problem
	res, err := w.work(ctx, w.device, o)
	if refusal, ok := errors.AsType[*measure.Refusal](err); ok {
		return &measure.Refusal{Reason: fmt.Sprintf("at %s, %s", s.problem.Label.Shape, refusal.Reason)}
	} else if err != nil {
		return err
	}
	if !o.search {
		res.finished = s.finished
	}
	if s.result = res; res.entry.Winner == nil {
		return nil
	}
	sched, err := scheduler.New(s.problem.Problem, w.device.Limits())
	if err != nil {
		return err
	}
	s.losses = map[kernel]float64{}
	for _, t := range s.current {
		k := kernel{t.Config, t.Kernel}
		if _, known := w.guards[k]; !known {
			plan, err := sched.Schedule(t.Config, nil)
			if err != nil {
				return err
			}
			w.guards[k] = plan.Guard
		}
		s.losses[k], s.asked[t.Config] = max(t.Cost()/res.entry.Winner.Micros-1, 0), true
	}
	return nil
}

// demands is what the rules must meet. Some kernels need a round number of rows. Where
// one of those is among a size's best, the shapes below it make a demand of their own.
func (w *sweep) demands() (demands []demand) {
	for _, s := range w.sizes {
		general := s.demand
		general.admits = func(k kernel) bool {
			return !slices.ContainsFunc(s.between, func(shape fusion.Shape) bool { return !w.guards[k].Admits(shape) })
		}
		general.losses = map[kernel]float64{}
		best, picky := math.Inf(1), false
		for k, loss := range s.losses {
			if general.admits(k) {
				best, general.losses[k] = min(best, loss), loss
			} else {
				picky = picky || loss <= Tolerance
			}
		}
		if demands = append(demands, s.demand); picky && !math.IsInf(best, 1) {
			for k, loss := range general.losses {
				general.losses[k] = (1+loss)/(1+best) - 1
			}
			demands = append(demands, general)
		}
	}
	return demands
}

func (w *sweep) winners() (configs []scheduler.Config) {
	for _, s := range w.sizes {
		if c := s.entry.Winner.Config; !slices.Contains(configs, c) {
			configs = append(configs, c)
		}
	}
	return configs
}

// compare times some configurations at a size, and reports whether any was new to it.
func (w *sweep) compare(ctx context.Context, s *size, configs []scheduler.Config) (bool, error) {
	configs = slices.DeleteFunc(slices.Clone(configs), func(c scheduler.Config) bool { return s.asked[c] })
	if len(configs) == 0 || w.late() {
		return false, nil
	}
	for _, c := range configs {
		s.asked[c] = true
	}
	return true, w.workOn(ctx, s, order{also: configs, deadline: w.deadline})
}

// disputes lists the neighbouring sizes that no one kernel serves both of, the lower first.
func (w *sweep) disputes() (pairs [][2]*size) {
	for _, a := range w.sizes {
		above := make([]*size, len(a.at))
		for _, b := range w.sizes {
			if v, ok := w.inLine(a.at, b.at); ok && (above[v] == nil || b.at[v] < above[v].at[v]) {
				above[v] = b
			}
		}
		for _, b := range above {
			if b != nil && serversOf([]demand{a.demand, b.demand})[0].count < 2 {
				pairs = append(pairs, [2]*size{a, b})
			}
		}
	}
	return pairs
}

func (w *sweep) compareNeighbours(ctx context.Context) (bool, error) {
	var disputed []*size
	for _, pair := range w.disputes() {
		disputed = append(disputed, pair[:]...)
	}
	return w.compareAt(ctx, disputed, w.winners())
}

func (w *sweep) bisect(context.Context) (busy bool, err error) {
	for _, pair := range w.disputes() {
		added, err := w.enqueue(w.between(pair[0].at, pair[1].at))
		if err != nil {
			return false, err
		}
		busy = busy || added
	}
	return busy, nil
}

// compareAll times everywhere the kernels that may belong in the smallest set: the
// winners, and those that are known to serve most sizes.
func (w *sweep) compareAll(ctx context.Context) (bool, error) {
	const allRounders = 16
	configs, demands := w.winners(), w.demands()
	for _, k := range smallestCover(demands) {
		configs = append(configs, k.config)
	}
	servers := serversOf(demands)
	for _, s := range servers[:min(len(servers), allRounders)] {
		configs = append(configs, s.config)
	}
	return w.compareAt(ctx, w.sizes, configs)
}

func (w *sweep) compareAt(ctx context.Context, sizes []*size, configs []scheduler.Config) (busy bool, err error) {
	for _, s := range sizes {
		compared, err := w.compare(ctx, s, configs)
		if err != nil {
			return false, err
		}
		busy = busy || compared
	}
	return busy, nil
}

// save stores the range, unless that would put a coarser one in the place of a finer one of the same toolchain.
func (w *sweep) save() error {
	if stored := w.Outcome.Range; len(w.sizes) == 0 || stored != nil && stored.Toolchain == w.record.Toolchain && len(w.sizes) < len(stored.Sizes) {
		return nil
	}
	record := *w.record
	for _, s := range w.sizes {
		record.Sizes = append(record.Sizes, s.at)
	}
	slices.SortFunc(record.Sizes, slices.Compare)
	record.Loss = dispatch(&record.Range, w.demands())
	w.Outcome.Range = &record
	return w.Store.SaveRange(&record)
}

func (w *sweep) results() []result {
	results := slices.Clone(w.squeezed)
	for _, s := range w.sizes {
		results = append(results, s.result)
	}
	return results
}

func (w *sweep) tally() {
	if len(w.sizes) == 0 {
		return
	}
	w.Entry, w.Tally = w.sizes[0].entry, Tally{}
	for _, r := range w.results() {
		w.Tally = Tally{w.New + r.New, w.Stored + r.Stored, w.Failed + r.Failed}
	}
}
