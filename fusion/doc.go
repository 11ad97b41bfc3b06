// Package fusion defines what is computed: a graph of pointwise operations,
// broadcasts and reductions over one index space.
//
// A [Builder] makes a [Graph]. [NewProblem] joins it to a shape and brings both
// to canonical form. [Evaluate] is the float64 reference for every kernel.
//
// It imports no other package of this module.
package fusion
