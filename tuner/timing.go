package tuner

import (
	"context"
	"errors"
	"fmt"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
	"github.com/autotune-dev/autotune/workload"
)

// Time makes trials of those configurations of a tuned problem that have none, on
// the first card. One may become its winner. It makes none if the winner was timed
// under another compiler or toolchain, since theirs could not be compared with it.
func (t *Tuner) Time(ctx context.Context, e *db.Entry, configs []scheduler.Config) error {
	p, err := t.Store.Problem(e)
	if err != nil {
		return err
	}
	r := &run{Tuner: t, relatives: newRelatives(t.Store)}
	_, err = r.work(ctx, t.Devices[0], order{problem: workload.Problem{Program: &script.Program{Label: e.Label, Problem: p}}, stored: e, also: configs})
	if refusal, ok := errors.AsType[*measure.Refusal](err); ok {
		t.Log.Warn().Stringer("problem", e.Label).Msg(refusal.Reason)
	} else if err != nil {
		return fmt.Errorf("%s: %w", e.Label, err)
	}
	return nil
}
