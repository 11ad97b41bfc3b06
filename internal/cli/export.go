package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/export"
)

type exportFlags struct {
	answer.Export
	out string
}

func (a *app) exportCommand() *cobra.Command {
	var flags exportFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the winners as a table, a C library or a PyTorch package",
		Example: "  autotune export --format csv --out tuned.csv\n  autotune export --format json --all --op softmax --dtype bf16 --out trials.json\n" +
			"  autotune export --format cuda --out third_party/autotune\n  autotune export --format torch --out ops && pip install ./ops",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("format") && (a.json || strings.HasSuffix(flags.out, ".json")) {
				flags.Format = "json"
			}
			return a.export(cmd.Context(), &flags)
		},
	}
	registerFilter(cmd, &flags.Filter)
	set := cmd.Flags()
	set.StringVar(&flags.Format, "format", "csv", "one of "+strings.Join(answer.Formats(), ", "))
	set.StringVar(&flags.out, "out", "", "the `PATH` of the file (default: standard output), or for cuda and torch the folder")
	set.BoolVar(&flags.All, "all", false, "write every stored trial, not just the winners (csv, json)")
	set.BoolVar(&flags.BatchInvariant, "batch-invariant", false, "take only the problems that were tuned so; without it, cuda and torch take the others")
	set.StringSliceVar(&flags.Without, "without", nil, "leave out the functions with these `HASHES`, as a collision of names gives them (cuda, torch)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(answer.Formats(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (a *app) export(ctx context.Context, flags *exportFlags) error {
	f, err := flags.Check()
	if err == nil && f.File != nil {
		err = a.checkTarget(flags.out)
	} else if err == nil && (flags.out == "" || flags.out == "-") {
		err = badFlag("out", fmt.Errorf("missing; the %s export is a folder", flags.Format))
	}
	if err != nil {
		return err
	}
	return a.deliver(ctx, flags.Filter, func(s *export.Selection) error {
		if f.File == nil {
			return a.exportLibrary(s, f, flags)
		}
		table, err := flags.Table(s)
		if err != nil {
			return err
		}
		return a.writeTo(flags.out, func(w io.Writer) error { return f.File(table, w) })
	})
}

// exportedFunction is what a library's export prints of each function.
type exportedFunction struct {
	Name     string `json:"name"`
	Op       string `json:"op"`
	DType    string `json:"dtype"`
	Rank     int    `json:"rank"`
	Axes     string `json:"axes"`
	Kernels  int    `json:"kernels"`
	Backward string `json:"backward,omitzero"`
}

func (a *app) exportLibrary(s *export.Selection, f answer.Format, flags *exportFlags) error {
	l, err := flags.Library(s)
	if err != nil {
		return err
	}
	folder, err := f.Folder(l)
	if err != nil {
		return err
	}
	if err := folder.Write(flags.out); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	for _, warning := range l.Warnings {
		a.log.Warn().Msg(warning)
	}
	rows := [][]string{{"FUNCTION", "OP", "DTYPE", "AXES", "KERNELS", "BACKWARD"}}
	for _, f := range l.Functions {
		e := exportedFunction{Name: f.Name, Op: f.Label.Op, DType: f.Label.DType, Rank: f.Rank, Axes: f.Label.Axes, Kernels: len(f.Family.Kernels)}
		if f.Backward != nil {
			e.Backward = f.Backward.Name
		}
		if !a.json {
			rows = append(rows, []string{e.Name, e.Op, e.DType, fmt.Sprintf("%s of %d", e.Axes, e.Rank), fmt.Sprint(e.Kernels), cmp.Or(e.Backward, "-")})
		} else if err := printJSON(a.stdout, e); err != nil {
			return err
		}
	}
	if a.json {
		return nil
	}
	return a.printTable(rows)
}
