package report

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
)

// failures is what went wrong, the worst first.
type failures struct {
	// Unanswered problems have no winner, and Disturbed ones an unreliable time.
	Unanswered, Disturbed few[*problem]
	Trials                int
	Causes                few[*cause]
}

// few is the head of a list that may be too long to read.
type few[T any] struct {
	Items []T
	More  int
}

func (f *few[T]) add(item T) {
	if len(f.Items) < 25 {
		f.Items = append(f.Items, item)
	} else {
		f.More++
	}
}

// Len counts the whole list.
func (f few[T]) Len() int { return len(f.Items) + f.More }

// cause is the trials that failed alike, with the first of them as an example.
type cause struct {
	db.Trial
	Problem          *problem
	Trials, Problems int
	last             *problem
}

// particulars is what differs between two messages of one cause.
var particulars = regexp.MustCompile(`[-+]?\w*\d[\w.+-]*`)

func sumFailures(problems []*problem) (f failures) {
	type kind struct {
		status measure.Status
		reason string
	}
	var causes []*cause
	byKind := map[kind]*cause{}
	for _, p := range problems {
		if p.Winner == nil {
			f.Unanswered.add(p)
		} else if p.Winner.Disturbed {
			f.Disturbed.add(p)
		}
		f.Trials += len(p.failed)
		for _, t := range p.failed {
			k := kind{t.Status, particulars.ReplaceAllString(t.Reason, "")}
			if byKind[k] == nil {
				byKind[k] = &cause{Trial: t, Problem: p}
				causes = append(causes, byKind[k])
			}
			c := byKind[k]
			if c.Trials++; c.last != p {
				c.Problems, c.last = c.Problems+1, p
			}
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int { return cmp.Compare(b.Trials, a.Trials) })
	for _, c := range causes {
		f.Causes.add(c)
	}
	return f
}

// Why says why a problem has no winner.
func (p *problem) Why() string {
	if p.Refusal != "" {
		return p.Refusal
	}
	if len(p.failed) > 0 && len(p.failed) == len(p.history) {
		return "every candidate failed, the first with " + p.failed[0].Status.String() + ": " + p.failed[0].Reason
	}
	return "its search has not given a result yet"
}
