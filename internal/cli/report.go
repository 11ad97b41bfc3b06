package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/report"
)

func (a *app) reportCommand() *cobra.Command {
	var filter answer.Filter
	var out string
	var limit int
	cmd := &cobra.Command{
		Use:     "report",
		Short:   "Write one HTML page of what was gained, and what failed",
		Example: "  autotune report --out report.html\n  autotune report --op softmax --out softmax.html",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if out == "" {
				return badFlag("out", errors.New("missing; give one such as report.html, or - for standard output"))
			}
			if limit < 1 {
				return badFlag("limit", errors.New("it must be 1 or more"))
			}
			if err := a.checkTarget(out); err != nil {
				return err
			}
			return a.deliver(cmd.Context(), filter, func(s *export.Selection) error {
				return a.writeTo(out, func(w io.Writer) error { return report.Write(w, s, limit) })
			})
		},
	}
	registerFilter(cmd, &filter)
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write, or - for standard output")
	cmd.Flags().IntVar(&limit, "limit", report.DefaultLimit, "list the `N` problems that take the most time; the totals cover all")
	return cmd
}
