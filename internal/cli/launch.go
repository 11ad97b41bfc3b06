package cli

import (
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// launchResult is what `lower --json` prints: all that another program needs to
// launch the kernel at the problem's shape.
type launchResult struct {
	Config      scheduler.Config `json:"config"`
	Kernel      string           `json:"kernel"`
	Grid        [3]int           `json:"grid"`
	Block       [3]int           `json:"block"`
	Cooperative bool             `json:"cooperative"`

	WorkspaceBytes int64 `json:"workspace_bytes"`
	ZeroBytes      int64 `json:"zero_bytes"`
	// The kernel's arguments are the buffers' addresses, then the bits of the values.
	Buffers []launchBuffer `json:"buffers"`
	Values  []uint64       `json:"values"`

	Text string `json:"text,omitzero"` // what was emitted, if not to a file
}

type launchBuffer struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	DType    string `json:"dtype"`
	Elements int64  `json:"elements"`
	Offset   int64  `json:"offset"` // in the workspace
}

func describeLaunch(c *measure.Candidate, p *fusion.Problem) (launchResult, error) {
	l, err := c.Kernel.Launch(p)
	result := launchResult{
		Config: c.Config, Kernel: c.Source.Name, Grid: l.Grid, Block: l.Block, Cooperative: l.Cooperative,
		WorkspaceBytes: l.WorkspaceBytes, ZeroBytes: l.ZeroBytes,
	}
	roles := [...]string{kir.Input: "input", kir.Output: "output", kir.Scratch: "workspace", kir.Counter: "workspace"}
	for _, r := range l.Regions {
		result.Buffers = append(result.Buffers, launchBuffer{r.Name, roles[r.Space], r.Type.String(), r.Len(l.Known), r.Offset})
	}
	for _, value := range l.Values {
		result.Values = append(result.Values, value.Bits)
	}
	return result, err
}
