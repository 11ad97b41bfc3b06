package db

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
)

// Definition is a fusion as its user wrote it, before its axes were merged. It
// is what gives an exported function its signature.
type Definition struct {
	*fusion.Graph
	// Arguments has the value that each of the graph's Scalars was tuned with.
	Arguments []float64
}

// argumentsLine follows the graph in a definition's record.
const argumentsLine = "arguments"

// define stores a program's definition, and returns the hash that finds it.
func (tx transaction) define(program *script.Program) (fusion.Hash, error) {
	text := []byte(program.Written.String() + argumentsLine)
	for _, value := range program.Problem.Arguments {
		text = strconv.AppendFloat(append(text, ' '), value, 'g', -1, 64)
	}
	hash := fusion.HashOf(string(text))
	return hash, tx.put(fusionsBucket, hash[:], text)
}

// ErrNoDefinition says that an entry is older than the storing of definitions.
var ErrNoDefinition = errors.New("the database does not have its fusion as written")

// Definition reads the definition that has a hash.
func (s *Store) Definition(hash fusion.Hash) (d Definition, err error) {
	text, err := s.fusionText(hash)
	if text == "" {
		return d, errors.Join(ErrNoDefinition, err)
	}
	graph, arguments, _ := strings.CutLast(text, argumentsLine)
	for field := range strings.FieldsSeq(arguments) {
		value, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return d, s.unusable(fmt.Sprintf("the fusion %s has the argument %q", hash, field))
		}
		d.Arguments = append(d.Arguments, value)
	}
	if d.Graph, err = fusion.ParseGraph(graph); err != nil || len(d.Arguments) != len(d.Scalars) {
		return d, s.unusable(fmt.Sprintf("the fusion %s cannot be read: %v", hash, err))
	}
	return d, nil
}

// Graph reads the canonical graph that has a hash, such as an entry's Fusion.
func (s *Store) Graph(hash fusion.Hash) (*fusion.Graph, error) {
	text, err := s.fusionText(hash)
	if err != nil {
		return nil, err
	}
	g, err := fusion.ParseGraph(text)
	if err != nil {
		return nil, s.unusable(fmt.Sprintf("the fusion %s cannot be read: %v", hash, err))
	}
	return g, nil
}

func (s *Store) fusionText(hash fusion.Hash) (text string, err error) {
	err = s.view(func(tx transaction) error {
		data, err := tx.get(fusionsBucket, hash[:])
		text = string(data)
		return err
	})
	return text, err
}
