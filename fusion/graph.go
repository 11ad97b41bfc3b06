package fusion

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
)

var infinity = math.Inf(1)

// Node is one value of a graph. Its operands have one type between them (but
// for the condition of a Where), and are broadcast to the axes that it spans.
type Node struct {
	ID   int // the position in Graph.Nodes
	Op   Op
	Type DType
	Axes Axes // the axes that the value spans
	Args []*Node

	Over Axes   // of a reduction, Iota or Extent
	Name string // of an Input or Scalar
	Bits uint64 // of a Const: a float64 or an int64, whatever the precision of Type

	// Pitch is 0 for a contiguous Input, and divides the strides of any other.
	Pitch int
	// Values bounds the data with which an Input is checked. It may be nil.
	Values *Range
}

// Range is a closed interval.
type Range struct{ Lo, Hi float64 }

// Element is a Const's value, rounded to its type.
func (n *Node) Element() uint64 {
	if n.Type.IsFloat() {
		return n.Type.Convert(F64, n.Bits)
	}
	return n.Type.Convert(I64, n.Bits)
}

// Output is a value that is written to memory, in its own type and axes.
type Output struct {
	Name string
	*Node
	// Pitch is as an input's. Only the data for a check are written strided.
	Pitch int
}

// Graph is a fusion. It is immutable.
type Graph struct {
	Nodes   []*Node // operands first
	Inputs  []*Node // these three in the order declared
	Scalars []*Node
	Outputs []Output
	// BatchInvariant asks for one order of reduction, whatever the kept extents.
	BatchInvariant bool
}

const batchInvariantLine = "batch invariant"

// String lists the graph, a node a line.
func (g *Graph) String() string {
	var b strings.Builder
	for _, n := range g.Nodes {
		fmt.Fprintf(&b, "%%%d: %s[%s] = %s", n.ID, n.Type, n.Axes, n.Op)
		for _, arg := range n.Args {
			fmt.Fprintf(&b, " %%%d", arg.ID)
		}
		switch {
		case n.Pitch > 0:
			fmt.Fprintf(&b, " %s strided by %d", n.Name, n.Pitch)
		case n.Name != "":
			fmt.Fprintf(&b, " %s", n.Name)
		case n.Over != 0:
			fmt.Fprintf(&b, " over %s", n.Over)
		case n.Op == Const && n.Type.IsFloat():
			fmt.Fprintf(&b, " %v", math.Float64frombits(n.Bits))
		case n.Op == Const:
			fmt.Fprintf(&b, " %d", int64(n.Bits))
		}
		b.WriteByte('\n')
	}
	for _, out := range g.Outputs {
		fmt.Fprintf(&b, "output %s = %%%d\n", out.Name, out.ID)
	}
	if g.BatchInvariant {
		b.WriteString(batchInvariantLine + "\n")
	}
	return b.String()
}

// Hash identifies a graph, or any other text, by its content.
type Hash [16]byte

// HashOf hashes a text.
func HashOf(text string) Hash {
	sum := sha256.Sum256([]byte(text))
	return Hash(sum[:])
}

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes the hash in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return fmt.Errorf("%q is not a hash", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// UseCounts gives, by ID, how many operands and outputs each node is.
func (g *Graph) UseCounts() []int {
	uses := make([]int, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, arg := range n.Args {
			uses[arg.ID]++
		}
	}
	for _, out := range g.Outputs {
		uses[out.ID]++
	}
	return uses
}
