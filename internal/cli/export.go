package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/export/library"
	"github.com/autotune-dev/autotune/measure/nvrtc"
)

// format is one way to export: as a file, or as a folder.
type format struct {
	file   func(export.Table, io.Writer) error
	folder func(*library.Library) (export.Folder, error)
	// takesAll reports whether it can hold every trial.
	takesAll bool
}

var formats = map[string]format{
	"csv":     {file: export.Table.WriteCSV, takesAll: true},
	"json":    {file: export.Table.WriteJSON, takesAll: true},
	"nvfuser": {file: export.Table.WriteNVFuser},
	"cuda":    {folder: (*library.Library).CUDA},
	"torch": {folder: func(l *library.Library) (export.Folder, error) {
		compiler, err := nvrtc.Load()
		if err != nil {
			return nil, fmt.Errorf("the package holds compiled kernels, and %w", err)
		}
		return l.Torch(compiler)
	}},
}

func formatNames() string { return strings.Join(slices.Sorted(maps.Keys(formats)), ", ") }

type exportFlags struct {
	filterFlags
	library.Options
	format, out string
	all         bool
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
				flags.format = "json"
			}
			return a.export(cmd.Context(), &flags)
		},
	}
	flags.register(cmd)
	set := cmd.Flags()
	set.StringVar(&flags.format, "format", "csv", "one of "+formatNames())
	set.StringVar(&flags.out, "out", "", "the `PATH` of the file (default: standard output), or for cuda and torch the folder")
	set.BoolVar(&flags.all, "all", false, "write every stored trial, not just the winners (csv, json)")
	set.BoolVar(&flags.BatchInvariant, "batch-invariant", false, "take only the problems that were tuned so; without it, cuda and torch take the others")
	set.StringSliceVar(&flags.Without, "without", nil, "leave out the functions with these `HASHES`, as a collision of names gives them (cuda, torch)")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(slices.Sorted(maps.Keys(formats)), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (a *app) checkExport(flags *exportFlags) (format, error) {
	f, known := formats[flags.format]
	switch {
	case !known:
		return f, badFlag("format", fmt.Errorf("%q is not one of %s", flags.format, formatNames()))
	case flags.all && !f.takesAll:
		return f, badFlag("all", errors.New("only csv and json hold every trial"))
	case f.file != nil && flags.Without != nil:
		return f, badFlag("without", errors.New("only cuda and torch have functions"))
	case f.file != nil:
		return f, a.checkTarget(flags.out)
	case flags.out == "" || flags.out == "-":
		return f, badFlag("out", fmt.Errorf("missing; the %s export is a folder", flags.format))
	}
	return f, nil
}

func (a *app) export(ctx context.Context, flags *exportFlags) error {
	f, err := a.checkExport(flags)
	if err != nil {
		return err
	}
	flags.batchInvariant = flags.BatchInvariant
	return a.deliver(ctx, &flags.filterFlags, func(s *export.Selection) error {
		switch {
		case !flags.all && s.Tuned() == nil:
			return a.nothingTuned(s)
		case f.file == nil:
			return a.exportLibrary(s, f, flags)
		}
		return a.writeTo(flags.out, func(w io.Writer) error { return f.file(export.Table{Selection: s, All: flags.all}, w) })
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

func (a *app) exportLibrary(s *export.Selection, f format, flags *exportFlags) error {
	l, err := library.Build(s, flags.Options)
	if err != nil {
		return err
	}
	folder, err := f.folder(l)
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
