package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
)

func (a *app) exportCommand() *cobra.Command {
	var formatName, out string
	var all bool
	formats := strings.Join(slices.Sorted(maps.Keys(export.Formats)), ", ")
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the tuned table",
		Example: "  autotune export --format csv --out tuned.csv\n  autotune export --format json --all --out trials.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("format") && (a.json || strings.HasSuffix(out, ".json")) {
				formatName = "json"
			}
			format := export.Formats[formatName]
			if format == nil {
				return badFlag("format", fmt.Errorf("%q is not one of %s", formatName, formats))
			}
			if _, err := os.Stat(a.dbPath); err != nil {
				return badFlag("db", fmt.Errorf("there is no database %s: run tune first", a.dbPath))
			}
			if err := a.checkTarget(out); err != nil {
				return err
			}
			device, err := a.describeDevice(cmd.Context())
			if err != nil {
				return err
			}
			var table *export.Table
			if err := a.read(func(store *db.Store) (err error) { table, err = export.Collect(store, device, all); return err }); err != nil {
				return err
			}
			if table.Rows == nil {
				return badFlag("db", fmt.Errorf("%s has nothing tuned on %s", a.dbPath, device.Name))
			}
			return a.writeTo(out, func(w io.Writer) error { return format(table, w) })
		},
	}
	cmd.Flags().StringVar(&formatName, "format", "csv", "one of "+formats)
	cmd.Flags().StringVar(&out, "out", "", "the file to write, at `PATH` (default: standard output)")
	cmd.Flags().BoolVar(&all, "all", false, "write every stored trial, not just the winners")
	return cmd
}
