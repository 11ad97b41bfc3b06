// Package trace finds the reductions and norms in a trace from PyTorch's profiler.
// A Chrome trace goes in; problems in a user's words, with their counts, come out.
//
// Of this module it imports only fusion and gzfile.
package trace

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/autotune-dev/autotune/internal/gzfile"
)

// Limits on a trace. It is streamed, and only the events of reductions are kept.
const (
	maxBytes  = 16 << 30
	maxEvents = 10_000_000
	maxKinds  = 100_000 // of calls that differ, which is as many as a workload may have
	// The decoder holds the whole of an event, or of any other value.
	maxValueBytes = 256 << 20
)

// Problem is a problem as its flags would give it.
type Problem struct{ Op, DType, Shape, Axes, Args, Strides string }

// Call is an operator that is a problem, and how often it was called with one input.
type Call struct {
	Problem
	Operator, Input string
	Calls           int
}

// Skip is an operator that reduces, but is no problem that can be tuned.
type Skip struct {
	Operator string `json:"operator"`
	Input    string `json:"input"`
	Reason   string `json:"reason"`
	Calls    int    `json:"calls"`
}

func (s Skip) String() string {
	return fmt.Sprintf("%s of %s: %s", s.Operator, s.Input, s.Reason)
}

var opening = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*[{\]])`)

// Is reports whether a file starts as JSON does. A pipe cannot be looked at, and is not.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := gzfile.Open(path, maxBytes)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := file.Peek(256)
	return opening.Match(start)
}

// Read lists a trace's reductions, in the order in which they first ran. One that
// another calls, as mean does sum, is part of that one.
func Read(path string) (calls []Call, skips []Skip, err error) {
	file, err := gzfile.Open(path, maxBytes)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	r := reader{input: io.LimitedReader{R: file, N: maxValueBytes}, verdicts: map[signature]*verdict{}}
	// Names in traces are not always UTF-8, and members are not always unique.
	err = r.read(jsontext.NewDecoder(&r.input, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)))
	if r.input.N == 0 {
		err = limitError(fmt.Sprintf("%d MiB for one event", maxValueBytes>>20))
	}
	if limit, past := errors.AsType[limitError](err); past {
		return nil, nil, fmt.Errorf("%s is %w", path, limit)
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s is not a whole trace from PyTorch's profiler: %w", path, err)
	}
	if r.spans != nil && !r.shapes {
		return nil, nil, fmt.Errorf("%s has no shapes: profile with record_shapes=True", path)
	}
	for _, v := range r.outermost() {
		if v.err == nil {
			calls = append(calls, Call{v.Problem, v.operator, v.input, v.calls})
		} else {
			skips = append(skips, Skip{v.operator, v.input, v.err.Error(), v.calls})
		}
	}
	return calls, skips, nil
}

// limitError names a limit that a trace is past.
type limitError string

func (e limitError) Error() string { return "past the limit of " + string(e) }

type reader struct {
	input    io.LimitedReader
	spans    []span
	verdicts map[signature]*verdict
	shapes   bool // whether any event had them
}

// span is one call of an operator.
type span struct {
	thread     string
	start, end float64
	*verdict
}

// signature is all that tells one call from another.
type signature struct{ name, dims, types, strides, values string }

// verdict is what a signature comes to.
type verdict struct {
	Problem
	err             error
	operator, input string
	elements        int64 // of the input
	calls           int
}

type event struct {
	Phase    string         `json:"ph"`
	Category string         `json:"cat"`
	Name     string         `json:"name"`
	Process  jsontext.Value `json:"pid"`
	Thread   jsontext.Value `json:"tid"`
	Start    jsontext.Value `json:"ts"`
	Duration jsontext.Value `json:"dur"`
	Args     jsontext.Value `json:"args"`
}

// read takes an object with the member traceEvents, or just that array.
func (r *reader) read(d *jsontext.Decoder) error {
	if d.PeekKind() == '[' {
		return r.readEvents(d)
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != '}' {
		name, err := d.ReadToken()
		if err != nil {
			return err
		}
		if name.String() == "traceEvents" && d.PeekKind() == '[' {
			return r.readEvents(d)
		}
		if err := d.SkipValue(); err != nil {
			return err
		}
	}
	return errors.New("it has no traceEvents")
}

func (r *reader) readEvents(d *jsontext.Decoder) error {
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != ']' {
		var e event
		r.input.N = maxValueBytes
		if err := json.UnmarshalDecode(d, &e); err != nil {
			return err
		}
		// The same names come again for the GPU's side of a call, in other categories.
		if e.Phase == "X" && (e.Category == "cpu_op" || e.Category == "Operator") && translatorOf(e.Name) != nil {
			if err := r.add(e); err != nil {
				return fmt.Errorf("%s: %w", e.Name, err)
			}
		}
	}
	return nil
}

func (r *reader) add(e event) error {
	if len(r.spans) == maxEvents {
		return limitError(fmt.Sprint(maxEvents, " calls of reductions"))
	}
	var args struct {
		Dims    jsontext.Value `json:"Input Dims"`
		Types   jsontext.Value `json:"Input type"`
		Strides jsontext.Value `json:"Input Strides"`
		Values  jsontext.Value `json:"Concrete Inputs"`
	}
	s := span{thread: string(e.Process) + "/" + string(e.Thread)}
	if err := cmp.Or(json.Unmarshal(e.Start, &s.start), json.Unmarshal(e.Duration, &s.end)); err != nil {
		return err
	}
	if e.Args != nil {
		if err := json.Unmarshal(e.Args, &args, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
			return err
		}
	}
	key := signature{e.Name, string(args.Dims), string(args.Types), string(args.Strides), string(args.Values)}
	if s.verdict = r.verdicts[key]; s.verdict == nil {
		if len(r.verdicts) == maxKinds {
			return limitError(fmt.Sprint(maxKinds, " different calls of reductions"))
		}
		s.verdict = judge(key)
		r.verdicts[key] = s.verdict
	}
	s.end, r.shapes = s.start+s.end, r.shapes || args.Dims != nil
	r.spans = append(r.spans, s)
	return nil
}

// outermost counts the calls that lie inside no other on their thread.
func (r *reader) outermost() (counted []*verdict) {
	slices.SortStableFunc(r.spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	latest, totals := map[string]span{}, map[verdictKey]*verdict{}
	for _, s := range r.spans {
		before, inside := latest[s.thread]
		if inside = inside && s.start < before.end; inside || errors.Is(s.err, errNoReduction) {
			continue
		}
		if !errors.Is(s.err, errInParts) {
			latest[s.thread] = s
		}
		if errors.Is(s.err, errPrelude) {
			continue
		}
		v := *s.verdict
		v.follow(before.verdict)
		key := verdictKey{v.Problem, v.operator, v.input, fmt.Sprint(v.err)}
		if totals[key] == nil {
			totals[key], counted = &v, append(counted, &v)
		}
		totals[key].calls++
	}
	return counted
}

type verdictKey struct {
	Problem
	operator, input, reason string
}
