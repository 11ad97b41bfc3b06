package gp

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
)

// Fit moves the hyperparameters towards the most probable, given the targets of
// some points. Targets should have a spread of about 1.
func (k *Kernel) Fit(points []int, targets []float64) {
	e := k.newEvidence(points, targets)
	best, least := k.logs, math.Inf(1)
	problem := optimize.Problem{
		Func: func(logs []float64) float64 {
			loss := e.loss(logs)
			if loss < least {
				best, least = k.logs, loss
			}
			return loss
		},
		Grad: e.gradient,
	}
	// A line search that fails has still come some way, and best has it.
	_, _ = optimize.Minimize(problem, k.logs, &optimize.Settings{FuncEvaluations: 12, GradientThreshold: 0.05}, &optimize.LBFGS{})
	k.set(best)
}

// Predict is the posterior mean of every point. It costs less than a [Posterior].
func (k *Kernel) Predict(points []int, targets []float64) []float32 {
	mean, row := slices.Clone(k.mean), make([]float32, k.size)
	if e := k.newEvidence(points, targets); !math.IsInf(e.loss(k.logs), 1) {
		for i, point := range points {
			k.row(point, row)
			axpy(float32(e.weights.AtVec(i)), row, mean)
		}
	}
	return mean
}

// evidence scores hyperparameters. Its last loss leaves what their gradient needs.
type evidence struct {
	*Kernel
	points    []int
	residuals *mat.VecDense
	// pairs has, for each pair of points and each column, the index of their levels.
	pairs []uint16

	covariance, inverse *mat.SymDense
	values, derivatives []float64 // of the Matérn function, for each pair
	factors             mat.Cholesky
	weights             mat.VecDense
	solved              bool
}

func (k *Kernel) newEvidence(points []int, targets []float64) *evidence {
	n := len(points)
	e := &evidence{
		Kernel: k, points: points, residuals: mat.NewVecDense(n, nil), pairs: make([]uint16, 0, n*(n+1)/2*len(k.columns)),
		covariance: mat.NewSymDense(n, nil), inverse: mat.NewSymDense(n, nil),
		values: make([]float64, n*(n+1)/2), derivatives: make([]float64, n*(n+1)/2),
	}
	for i, a := range points {
		e.residuals.SetVec(i, targets[i]-float64(k.mean[a]))
		for _, b := range points[:i+1] {
			for _, c := range k.columns {
				e.pairs = append(e.pairs, uint16(int(c.levels[a])*c.count+int(c.levels[b])))
			}
		}
	}
	return e
}

// doubt is the standard deviation of a hyperparameter's logarithm. The amplitude's
// is small: a few targets that agree are no reason to stop exploring.
func doubt(i int) float64 {
	if i == 0 {
		return 0.5
	}
	return 1
}

// loss is the negative logarithm of the hyperparameters' posterior density.
func (e *evidence) loss(logs []float64) (loss float64) {
	e.set(logs)
	pair := 0
	for i, a := range e.points {
		for j, b := range e.points[:i+1] {
			squared := 0.0
			for c, levels := range e.pairs[pair*len(e.columns):][:len(e.columns)] {
				squared += e.distances[c][levels]
			}
			e.values[pair], e.derivatives[pair] = matern(squared)
			covariance := offsetVariance + e.amplitude*e.values[pair] + indicator(i == j)*(e.noise+leastNoise)
			for t, trend := range e.trends {
				covariance += e.slopes[t] * float64(trend.values[a]) * float64(trend.values[b])
			}
			e.covariance.SetSym(j, i, covariance)
			pair++
		}
	}
	if e.solved = e.factors.Factorize(e.covariance) && e.factors.SolveVecTo(&e.weights, e.residuals) == nil; !e.solved {
		return math.Inf(1)
	}
	for i, l := range logs {
		loss += square((l-e.usual[i])/doubt(i)) / 2
	}
	return loss + (mat.Dot(&e.weights, e.residuals)+e.factors.LogDet())/2
}

func (e *evidence) gradient(gradient, logs []float64) {
	if !slices.Equal(logs, e.logs) {
		e.loss(logs)
	}
	if clear(gradient); !e.solved || e.factors.InverseTo(e.inverse) != nil {
		return
	}
	// Each pair pulls on its covariance, and so on the distances of its levels.
	pulls := make([][]float64, len(e.columns))
	for c := range pulls {
		pulls[c] = make([]float64, len(e.distances[c]))
	}
	pair := 0
	for i, a := range e.points {
		for j, b := range e.points[:i+1] {
			pull := e.inverse.At(j, i) - e.weights.AtVec(i)*e.weights.AtVec(j)
			if i == j {
				pull /= 2
				gradient[1] += pull
			}
			gradient[0] += pull * e.values[pair]
			for t, trend := range e.trends {
				gradient[2+t] += pull * float64(trend.values[a]) * float64(trend.values[b])
			}
			pull *= e.amplitude * e.derivatives[pair]
			for c, levels := range e.pairs[pair*len(e.columns):][:len(e.columns)] {
				pulls[c][levels] += pull
			}
			pair++
		}
	}
	next := 2 + len(e.trends)
	for c, column := range e.columns {
		for _, a := range column.aspects {
			gradient[next] = floats.Dot(pulls[c], a.distances)
			next++
		}
	}
	for i, l := range logs {
		gradient[i] = gradient[i]*math.Exp(l) + (l-e.usual[i])/square(doubt(i))
	}
}
