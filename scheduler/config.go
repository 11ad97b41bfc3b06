package scheduler

import (
	"cmp"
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

	// Schedule3D tiles the innermost reduced axis apart from the others, which
	// take the Outer factors of the three sizes for the reduction.
	Schedule3D   bool `json:"schedule_3d"`
	OuterThreads int  `json:"threads_outer_reduction"`
	OuterUnroll  int  `json:"unroll_outer_reduction"`
	OuterBlocks  int  `json:"blocks_outer_reduction"`

	// KeptBlocks, unless it is 0, splits the grid: so many blocks take the tiles of
	// rows in passes.
	KeptBlocks int `json:"blocks_iter_dom"`
	// FlipGrid has the blocks of a row along x, so that they start together.
	FlipGrid bool `json:"flip_grid"`
	// Cluster has the blocks of a row meet in each other's shared memory.
	Cluster bool `json:"cluster_reduction"`
	// Combined reduces columns in the pass that reduces rows.
	Combined bool `json:"combined_inner_outer"`

	// Flat makes a vector of several whole runs of the innermost axis.
	Flat bool `json:"flat_tile"`
	// Staged copies each tile to shared memory, asynchronously.
	Staged bool `json:"stage_in_shared_memory"`
	// These tell the caches that a full-size tensor will not be needed again.
	StreamLoads  bool `json:"stream_loads"`
	StreamStores bool `json:"stream_stores"`
	// MaxRegisters caps each thread's registers, unless it is 0.
	MaxRegisters int `json:"max_registers"`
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
	{Name: "schedule_3d", flag: func(c *Config) *bool { return &c.Schedule3D }},
	{Name: "threads_outer_reduction", size: func(c *Config) *int { return &c.OuterThreads }},
	{Name: "unroll_outer_reduction", size: func(c *Config) *int { return &c.OuterUnroll }},
	{Name: "blocks_outer_reduction", size: func(c *Config) *int { return &c.OuterBlocks }},
	{Name: "blocks_iter_dom", size: func(c *Config) *int { return &c.KeptBlocks }},
	{Name: "flip_grid", flag: func(c *Config) *bool { return &c.FlipGrid }},
	{Name: "cluster_reduction", flag: func(c *Config) *bool { return &c.Cluster }},
	{Name: "combined_inner_outer", flag: func(c *Config) *bool { return &c.Combined }},
	{Name: "flat_tile", flag: func(c *Config) *bool { return &c.Flat }},
	{Name: "stage_in_shared_memory", flag: func(c *Config) *bool { return &c.Staged }},
	{Name: "stream_loads", flag: func(c *Config) *bool { return &c.StreamLoads }},
	{Name: "stream_stores", flag: func(c *Config) *bool { return &c.StreamStores }},
	{Name: "max_registers", size: func(c *Config) *int { return &c.MaxRegisters }},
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

// ParseConfig reads a configuration in JSON. A size that is left out is 1,
// or 0 if that turns its parameter off.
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
	if c.Schedule3D {
		c.OuterThreads, c.OuterUnroll, c.OuterBlocks = cmp.Or(c.OuterThreads, 1), cmp.Or(c.OuterUnroll, 1), cmp.Or(c.OuterBlocks, 1)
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
			if factor > 1 || factor == 1 && name == "iter" && i == 2 {
				terms = append(terms, fmt.Sprintf("%d%c", factor, "tub"[i]))
			}
		}
		if terms != nil {
			parts = append(parts, name+"="+strings.Join(terms, "*"))
		}
	}
	group("red", c.ReduceThreads, c.ReduceUnroll, c.ReduceBlocks)
	group("outer", c.OuterThreads, c.OuterUnroll, c.OuterBlocks)
	group("iter", c.KeptThreads, c.KeptUnroll, c.KeptBlocks)
	for _, flag := range []struct {
		set  bool
		word string
	}{
		{c.Flat, "flat"}, {c.Schedule3D, "3d"}, {c.Project, "projected"}, {c.Persistent && !c.Project, "persistent"},
		{c.Staged, "staged"}, {c.Online, "online"}, {c.Combined, "combined"}, {c.Cluster, "cluster"}, {c.FlipGrid, "flipped"},
		{c.StreamLoads, "ld.cs"}, {c.StreamStores, "st.cs"}, {c.MaxRegisters > 0, fmt.Sprint("regs=", c.MaxRegisters)},
	} {
		if flag.set {
			parts = append(parts, flag.word)
		}
	}
	return strings.Join(parts, " ")
}

// Threads is the number of threads in a block.
func (c Config) Threads() int { return c.ReduceThreads * c.KeptThreads }

// Elements is the number of elements of a full-size tensor that a thread
// handles at a time.
func (c Config) Elements() int { return c.Vector * c.ReduceUnroll * c.KeptUnroll }

// OneStep reports whether a tile must cover its row.
func (c Config) OneStep() bool { return c.Persistent || c.Staged || c.Combined }

// Partials is the number of partial results that a combined kernel leaves for each column.
func (c Config) Partials() int { return c.KeptBlocks * c.KeptThreads }
