package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/lowering"
	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

// emitter makes one form of a kernel.
type emitter func(s *scheduler.Scheduler, c *measure.Candidate, title string) (string, error)

var emitters = map[string]emitter{
	"cuda":   emitCUDA,
	"passes": emitPasses,
	"counts": emitCounts,
	"ptx":    compiled(func(b *nvrtc.Binary) string { return b.PTX }),
	"cubin":  compiled(func(b *nvrtc.Binary) string { return string(b.Cubin) }),
}

func (a *app) lowerCommand() *cobra.Command {
	var kernel kernelFlags
	var form, out string
	cmd := &cobra.Command{
		Use:     "lower",
		Short:   "Print a problem's kernel",
		Example: "  autotune lower --op rms_norm --dtype bf16 --shape 8192x4096 --emit cuda\n  autotune lower --op sum --dtype f32 --shape 8192x4096 --axes 0 --emit passes",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.lower(cmd.Context(), &kernel, form, out) },
	}
	kernel.register(cmd)
	cmd.Flags().StringVar(&form, "emit", "cuda", "cuda, ptx, cubin, passes (the program after each stage) or counts (the simulator's)")
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write (default: standard output)")
	return cmd
}

func (a *app) lower(ctx context.Context, kernel *kernelFlags, form, out string) error {
	emit, toStdout := emitters[form], out == "" || out == "-"
	if emit == nil {
		return badFlag("emit", fmt.Errorf("%q is not one of cuda, ptx, cubin, passes, counts", form))
	}
	if form == "cubin" && a.json && toStdout {
		return badFlag("out", errors.New("missing; JSON cannot hold a cubin"))
	}
	source, _, _ := strings.CutLast(kernel.Op, ":")
	if err := a.checkTarget(out, source); err != nil {
		return err
	}
	program, s, err := a.resolve(ctx, &kernel.problemFlags)
	if err != nil {
		return err
	}
	candidate, err := a.choose(kernel, program, s)
	if err != nil {
		return err
	}
	text, err := emit(s, candidate, program.Label.String())
	if err != nil {
		return err
	}
	launch, err := describeLaunch(candidate, s.Problem)
	if a.json && toStdout {
		launch.Text = text
	} else if err == nil {
		err = a.writeTo(out, func(w io.Writer) error { _, err := io.WriteString(w, text); return err })
	}
	if err != nil || !a.json {
		return err
	}
	return printJSON(a.stdout, launch)
}

func emitCUDA(_ *scheduler.Scheduler, c *measure.Candidate, title string) (string, error) {
	// Quoted, a file's name cannot end the comment or continue it.
	lines := append([]string{strconv.Quote(title) + ": " + c.Config.String(), "Compile with --fmad=false."}, cuda.LaunchRule(c.Kernel)...)
	return "// " + strings.Join(lines, "\n// ") + "\n\n" + cuda.Program(c.Source), nil
}

func emitPasses(s *scheduler.Scheduler, c *measure.Candidate, _ string) (string, error) {
	var b strings.Builder
	var last string
	show := func(stage string, state fmt.Stringer) {
		if text := state.String(); text == last || text == "" {
			fmt.Fprintf(&b, "=== %s: no change\n\n", stage)
		} else {
			fmt.Fprintf(&b, "=== %s\n%s\n", stage, text)
			last = text
		}
	}
	show("fusion", s.Problem.Graph)
	_, err := lowering.Lower(s, c.Config, show)
	return b.String(), err
}

func emitCounts(s *scheduler.Scheduler, c *measure.Candidate, _ string) (string, error) {
	profile, err := sim.Estimate(s.Device, c.Kernel, s.Problem)
	return profile.String(), err
}

func compiled(product func(*nvrtc.Binary) string) emitter {
	return func(s *scheduler.Scheduler, c *measure.Candidate, _ string) (string, error) {
		// Not through the cache, whose programs hold other kernels too.
		library, err := nvrtc.Load()
		if err != nil {
			return "", err
		}
		binary, err := library.Compile(cuda.Program(c.Source), s.Device.Arch)
		if err != nil {
			return "", err
		}
		if product(binary) == "" {
			return "", errors.New("this NVRTC is older than the card, and can give only PTX for it")
		}
		return product(binary), nil
	}
}
