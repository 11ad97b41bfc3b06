package cli

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
)

// stamp is the checkout's tag or commit, which make sets with -ldflags -X.
var stamp string

// version is the release: the stamp, or else the module's, as `go install` knows it.
var version = func() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}()

func registerFilter(cmd *cobra.Command, f *answer.Filter) {
	cmd.Flags().StringSliceVar(&f.Ops, "op", nil, "only these `OPS`: built-in names, FILE.star:FUNCTION or FUNCTION")
	cmd.Flags().StringSliceVar(&f.DTypes, "dtype", nil, "only these `TYPES`")
}

// deliver runs f on the problems that a filter admits, of which there is at least one.
func (a *app) deliver(ctx context.Context, written answer.Filter, f func(*export.Selection) error) error {
	filter, err := written.Parse()
	if err != nil {
		return err
	}
	if _, err := os.Stat(a.dbPath); err != nil {
		return badFlag("db", fmt.Errorf("there is no database %s: run tune first", a.dbPath))
	}
	device, err := a.describeDevice(ctx)
	if err != nil {
		return err
	}
	return a.read(func(store *db.Store) error {
		selection, err := answer.Select(store, device, filter, version)
		if err != nil {
			return err
		}
		if selection.Stale != "" {
			a.log.Warn().Msgf("some winners are stale, and `autotune tune` times them again: %s", selection.Stale)
		}
		return f(selection)
	})
}
