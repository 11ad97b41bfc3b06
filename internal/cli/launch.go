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
	Config scheduler.Config `json:"config"`
	launchStage
	// Then is the launches that follow the first, with the same arguments.
	Then []launchStage `json:"then,omitzero"`

	WorkspaceBytes int64 `json:"workspace_bytes"`
	ZeroBytes      int64 `json:"zero_bytes"`
	// The kernel's arguments are the buffers' addresses, then the bits of the values.
	Buffers []launchBuffer `json:"buffers"`
	Values  []uint64       `json:"values"`

	Text string `json:"text,omitzero"` // what was emitted, if not to a file
}

type launchStage struct {
	Kernel      string `json:"kernel"`
	Grid        [3]int `json:"grid"`
	Block       [3]int `json:"block"`
	Cooperative bool   `json:"cooperative"`
	SharedBytes int    `json:"dynamic_shared_bytes"`
	ClusterSize int    `json:"cluster_size"`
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
	result := launchResult{Config: c.Config, WorkspaceBytes: l.WorkspaceBytes, ZeroBytes: l.ZeroBytes}
	for i, s := range l.Stages {
		if stage := (launchStage{c.Source.Entry(i), s.Grid, s.Block, s.Cooperative, s.StagingBytes, s.ClusterSize()}); i == 0 {
			result.launchStage = stage
		} else {
			result.Then = append(result.Then, stage)
		}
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
