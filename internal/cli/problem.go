package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/fusion/script"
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
}

func (p *problemFlags) given() bool {
	return p.Op != "" || p.DType != "" || p.Shape != "" || p.Axes != "" || p.Args != nil
}

func (p *problemFlags) load() (*script.Program, error) {
	program, err := workload.Load(p.Spec)
	if bad, ok := errors.AsType[*script.FieldError](err); ok {
		return nil, badFlag(string(bad.Field), bad.Err)
	}
	return program, err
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

// choose is the configuration that --config gives, or else the one that query would.
func (a *app) choose(k *kernelFlags, program *script.Program, device scheduler.Device) (*scheduler.Scheduler, scheduler.Config, error) {
	s, err := scheduler.New(program.Problem, device)
	if err != nil {
		return nil, scheduler.Config{}, err
	}
	if k.config == "" {
		found, err := a.lookUp(program, device, 1)
		return s, found.Config, err
	}
	config, err := scheduler.ParseConfig(k.config)
	if err == nil {
		err = s.Check(config)
	}
	if err != nil {
		err = badFlag("config", err)
	}
	return s, config, err
}
