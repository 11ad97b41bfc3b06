package library

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
)

// pairBackwards gives each function F the first F_bwd that binds to it.
func (l *Library) pairBackwards() {
	for _, f := range l.Functions {
		var misfit string
		for _, g := range l.Functions {
			if g.Label.Op != f.Label.Op+"_bwd" || g.Label.DType != f.Label.DType || g.Rank != f.Rank || g.Reduced != f.Reduced || g.Label.Args != f.Label.Args {
				continue
			}
			if why := g.misfit(f); why != "" {
				misfit = fmt.Sprintf("%s is not used as the backward of %s: %s", g.Name, f.Name, why)
			} else if f.Backward == nil {
				f.Backward = g
			}
		}
		if f.Backward == nil && misfit != "" {
			l.Warnings = append(l.Warnings, misfit)
		}
	}
}

// misfit says why g's tensors and scalars do not bind by name to f's, or is empty.
func (g *Function) misfit(f *Function) string {
	inputs, outputs := map[string]*fusion.Node{}, map[string]*fusion.Node{}
	for _, in := range f.Inputs {
		inputs[in.Name] = in
	}
	for _, out := range f.Outputs {
		outputs[out.Name] = out.Node
	}
	primal := func(name string) string { return strings.TrimPrefix(name, "d") }
	for _, in := range g.Inputs {
		bound := cmp.Or(inputs[in.Name], outputs[in.Name], outputs[primal(in.Name)])
		if bound == nil || bound.Axes != in.Axes || bound.Type != in.Type {
			return fmt.Sprintf("no input, output or gradient of the same type and axes is named %s", in.Name)
		}
	}
	for _, out := range g.Outputs {
		if in := inputs[primal(out.Name)]; in == nil || in.Name == out.Name || in.Axes != out.Axes {
			return fmt.Sprintf("its output %s is not the gradient of an input", out.Name)
		}
	}
	for i, scalar := range g.Scalars {
		if math.IsNaN(g.Defaults[i]) && !slices.ContainsFunc(f.Scalars, func(n *fusion.Node) bool { return n.Name == scalar.Name }) {
			return fmt.Sprintf("its parameter %s has no one value", scalar.Name)
		}
	}
	return ""
}
