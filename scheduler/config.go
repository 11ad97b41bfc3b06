package scheduler

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
)

// Config is one set of scheduler parameters. "Reduction" is the reduced axes
// taken as one, and "iter_dom" is the kept axes taken as one.
type Config struct {
	// Vector is the number of elements in each load and store along the innermost axis.
	Vector int `json:"vector_width"`

	ReduceThreads int `json:"threads_reduction"`
	// ReduceUnroll is the number of vectors that a thread loads before it uses one.
	ReduceUnroll int `json:"unroll_reduction"`
	ReduceBlocks int `json:"blocks_reduction"`

	KeptThreads int `json:"threads_iter_dom"`
	KeptUnroll  int `json:"unroll_iter_dom"`

	// Persistent holds each row in registers, rather than reading it again for
	// every sweep.
	Persistent bool `json:"persistent_kernel"`
	// Project holds the row's inputs, and computes from them again what a later
	// sweep needs.
	Project bool `json:"project_persistent_buffers"`
	// Online computes a softmax's sum with its maximum, or a variance with its
	// mean, in one sweep.
	Online bool `json:"online_reduction"`
}

// Parameter is one field of a [Config]. Exactly one of its accessors is set.
type Parameter struct {
	Name string // as in JSON
	size func(*Config) *int
	flag func(*Config) *bool
}

// Parameters lists the fields of a [Config]. Databases store them by position,
// so a new one goes at the end, and its zero keeps the old behaviour.
var Parameters = []Parameter{
	{Name: "vector_width", size: func(c *Config) *int { return &c.Vector }},
	{Name: "threads_reduction", size: func(c *Config) *int { return &c.ReduceThreads }},
	{Name: "unroll_reduction", size: func(c *Config) *int { return &c.ReduceUnroll }},
	{Name: "blocks_reduction", size: func(c *Config) *int { return &c.ReduceBlocks }},
	{Name: "threads_iter_dom", size: func(c *Config) *int { return &c.KeptThreads }},
	{Name: "unroll_iter_dom", size: func(c *Config) *int { return &c.KeptUnroll }},
	{Name: "persistent_kernel", flag: func(c *Config) *bool { return &c.Persistent }},
	{Name: "project_persistent_buffers", flag: func(c *Config) *bool { return &c.Project }},
	{Name: "online_reduction", flag: func(c *Config) *bool { return &c.Online }},
}

// Get is the parameter's value in c. A flag is 0 or 1.
func (p Parameter) Get(c *Config) int {
	switch {
	case p.size != nil:
		return *p.size(c)
	case *p.flag(c):
		return 1
	}
	return 0
}

// Set is the inverse of Get.
func (p Parameter) Set(c *Config, value int) {
	if p.size != nil {
		*p.size(c) = value
	} else {
		*p.flag(c) = value != 0
	}
}

// ParseConfig reads a configuration in JSON. A size that is left out is 1.
func ParseConfig(text string) (Config, error) {
	c := Config{Vector: 1, ReduceThreads: 1, ReduceUnroll: 1, ReduceBlocks: 1, KeptThreads: 1, KeptUnroll: 1}
	err := json.Unmarshal([]byte(text), &c, json.RejectUnknownMembers(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && bad.JSONPointer != "" {
		if errors.Is(err, json.ErrUnknownName) {
			return c, fmt.Errorf("there is no parameter %q", bad.JSONPointer.LastToken())
		}
		return c, fmt.Errorf("%s takes a value of type %s", bad.JSONPointer.LastToken(), bad.GoType)
	}
	if err != nil {
		return c, fmt.Errorf("%q is not a JSON object such as a line of `space --json`", text)
	}
	return c, nil
}

// String is a short form for tables: "v8 red=128t*4u iter=2t persistent" has
// vectors of 8, 128 threads on a row with 4 vectors each, and 2 rows a block.
func (c Config) String() string {
	parts := []string{fmt.Sprintf("v%d", c.Vector)}
	group := func(name string, factors ...int) {
		var terms []string
		for i, factor := range factors {
			if factor != 1 {
				terms = append(terms, fmt.Sprintf("%d%c", factor, "tub"[i]))
			}
		}
		if terms != nil {
			parts = append(parts, name+"="+strings.Join(terms, "*"))
		}
	}
	group("red", c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks)
	group("iter", c.KeptThreads, c.KeptUnroll)
	if c.Project {
		parts = append(parts, "projected")
	} else if c.Persistent {
		parts = append(parts, "persistent")
	}
	if c.Online {
		parts = append(parts, "online")
	}
	return strings.Join(parts, " ")
}

// Threads is the number of threads in a block.
func (c Config) Threads() int { return c.ReduceThreads * c.KeptThreads }

// Elements is the number of elements of a full-size tensor that a thread
// handles at a time.
func (c Config) Elements() int { return c.Vector * c.ReduceUnroll * c.KeptUnroll }
