package gpu

import (
	"context"
	"errors"
	"fmt"

	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/measure/wire"
)

// Measure checks and times a candidate, and decides whose fault a failure is.
// A wrong result or a trap is the candidate's at once, and anything else only if
// it happens again on a new worker. Either way the card must still work after it.
func (s *session) Measure(ctx context.Context, c *measure.Candidate, toBeat float64) (measure.Result, error) {
	if c.CompileError != nil {
		return measure.Failed(measure.NotCompiled, c.CompileError), nil //nolint:nilerr // a failed candidate is a result
	}
	p, err := newProgram(c, s.problem)
	if err != nil {
		return measure.Result{}, err
	}
	var failure error
	for failures := 0; ; failures++ {
		var b *batch
		if err := twice(ctx, func() (err error) { b, err = s.newBatch(ctx); return err }); err != nil {
			return measure.Result{}, err
		}
		switch status, certain := classify(failure); {
		case failures == 0, failures == 1 && !certain:
		case status == measure.OK:
			return measure.Result{}, fmt.Errorf("the card keeps failing: %w", failure)
		default:
			return measure.Failed(status, failure), nil
		}
		var result measure.Result
		if failure = s.check(ctx, b, p); failure == nil {
			result, failure = s.time(ctx, p, toBeat)
		}
		switch {
		case errors.Is(failure, oracle.ErrUndecided):
			return result, &measure.Refusal{Reason: failure.Error()}
		case failure == nil || ctx.Err() != nil:
			return result, failure
		}
	}
}

// classify says what a failure would be if it were the candidate's, and whether
// it must be. The status is OK for one that no kernel can cause.
func classify(err error) (status measure.Status, certain bool) {
	if _, wrong := errors.AsType[mistake](err); wrong {
		return measure.Wrong, true
	}
	if errors.Is(err, errHung) {
		return measure.Hung, false
	}
	failure, fromDriver := errors.AsType[*wire.Error](err)
	if !fromDriver {
		return measure.Faulted, false
	}
	switch failure.Code {
	case wire.IllegalAddress, wire.MisalignedAddress, wire.IllegalInstruction, wire.InvalidAddressSpace, wire.InvalidPC, wire.HardwareStackError:
		return measure.Faulted, true
	case wire.LaunchFailed:
		return measure.Faulted, false
	case wire.LaunchOutOfResources, wire.CooperativeTooLarge, wire.InvalidClusterSize, wire.InvalidValue:
		return measure.NotLaunched, true
	case wire.OutOfMemory:
		return measure.NotLaunched, false
	}
	return measure.OK, false
}
