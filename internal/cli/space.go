package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func (a *app) spaceCommand() *cobra.Command {
	var problem problemFlags
	cmd := &cobra.Command{
		Use:     "space",
		Short:   "List the legal configurations of a problem",
		Long:    "List the legal configurations that tune chooses from. With --json, each line is one that --config takes.",
		Example: "  autotune space --op softmax --dtype f32 --shape 64x1000 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, s, err := a.resolve(cmd.Context(), &problem)
			if err != nil {
				return err
			}
			return a.writeTo("", func(w io.Writer) (err error) {
				for _, c := range s.Space() {
					if a.json {
						err = printJSON(w, c)
					} else {
						_, err = fmt.Fprintln(w, c)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	problem.register(cmd)
	return cmd
}
