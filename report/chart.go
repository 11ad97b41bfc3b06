package report

import (
	"fmt"
	"math"
	"strings"
)

// chart is a plot in the pixels of its SVG. The style sheet gives its colours,
// so it follows the page into dark mode.
type chart struct {
	size
	Title string
	X, Y  axis
	Paths []path
	Rules []rule
	Marks []mark
}

type size struct{ Width, Height int }

var (
	wide   = size{1040, 340}
	narrow = size{500, 240}
)

// class is a series's class in the style sheet.
type class string

const (
	tunedClass   class = "tuned"
	defaultClass class = "default"
	limitClass   class = "limit"
	stemClass    class = "stem"
	trialsClass  class = "trials"
)

type path struct {
	Class class
	Data  string
}

// rule is a level line with a name.
type rule struct {
	Class class
	Y     int
	Name  string
}

// mark is a dot that has a tooltip, and may link to a problem.
type mark struct {
	Class   class
	X, Y    int
	Tip     string
	Problem *problem
}

// axis maps the values from lo to hi to the pixels From to To.
type axis struct {
	Name     string
	From, To int
	Ticks    []tick

	lo, hi      float64
	logarithmic bool
}

type tick struct {
	At   int
	Text string
}

func newChart(title string, s size) *chart {
	const left, right, top, bottom = 52, 24, 24, 40
	return &chart{size: s, Title: title, X: axis{From: left, To: s.Width - right}, Y: axis{From: s.Height - bottom, To: top}}
}

// at keeps a value that is out of range at the edge.
func (a *axis) at(v float64) int {
	share := (v - a.lo) / (a.hi - a.lo)
	if a.logarithmic {
		share = math.Log(v/a.lo) / math.Log(a.hi/a.lo)
	}
	return a.From + int(math.Round(min(max(share, 0), 1)*float64(a.To-a.From)))
}

// linear spans lo to hi, with about five ticks at round values at least a least step apart.
func (a *axis) linear(name string, lo, hi, least float64) {
	a.Name, a.lo, a.hi = name, lo, hi
	step := max(roundStep((hi-lo)/6), least)
	for i := math.Ceil(lo / step); i*step <= hi; i++ {
		a.Ticks = append(a.Ticks, tick{a.at(i * step), significant(i*step, 6)})
	}
}

// roundStep is the least of 1, 2 and 5 times a power of ten that reaches x.
func roundStep(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}

// decades spans the powers of ten round lo to hi.
func (a *axis) decades(name string, lo, hi float64, text func(float64) string) {
	first, last := int(math.Floor(math.Log10(lo))), int(math.Floor(math.Log10(hi)))+1
	a.Name, a.lo, a.hi, a.logarithmic = name, math.Pow10(first), math.Pow10(last), true
	for power := first; power <= last; power++ {
		a.Ticks = append(a.Ticks, tick{a.at(math.Pow10(power)), text(math.Pow10(power))})
	}
}

// pen writes a path's data.
type pen struct{ strings.Builder }

func (p *pen) move(x, y int) { fmt.Fprintf(p, "M%d %d", x, y) }
func (p *pen) across(x int)  { fmt.Fprintf(p, "H%d", x) }
func (p *pen) down(y int)    { fmt.Fprintf(p, "V%d", y) }

// dot is a line of no length, which a round cap makes a dot.
func (p *pen) dot(x, y int) { fmt.Fprintf(p, "M%d %dh0", x, y) }

func (c *chart) draw(as class, p *pen) { c.Paths = append(c.Paths, path{as, p.String()}) }

func (c *chart) level(as class, y float64, name string) {
	c.Rules = append(c.Rules, rule{as, c.Y.at(y), name})
}
