package fusion

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	nodeLine   = regexp.MustCompile(`^%\d+: (\w+)\[([\d+]*)\] = (\w+)((?: %\d+)*) ?(.*)$`)
	outputLine = regexp.MustCompile(`^output (\w+) = (%\d+)$`)
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// ParseGraph reads what [Graph.String] wrote. The text does not have the
// inputs' Values, which only checking needs.
func ParseGraph(text string) (g *Graph, err error) {
	// The builder's rules are the graph's rules, and it panics at a broken one.
	defer func() {
		if cause := recover(); cause != nil {
			g, err = nil, fmt.Errorf("the text is not a graph: %v", cause)
		}
	}()
	var b Builder
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if err := b.parseLine(line); err != nil {
			return nil, fmt.Errorf("%q is not a line of a graph: %w", line, err)
		}
	}
	if b.graph.Outputs == nil || b.graph.String() != text {
		return nil, errors.New("the text is not a graph in its canonical form")
	}
	return &b.graph, nil
}

func (b *Builder) parseLine(line string) error {
	if line == batchInvariantLine {
		b.graph.BatchInvariant = true
		return nil
	}
	if m := outputLine.FindStringSubmatch(line); m != nil {
		value, err := b.parseOperands(m[2])
		if err == nil {
			b.Output(m[1], value[0])
		}
		return err
	}
	m := nodeLine.FindStringSubmatch(line)
	if m == nil || !slices.Contains(opNames[:], m[3]) {
		return errors.New("no such operation")
	}
	n, detail := Node{Op: Op(slices.Index(opNames[:], m[3]))}, m[5]
	args, err := b.parseOperands(m[4])
	if err != nil {
		return err
	}
	if n.Type, err = ParseDType(m[1]); err != nil {
		return err
	}
	if n.Axes, err = parseAxisSet(m[2]); err != nil {
		return err
	}
	if err := n.parseDetail(detail); err != nil {
		return err
	}
	b.Like(&n, args...)
	return nil
}

// parseDetail reads what follows a node's operands.
func (n *Node) parseDetail(detail string) (err error) {
	switch {
	case n.Op == Input || n.Op == Scalar:
		name, pitch, strided := strings.Cut(detail, " strided by ")
		if n.Name = name; !identifier.MatchString(n.Name) {
			return errors.New("its name is not an identifier")
		}
		if strided {
			n.Pitch, err = strconv.Atoi(pitch)
		}
	case n.Op == Const && n.Type.IsFloat():
		var value float64
		value, err = strconv.ParseFloat(detail, 64)
		n.Bits = F64.FromFloat(value)
	case n.Op == Const:
		var value int64
		value, err = strconv.ParseInt(detail, 10, 64)
		n.Bits = uint64(value)
	default:
		n.Over, err = parseAxisSet(strings.TrimPrefix(detail, "over "))
	}
	return err
}

func (b *Builder) parseOperands(text string) (nodes []*Node, err error) {
	for field := range strings.FieldsSeq(text) {
		id, err := strconv.Atoi(field[1:])
		if err != nil || id >= b.Len() {
			return nil, fmt.Errorf("%s is not defined yet", field)
		}
		nodes = append(nodes, b.graph.Nodes[id])
	}
	return nodes, nil
}

func parseAxisSet(text string) (Axes, error) {
	if text == "" {
		return 0, nil
	}
	return ParseAxes(text, MaxRank)
}
