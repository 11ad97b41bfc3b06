package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/db"
)

func (a *app) dbCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "db check|compact|backup|merge",
		Short:   "Check, compact, back up or merge databases",
		Example: "  autotune db check\n  autotune db merge --db all.db autotune.shard-*.db",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return badInput{errors.New("db needs one of check, compact, backup and merge")}
		},
	}
	cmd.AddCommand(a.checkCommand(), a.mergeCommand(),
		a.copyCommand("compact", "Copy all that is readable to a new file, without free space", db.Compact),
		a.copyCommand("backup", "Copy a sound database, which may be in use, to a new file", db.Backup))
	return cmd
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "check",
		Short:   "Read every page and record, and name what is damaged",
		Example: "  autotune db check --db autotune.db",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			inventory, err := db.Check(cmd.Context(), a.dbPath)
			if err := a.printInventory(a.dbPath, inventory, err); err != nil || inventory.Damage == nil {
				return err
			}
			return fmt.Errorf("%s is damaged: `autotune db compact --out NEW` saves what is readable", a.dbPath)
		},
	}
}

func (a *app) copyCommand(name, short string, write func(ctx context.Context, from, to string) (db.Inventory, error)) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     name + " --out NEW",
		Short:   short,
		Example: fmt.Sprintf("  autotune db %s --db autotune.db --out new.db", name),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if out == "" || out == "-" {
				return badFlag("out", errors.New("give the name of a new file"))
			}
			inventory, err := write(cmd.Context(), a.dbPath, out)
			if errors.Is(err, fs.ErrExist) {
				return badFlag("out", fmt.Errorf("%s exists, and is not replaced: give the name of a new file", out))
			}
			return a.printInventory(out, inventory, err)
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to make, which must not exist")
	return cmd
}

func (a *app) mergeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "merge FILE...",
		Short:   "Add the trials of other databases to --db, in any order and any number of times",
		Example: "  autotune db merge --db all.db autotune.shard-*.db",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return badInput{errors.New("name the databases to merge into --db")}
			}
			inventory, err := db.Merge(cmd.Context(), a.dbPath, args...)
			return a.printInventory(a.dbPath, inventory, err)
		},
	}
}

// printInventory tells what a file has, or why the command that was to find that failed.
func (a *app) printInventory(path string, inventory db.Inventory, failure error) error {
	switch {
	case errors.Is(failure, context.Canceled):
		return errors.New("interrupted: no file has changed")
	case errors.Is(failure, fs.ErrNotExist), errors.Is(failure, fs.ErrPermission):
		return badInput{failure}
	case failure != nil:
		return failure
	case a.json:
		return printJSON(a.stdout, struct {
			Path string `json:"db"`
			db.Inventory
		}{path, inventory})
	}
	for _, line := range inventory.Damage {
		fmt.Fprintf(a.stdout, "%s: %s\n", a.dbPath, line)
	}
	_, err := fmt.Fprintf(a.stdout, "%s has %s and %s that are sound\n", path, counted(inventory.Problems, "problem"), counted(inventory.Trials, "trial"))
	return err
}
