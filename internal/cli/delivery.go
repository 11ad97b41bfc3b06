package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion"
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

// deliveryCommands are those that turn a database into something to ship or read.
func (a *app) deliveryCommands() []*cobra.Command {
	return []*cobra.Command{a.exportCommand(), a.reportCommand()}
}

// filterFlags narrows what is delivered.
type filterFlags struct {
	ops, dtypes    []string
	batchInvariant bool
}

func (f *filterFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.ops, "op", nil, "only these `OPS`: built-in names, FILE.star:FUNCTION or FUNCTION")
	cmd.Flags().StringSliceVar(&f.dtypes, "dtype", nil, "only these `TYPES`")
}

// deliver runs f on the problems that the flags select, of which there is at least one.
func (a *app) deliver(ctx context.Context, flags *filterFlags, f func(*export.Selection) error) error {
	filter := export.Filter{Ops: flags.ops, BatchInvariant: flags.batchInvariant}
	for _, text := range flags.dtypes {
		dtype, err := fusion.ParseDType(text)
		if err != nil {
			return badFlag("dtype", err)
		}
		filter.DTypes = append(filter.DTypes, dtype)
	}
	if _, err := os.Stat(a.dbPath); err != nil {
		return badFlag("db", fmt.Errorf("there is no database %s: run tune first", a.dbPath))
	}
	device, err := a.describeDevice(ctx)
	if err != nil {
		return err
	}
	err = a.read(func(store *db.Store) error {
		selection, err := export.Select(store, device, filter)
		switch {
		case err != nil:
			return err
		case len(selection.Entries) == 0 && (filter.DTypes != nil || filter.BatchInvariant):
			return export.Refuse("%s has nothing tuned on %s that the filters admit", a.dbPath, device.Name)
		case len(selection.Entries) == 0:
			return a.nothingTuned(selection)
		}
		selection.Version = version
		return f(selection)
	})
	if _, refused := errors.AsType[*export.Refusal](err); refused {
		return badInput{err}
	}
	return err
}

func (a *app) nothingTuned(s *export.Selection) error {
	return badFlag("db", fmt.Errorf("%s has nothing tuned on %s", a.dbPath, s.Device.Name))
}
