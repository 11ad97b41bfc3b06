// Package search chooses which points of a discrete space to try, and runs a
// pool of workers that prepares them ahead of the device. It knows nothing of
// what the points are. docs/search.md describes the method.
//
// Of this module it imports only gp.
package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Strategy proposes points, which are indices into a space. It never proposes
// one twice, nor one that it has been told about.
type Strategy interface {
	// Propose returns up to n points, and none when no more are worth a trial.
	// Those that it has proposed before need not have been observed.
	Propose(n int) []int
	// Observe reports a point's cost, which is above 0, and +Inf if it failed.
	Observe(point int, cost float64)
}

// Kind is a kind of strategy.
type Kind uint8

// The kinds of strategy.
const (
	// Exhaustive takes every point, most promising first.
	Exhaustive Kind = iota
	// Random takes the most promising point, then the rest in a seeded order.
	Random
	// Model learns from each cost which point to take next.
	Model
)

var kindNames = []string{Exhaustive: "exhaustive", Random: "random", Model: "model"}

func (k Kind) String() string { return kindNames[k] }

// ParseKind reads a strategy's name.
func ParseKind(name string) (Kind, error) {
	if i := slices.Index(kindNames, name); i >= 0 {
		return Kind(i), nil
	}
	return 0, fmt.Errorf("%q is not one of %s", name, strings.Join(kindNames, ", "))
}

// MarshalText writes the strategy's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads it.
func (k *Kind) UnmarshalText(name []byte) (err error) {
	*k, err = ParseKind(string(name))
	return err
}

// Options adjusts a strategy.
type Options struct {
	Seed uint64
	// MinGain stops the model when more trials are unlikely to cut the best cost
	// by this fraction. With 0 it goes on until the space is spent.
	MinGain float64
}

// New makes a strategy.
func (k Kind) New(space Space, options Options) Strategy {
	if k == Model {
		return newModel(space, options)
	}
	order, favoured := slices.Clone(space.Ranked), min(1, len(space.Ranked))
	if order == nil {
		order = indices(space.Size)
	}
	if k == Random {
		rest := order[favoured:]
		rand.New(rand.NewPCG(options.Seed, 0)).Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	}
	return &fixedOrder{order, make([]bool, len(order))}
}

type fixedOrder struct {
	left     []int
	observed []bool
}

func (f *fixedOrder) Propose(n int) (points []int) {
	for ; len(points) < n && len(f.left) > 0; f.left = f.left[1:] {
		if !f.observed[f.left[0]] {
			points = append(points, f.left[0])
		}
	}
	return points
}

func (f *fixedOrder) Observe(point int, _ float64) { f.observed[point] = true }
