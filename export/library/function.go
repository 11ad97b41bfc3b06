package library

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
)

// Function is one exported function: a fusion, a type and a pattern of axes.
type Function struct {
	Name string
	*Signature
	// Backward computes its gradients, if that was tuned too.
	Backward *Function
}

// Signature is a fusion as its user wrote it, at any shape of one rank.
type Signature struct {
	*fusion.Graph
	Label   script.Label // of the first problem
	Rank    int
	Reduced fusion.Axes
	// Defaults has each scalar's value, or NaN if the problems disagree on it.
	Defaults []float64
	// Family has its kernels, and Fold, for each axis of that, those that it merges.
	Family *Family
	Fold   []fusion.Axes

	hash  fusion.Hash
	names []string
}

// Extents is the family's, in terms of a C caller's shape.
func (s *Signature) Extents() (extents []string) {
	for _, axes := range s.Fold {
		extents = append(extents, productOf("shape", axes))
	}
	return extents
}

// Stride is one of those of a strided input.
type Stride struct {
	Input       string
	Index, Axis int // its place among the input's, and the axis that it is along
	Innermost   bool
}

// stridesOf lists those of every strided input. Such an input's axes never
// merge, so a signature and its family list the same.
func stridesOf(g *fusion.Graph) (strides []Stride) {
	for _, in := range g.Inputs {
		for index, axis := range slices.Collect(in.Axes.All()) {
			if in.Pitch > 0 {
				strides = append(strides, Stride{in.Name, index, axis, index == in.Axes.Len()-1})
			}
		}
	}
	return strides
}

// Strides is what follows the extents in a dispatcher's array.
func (s *Signature) Strides() []Stride { return stridesOf(s.Graph) }

// written is a problem in its user's terms.
type written struct {
	*Signature
	// pitched is the graph with the alignment that its strides had.
	pitched *fusion.Graph
	shape   fusion.Shape
}

// define finds or makes a problem's signature. It returns nil for a fusion that
// is to be left out.
func (l *Library) define(hash fusion.Hash, label script.Label, shapeText, name string) (*written, error) {
	definition, err := l.definition(hash, label)
	if err != nil {
		return nil, err
	}
	shape, err := fusion.ParseShape(shapeText)
	if err != nil {
		return nil, err
	}
	s := &Signature{Graph: withPitch(definition.Graph, 1), Label: label, Rank: len(shape), Defaults: slices.Clone(definition.Arguments)}
	if s.Reduced, err = fusion.ParseAxes(label.Axes, s.Rank); err != nil {
		return nil, err
	}
	s.hash = fusion.HashOf(fmt.Sprint(s.Graph, s.Rank, export.FunctionOf(label.Op)))
	if slices.ContainsFunc(l.Without, func(start string) bool { return strings.HasPrefix(s.hash.String(), start) }) {
		return nil, nil
	}
	if i := slices.IndexFunc(l.signatures, func(known *Signature) bool { return known.hash == s.hash }); i >= 0 {
		s = l.signatures[i]
	} else if err := l.adopt(s); err != nil {
		return nil, err
	}
	for i, value := range definition.Arguments {
		if value != s.Defaults[i] {
			s.Defaults[i] = math.NaN()
		}
	}
	if name != "" && !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
	return &written{s, definition.Graph, shape}, nil
}

// withPitch is a copy of a graph whose strides are multiples of so many bytes,
// or of an element if that is more.
func withPitch(g *fusion.Graph, bytes int) *fusion.Graph {
	copied, _ := fusion.ParseGraph(g.String()) // it is a graph's own text
	for _, in := range copied.Inputs {
		if in.Pitch > 0 {
			in.Pitch = max(bytes/in.Type.Size(), 1)
		}
	}
	return copied
}

// defaultName is such as rms_norm_bf16_kr, with a letter for each axis, kept or reduced.
func (s *Signature) defaultName() string {
	pattern := []byte(strings.Repeat("k", s.Rank))
	for axis := range s.Reduced.All() {
		pattern[axis] = 'r'
	}
	name := fmt.Sprintf("%s_%s_%s", export.FunctionOf(s.Label.Op), s.Label.DType, pattern)
	if s.Strides() != nil {
		name += "_strided"
	}
	return name
}

var notInIdentifiers = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// identifier makes a name safe in C and in Python.
func identifier(name string) string {
	name = strings.Trim(notInIdentifiers.ReplaceAllString(name, "_"), "_")
	if name == "" || name[0] <= '9' {
		return "op_" + name
	}
	return name
}

// name makes a function for each name that a signature was given.
func (l *Library) name() error {
	// The first is a function of the C library, and the second a member of torch.ops.autotune.
	taken := map[string]*Function{"load": nil, "name": nil}
	for _, s := range l.signatures {
		if s.names == nil {
			s.names = []string{s.defaultName()}
		}
		for _, name := range s.names {
			f := &Function{Name: identifier(name), Signature: s}
			if f.Name != name {
				l.Warnings = append(l.Warnings, fmt.Sprintf("%q is not an identifier, so its function is named %s", name, f.Name))
			}
			for _, symbol := range []string{f.Name, f.Name + "_workspace"} {
				if other, clash := taken[symbol]; clash && other == nil {
					return export.Refuse("the name %s is reserved: give %s another in the workload's name column, and tune again", symbol, s.Label)
				} else if clash {
					return export.Refuse("the name %s is that of two functions, %s and the later %s: give each its own in the "+
						"workload's name column and tune again, or leave one out with --without HASH", symbol, other.describe(), f.describe())
				}
				taken[symbol] = f
			}
			l.Functions = append(l.Functions, f)
		}
		if s.Family.Name == "" {
			s.Family.Name = identifier(s.names[0])
		}
	}
	return nil
}

func (s *Signature) describe() string { return fmt.Sprintf("%s (hash %.8s)", s.Label, s.hash) }
