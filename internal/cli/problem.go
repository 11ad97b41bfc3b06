package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload"
)

// problemFlags is a problem on the command line.
type problemFlags struct{ script.Spec }

func (p *problemFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&p.Op, "op", "", "FILE.star:FUNCTION, or a built-in `NAME`: "+strings.Join(script.Builtins(), " "))
	flags.StringVar(&p.DType, "dtype", "", "the `TYPE` of the tensors: f32, f16, bf16 or f64")
	flags.StringVar(&p.Shape, "shape", "", "the `EXTENTS`, outermost first, such as 8192x4096")
	flags.StringVar(&p.Axes, "axes", "", "the reduced `AXES`, such as 0 or 0+2+3 (default: the last)")
	flags.StringArrayVar(&p.Args, "arg", nil, "a parameter of the fusion, as `NAME=VALUE` (repeatable)")
	flags.StringArrayVar(&p.Strides, "strides", nil, "the strides, in elements, of an input that is a slice, as `INPUT=S,S,1` (repeatable)")
	flags.BoolVar(&p.BatchInvariant, "batch-invariant", false, "keep one order of reduction for every number of rows")
}

func (p *problemFlags) given() bool {
	return p.Op != "" || p.DType != "" || p.Shape != "" || p.Axes != "" || p.Args != nil || p.Strides != nil
}

// resolve loads a problem, and analyses it for the device that a reader means.
func (a *app) resolve(ctx context.Context, p *problemFlags) (*script.Program, *scheduler.Scheduler, error) {
	program, err := workload.Load(p.Spec)
	if err != nil {
		return nil, nil, err
	}
	device, err := a.describeDevice(ctx)
	if err != nil {
		return nil, nil, err
	}
	s, err := scheduler.New(program.Problem, device)
	return program, s, err
}

// kernelFlags is a problem and, perhaps, a configuration for it.
type kernelFlags struct {
	problemFlags
	config string
}

func (k *kernelFlags) register(cmd *cobra.Command) {
	k.problemFlags.register(cmd)
	cmd.Flags().StringVar(&k.config, "config", "", "the parameters, as a line of `JSON` from space --json (default: what query answers)")
	cmd.Flags().StringVar(&k.Dynamic, "dynamic", "", "`AXES` whose extents the kernel takes at run time, beyond the outermost")
}

// choose lowers the configuration that --config gives, or else the one that query would.
func (a *app) choose(k *kernelFlags, program *script.Program, s *scheduler.Scheduler) (*measure.Candidate, error) {
	if k.config == "" {
		found, err := a.lookUp(program, s.Device, answer.Detail{})
		if err != nil {
			return nil, err
		}
		return measure.NewCandidate(s, found.Config)
	}
	config, err := scheduler.ParseConfig(k.config)
	if err == nil {
		err = s.Check(config)
	}
	if err != nil {
		return nil, badFlag("config", err)
	}
	return measure.NewCandidate(s, config)
}
