package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
)

// gains is what tuning has bought.
type gains struct {
	Problems, Tuned, Trials int
	// Of the Compared problems, whose default was timed, Mean is the geometric
	// mean of the gains, and Before and After the time of all their calls.
	Compared            int
	Mean, Before, After float64
	// Share is the median share of the card's bandwidth.
	Share float64
	// Largest is the few problems that saved the most time.
	Largest []*problem
	Latest  run
}

// run is the trials since the last long pause.
type run struct {
	From, To time.Time
	Trials   int
	// New problems had no time before it. Improved ones had, and gained Mean on it.
	New, Improved int
	Mean          float64
}

// pause is the least time with no trial that divides two runs.
const pause = time.Hour

// noise is the least gain that counts as one.
const noise = 1.005

// history is a problem's trials, less all that a run does not need.
type history []moment

type moment struct {
	unix   int64
	micros float64 // infinite if it failed
}

func historyOf(trials []db.Trial) history {
	h := make(history, len(trials))
	for i, t := range trials {
		if h[i] = (moment{t.When.Unix(), t.Micros}); t.Status != measure.OK {
			h[i].micros = math.Inf(1)
		}
	}
	return h
}

func (h history) bestBefore(t time.Time) float64 {
	best := math.Inf(1)
	for _, m := range h {
		if m.unix < t.Unix() {
			best = min(best, m.micros)
		}
	}
	return best
}

func sumGains(problems []*problem) gains {
	g := gains{Problems: len(problems), Latest: latestRun(problems)}
	var shares, ratios []float64
	for _, p := range problems {
		if g.Trials += len(p.history); p.Winner == nil {
			continue
		}
		if shares = append(shares, p.Speed.Share); p.Speed.Gain == 0 {
			continue
		}
		ratios = append(ratios, p.Speed.Gain)
		g.Before, g.After = g.Before+p.cost()+p.Saved(), g.After+p.cost()
		if p.Speed.Gain > noise && p.Listed {
			g.Largest = append(g.Largest, p)
		}
	}
	if g.Tuned, g.Compared, g.Mean = len(shares), len(ratios), geometricMean(ratios); shares != nil {
		slices.Sort(shares)
		g.Share = (shares[len(shares)/2] + shares[(len(shares)-1)/2]) / 2
	}
	slices.SortStableFunc(g.Largest, func(a, b *problem) int { return cmp.Compare(b.Saved(), a.Saved()) })
	g.Largest = g.Largest[:min(5, len(g.Largest))]
	return g
}

func latestRun(problems []*problem) (r run) {
	var times []int64
	for _, p := range problems {
		for _, m := range p.history {
			times = append(times, m.unix)
		}
	}
	if times == nil {
		return r
	}
	slices.Sort(times)
	first := len(times) - 1
	for first > 0 && times[first]-times[first-1] < int64(pause.Seconds()) {
		first--
	}
	r = run{From: time.Unix(times[first], 0).UTC(), To: time.Unix(times[len(times)-1], 0).UTC(), Trials: len(times) - first}
	var ratios []float64
	for _, p := range problems {
		switch before := p.history.bestBefore(r.From); {
		case p.Winner == nil:
		case math.IsInf(before, 1):
			r.New++
		case before > noise*p.Winner.Micros:
			ratios = append(ratios, before/p.Winner.Micros)
		}
	}
	r.Improved, r.Mean = len(ratios), geometricMean(ratios)
	return r
}

func geometricMean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(max(len(values), 1)))
}
