package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/scheduler"
)

// effect is how much a parameter mattered to one problem, or to several.
type effect struct {
	Name string
	// Explained is the share of the variance of the log times that the parameter
	// accounts for by itself.
	Explained float64
	// Regret is the time of the best trial with another value than the winner's
	// Value, over the winner's time.
	Regret float64
	Value  int
	// Problems counts those in which it varied.
	Problems int
}

// effectsOf covers the parameters that vary among some trials.
func effectsOf(trials []db.Trial, winner *db.Winner) (effects []effect) {
	logs := make([]float64, len(trials))
	for i, t := range trials {
		logs[i] = math.Log(t.Micros)
	}
	values := make([]int, len(trials))
	for _, p := range scheduler.Parameters {
		e := effect{Name: p.Name, Value: p.Get(&winner.Config), Regret: math.Inf(1), Problems: 1}
		for i := range trials {
			if values[i] = p.Get(&trials[i].Config); values[i] != e.Value {
				e.Regret = min(e.Regret, trials[i].Micros/winner.Micros)
			}
		}
		if !math.IsInf(e.Regret, 1) {
			e.Explained, e.Regret = explained(values, logs), max(e.Regret, 1)
			effects = append(effects, e)
		}
	}
	return ranked(effects)
}

// explained is the adjusted R² of the groups' means. Unadjusted, a parameter
// would seem to matter merely for having many values.
func explained(groups []int, ys []float64) float64 {
	type tally struct{ sum, count float64 }
	var all tally
	tallies := map[int]tally{}
	for i, y := range ys {
		t := tallies[groups[i]]
		tallies[groups[i]], all = tally{t.sum + y, t.count + 1}, tally{all.sum + y, all.count + 1}
	}
	var within, total float64
	for i, y := range ys {
		t := tallies[groups[i]]
		fromGroup, fromAll := y-t.sum/t.count, y-all.sum/all.count
		within, total = within+fromGroup*fromGroup, total+fromAll*fromAll
	}
	const flat = 1e-12
	if total < flat || len(tallies) == len(ys) {
		return 0
	}
	return max(1-within/float64(len(ys)-len(tallies))/(total/float64(len(ys)-1)), 0)
}

// meanEffects averages each parameter's effect over the problems in which it varied.
func meanEffects(problems []*problem) (means []effect) {
	for _, parameter := range scheduler.Parameters {
		var shares float64
		var regrets []float64
		for _, p := range problems {
			for _, e := range p.Effects {
				if e.Name == parameter.Name {
					shares, regrets = shares+e.Explained, append(regrets, e.Regret)
				}
			}
		}
		if n := len(regrets); n > 0 {
			means = append(means, effect{Name: parameter.Name, Explained: shares / float64(n), Regret: geometricMean(regrets), Problems: n})
		}
	}
	return ranked(means)
}

func ranked(effects []effect) []effect {
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(b.Explained, a.Explained) })
	return effects
}
