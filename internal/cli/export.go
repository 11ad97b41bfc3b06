package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/export"
)

// format is one way to export.
type format struct {
	table func(export.Table, io.Writer) error
}

var formats = map[string]format{
	"csv":  {table: export.Table.WriteCSV},
	"json": {table: export.Table.WriteJSON},
}

type exportFlags struct {
	filterFlags
	format, out string
	all         bool
}

func formatNames() string { return strings.Join(slices.Sorted(maps.Keys(formats)), ", ") }

func (a *app) exportCommand() *cobra.Command {
	var flags exportFlags
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the tuned table",
		Example: "  autotune export --format csv --out tuned.csv\n  autotune export --format json --all --op softmax --dtype bf16 --out trials.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("format") && (a.json || strings.HasSuffix(flags.out, ".json")) {
				flags.format = "json"
			}
			return a.export(cmd.Context(), &flags)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.format, "format", "csv", "one of "+formatNames())
	cmd.Flags().StringVar(&flags.out, "out", "", "the file to write, at `PATH` (default: standard output)")
	cmd.Flags().BoolVar(&flags.all, "all", false, "write every stored trial, not just the winners")
	return cmd
}

func (a *app) export(ctx context.Context, flags *exportFlags) error {
	f, known := formats[flags.format]
	if !known {
		return badFlag("format", fmt.Errorf("%q is not one of %s", flags.format, formatNames()))
	}
	if err := a.checkTarget(flags.out); err != nil {
		return err
	}
	return a.deliver(ctx, &flags.filterFlags, func(s *export.Selection) error {
		if !flags.all && s.Tuned() == nil {
			return a.nothingTuned(s)
		}
		return a.writeTo(flags.out, func(w io.Writer) error { return f.table(export.Table{Selection: s, All: flags.all}, w) })
	})
}
