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
// It looks at the second of two launches, since a counter or a workspace may be
// right only when it is fresh; the first has a poisoned workspace.
func (s *session) check(ctx context.Context, b *batch, p program) error {
	type verdict struct {
		output, at int
		round      int64
	}
	var verdicts []verdict
	var guards []int
	s.reserve(b, p)
	used := s.workspace
	used.bytes, used.stride = p.launch.WorkspaceBytes, strideOf(p.launch.WorkspaceBytes)
	for round := range s.rounds {
		b.add(wire.Fill{Span: used.guarded(0), Value: poison})
		launch := b.launch(p, s.tensors(), s.workspace, round)
		b.add(launch)
		for _, out := range s.outputs {
			b.add(wire.Fill{Span: out.guarded(round), Value: poison})
		}
		b.add(launch)
		for _, guard := range used.guards(0) {
			guards = append(guards, b.download(guard))
		}
		for i, out := range s.outputs {
			for _, guard := range out.guards(round) {
				guards = append(guards, b.download(guard))
			}
			if out.bytes > 0 {
				compare := b.launch(s.compare[i], append(s.compared(i), s.marks[i]), s.workspace, round)
				b.add(compare)
				verdicts = append(verdicts, verdict{i, b.download(s.marks[i].at(round)), round})
			}
		}
	}
	response, err := s.send(ctx, b, 4*s.rounds*s.problem.Traffic())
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
