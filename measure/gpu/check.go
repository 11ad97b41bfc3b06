package gpu

import (
	"bytes"
	"context"
	"errors"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/measure/oracle"
	"github.com/autotune-dev/autotune/measure/wire"
)

const verdictBytes = 8

// mistake is a wrong result, as opposed to a failure to get one.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// check launches a program on poisoned outputs and compares them on the card.
// A program with a workspace is checked twice: when that is poisoned, which
// shows a read of what nothing wrote, and when it is as the first launch left it.
func (s *session) check(ctx context.Context, b *batch, p program) error {
	s.reserve(b, p)
	workspace := tensor{s.workspace.buffer, p.launch.WorkspaceBytes, strideOf(p.launch.WorkspaceBytes)}
	b.add(wire.Fill{Span: workspace.guarded(0), Value: poison})
	launches := s.rounds
	if workspace.bytes > 0 {
		launches = max(launches, 2)
	}
	type verdict struct {
		output, at int
		round      int64
	}
	var verdicts []verdict
	var guards []int
	for n := range launches {
		round := n % s.rounds
		for _, out := range s.outputs {
			b.add(wire.Fill{Span: out.guarded(round), Value: poison})
		}
		b.add(b.launch(p, s.tensors(), workspace, round))
		for i, out := range s.outputs {
			if guards = append(guards, b.downloadGuards(out, round)...); out.bytes > 0 {
				b.add(b.launch(s.compare[i], append(s.compared(i), s.marks[i]), s.scratch, round))
				verdicts = append(verdicts, verdict{i, b.download(s.marks[i].at(round)), round})
			}
		}
	}
	guards = append(guards, b.downloadGuards(workspace, 0)...)
	response, err := s.send(ctx, b, 4*launches*s.problem.Traffic())
	if err != nil {
		return err
	}
	for _, at := range guards {
		if bytes.Count(response.Data[at], []byte{poison}) != guardBytes {
			// It may have written anywhere, so the tensors are made again.
			s.owner.stop()
			return mistake{errors.New("it wrote outside its outputs and workspace")}
		}
	}
	var outcomes []error
	for _, v := range verdicts {
		at, out := oracle.Verdict(fusion.ReadBits(response.Data[v.at], verdictBytes)), s.problem.Outputs[v.output]
		outcomes = append(outcomes, at.Explain(out, func(input int) float64 {
			span, size := s.compared(v.output)[input].at(v.round), out.Type.Size()
			span.Offset, span.Bytes = span.Offset+int64(at)*int64(size), int64(size)
			var element wire.Response
			if err == nil {
				element, err = s.owner.call(ctx, s.Patience, wire.Download{Span: span})
			}
			if err != nil {
				return 0
			}
			return out.Type.Float(fusion.ReadBits(element.Data[0], size))
		}))
	}
	if outcome := oracle.Overall(outcomes); err == nil && outcome != nil {
		return mistake{outcome}
	}
	return err
}

// compared is an output and its two bounds.
func (s *session) compared(output int) []tensor {
	return []tensor{s.outputs[output], s.bounds[2*output], s.bounds[2*output+1]}
}
