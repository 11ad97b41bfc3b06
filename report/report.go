// Package report turns a database into one HTML page, with no script and no
// outside resource. The same database always gives the same bytes.
//
// Of this module it imports export and what export imports.
package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/export"
)

// DefaultLimit is as many problems as a browser shows at once with ease.
const DefaultLimit = 500

var (
	//go:embed page.html
	pageText string
	//go:embed style.css
	styleText template.CSS

	layout = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(formats).Parse(pageText))
	})
)

// page is all that the template shows.
type page struct {
	*export.Selection
	Style template.CSS

	Gains    gains
	Failures failures
	Overview *chart
	Curves   []curve
	Effects  []effect
	Ops      []op
	// Omitted counts the tuned problems that are in the totals, but not listed.
	Omitted int
}

// op is the listed problems of one op.
type op struct {
	Name     string
	Problems []*problem
}

// Write writes the page. It lists the limit problems that take the most time,
// and sums up all. The store may be in use by a tuner meanwhile: no transaction
// is open while w is written.
func Write(w io.Writer, s *export.Selection, limit int) error {
	problems := make([]*problem, len(s.Entries))
	for i := range s.Entries {
		problems[i] = &problem{Entry: &s.Entries[i]}
	}
	tuned := slices.DeleteFunc(slices.Clone(problems), func(p *problem) bool { return p.Winner == nil })
	shareCalls(s.Ranges, tuned)
	slices.SortStableFunc(tuned, func(a, b *problem) int { return cmp.Compare(b.cost(), a.cost()) })
	listed := tuned[:min(limit, len(tuned))]
	for _, p := range listed {
		p.Listed = true
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, p := range problems {
		group.Go(func() error { return p.study(s) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return layout().Execute(w, page{
		Selection: s, Style: styleText,
		Gains: sumGains(problems), Failures: sumFailures(problems),
		Overview: bandwidthChart(listed, s.Device, wide), Curves: curves(s, tuned),
		Effects: meanEffects(listed), Ops: byOp(listed), Omitted: len(tuned) - len(listed),
	})
}

// byOp groups problems, and orders each group by type and size.
func byOp(problems []*problem) (ops []op) {
	for _, p := range slices.SortedFunc(slices.Values(problems), func(a, b *problem) int {
		return cmp.Or(cmp.Compare(a.Label.Op, b.Label.Op), cmp.Compare(a.Label.DType, b.Label.DType), cmp.Compare(a.Traffic, b.Traffic), cmp.Compare(a.ID, b.ID))
	}) {
		if ops == nil || ops[len(ops)-1].Name != p.Label.Op {
			ops = append(ops, op{Name: p.Label.Op})
		}
		last := &ops[len(ops)-1]
		last.Problems = append(last.Problems, p)
	}
	return ops
}
