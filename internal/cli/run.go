package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/internal/npyfile"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/measure/sim/ptx"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload"
)

type runFlags struct {
	kernelFlags
	inputs   []string
	out, via string
}

// runResult is what `run --json` prints.
type runResult struct {
	Device  string           `json:"device"`
	Config  scheduler.Config `json:"config"`
	Outputs []string         `json:"outputs"`
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Run one kernel on your data",
		Long:    "Run one kernel on .npy files, and write DIR/NAME.npy for each output. bf16 and fp8 are written as float32.",
		Example: "  autotune run --op rms_norm --dtype bf16 --shape 64x4096 --in x=x.npy --in w=w.npy --out results",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.run(cmd.Context(), &f) },
	}
	f.register(cmd)
	cmd.Flags().StringArrayVar(&f.inputs, "in", nil, "an input, as `NAME=FILE.npy` (repeatable)")
	cmd.Flags().StringVar(&f.out, "out", "", "the `DIR` for the outputs")
	cmd.Flags().StringVar(&f.via, "via", "ir", "what the simulator runs: ir, the kernel IR, or ptx, what NVRTC makes of the CUDA")
	return cmd
}

func (a *app) run(ctx context.Context, f *runFlags) (err error) {
	if f.via != "ir" && f.via != "ptx" {
		return badFlag("via", fmt.Errorf("%q is neither ir nor ptx", f.via))
	}
	program, err := workload.Load(f.Spec)
	if err != nil {
		return err
	}
	files, inputs, err := readInputs(program, f.inputs)
	if err != nil {
		return badFlag("in", err)
	}
	var result runResult
	if result.Outputs, err = a.outputPaths(program, f.out, files); err != nil {
		return err
	}
	devices, err := a.openDevices(ctx, gpu.Options{Patience: gpu.DefaultPatience})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, measure.Close(devices)) }()
	device := devices[0]
	if f.via == "ptx" {
		if device, err = throughPTX(device); err != nil {
			return err
		}
	}
	s, err := scheduler.New(program.Problem, device.Limits())
	if err != nil {
		return err
	}
	candidate, err := a.choose(&f.kernelFlags, program, s)
	if err != nil {
		return err
	}
	result.Device, result.Config = s.Device.Name, candidate.Config
	a.announce(device)
	outputs, err := device.Run(ctx, program.Problem, candidate, inputs)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.out, 0o777); err != nil {
		return badFlag("out", err)
	}
	for i, out := range program.Written.Outputs {
		write := func(w io.Writer) error { return npyfile.Write(w, outputs[i], program.Shape.Select(out.Axes)) }
		if err := a.writeTo(result.Outputs[i], write); err != nil {
			return err
		}
	}
	if a.json {
		return printJSON(a.stdout, result)
	}
	_, err = fmt.Fprintln(a.stdout, strings.Join(result.Outputs, "\n"))
	return err
}

func throughPTX(device measure.Device) (measure.Device, error) {
	simulator, ok := device.(sim.Device)
	if !ok {
		return nil, badFlag("via", errors.New("ptx is for the simulator: add --device sim:h100"))
	}
	compiler, err := nvrtc.OpenCache()
	simulator.Loader = ptx.Loader(compiler, simulator.Card.Arch)
	return simulator, err
}

func readInputs(program *script.Program, flags []string) (files []string, inputs []fusion.Data, err error) {
	var names []string
	for _, in := range program.Written.Inputs {
		names = append(names, in.Name)
	}
	paths := map[string]string{}
	for _, flag := range flags {
		switch name, path, _ := strings.Cut(flag, "="); {
		case path == "":
			return nil, nil, fmt.Errorf("%q is not of the form NAME=FILE.npy", flag)
		case !slices.Contains(names, name):
			return nil, nil, fmt.Errorf("the fusion has no input %q; it has [%s]", name, strings.Join(names, ", "))
		case paths[name] != "":
			return nil, nil, fmt.Errorf("%s is given twice", name)
		default:
			paths[name] = path
		}
	}
	for _, in := range program.Written.Inputs {
		if paths[in.Name] == "" {
			return nil, nil, fmt.Errorf("the input %s is missing: give --in %s=FILE.npy", in.Name, in.Name)
		}
		data, err := npyfile.Read(paths[in.Name], in.Type, program.Shape.Select(in.Axes))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", in.Name, err)
		}
		inputs = append(inputs, data)
	}
	return slices.Collect(maps.Values(paths)), inputs, nil
}

func (a *app) outputPaths(program *script.Program, dir string, inputs []string) (paths []string, err error) {
	info, absent := os.Stat(dir)
	switch {
	case dir == "":
		return nil, badFlag("out", errors.New("missing; give a folder for the outputs"))
	case absent == nil && !info.IsDir():
		return nil, badFlag("out", fmt.Errorf("%s is not a folder", dir))
	}
	for _, out := range program.Written.Outputs {
		path := filepath.Join(dir, out.Name+".npy")
		if paths = append(paths, path); absent == nil {
			if err := a.checkTarget(path, inputs...); err != nil {
				return nil, err
			}
		}
	}
	return paths, nil
}
