package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/scheduler"
)

// bandwidthChart plots tuned and default bandwidth against the bytes that each
// shape moves, under the card's limit. It is nil if there is nothing to plot.
func bandwidthChart(problems []*problem, device scheduler.Device, s size) *chart {
	problems = slices.DeleteFunc(slices.Clone(problems), func(p *problem) bool { return p.Traffic == 0 })
	if len(problems) == 0 {
		return nil
	}
	least, most, top := math.Inf(1), 0.0, device.BandwidthGBs
	for _, p := range problems {
		least, most, top = min(least, float64(p.Traffic)), max(most, float64(p.Traffic)), max(top, p.Speed.GBs)
	}
	c := newChart("Bandwidth against the size of each shape", s)
	c.X.decades("bytes moved", least, most, bytesText)
	c.Y.linear("GB/s", 0, 1.08*max(top, 1), 0)
	if device.BandwidthGBs > 0 {
		c.level(limitClass, device.BandwidthGBs, fmt.Sprintf("the card's limit, %.0f GB/s", device.BandwidthGBs))
	}
	var stems pen
	var winners []mark // drawn last, so that none is hidden
	for _, p := range problems {
		x, y := c.X.at(float64(p.Traffic)), c.Y.at(p.Speed.GBs)
		if p.Default.GBs > 0 {
			stems.move(x, y)
			stems.down(c.Y.at(p.Default.GBs))
			c.Marks = append(c.Marks, mark{defaultClass, x, c.Y.at(p.Default.GBs), fmt.Sprintf("%s: %.0f GB/s by default", p.Label, p.Default.GBs), p})
		}
		winners = append(winners, mark{tunedClass, x, y, fmt.Sprintf("%s: %.0f GB/s", p.Label, p.Speed.GBs), p})
	}
	c.draw(stemClass, &stems)
	c.Marks = append(c.Marks, winners...)
	return c
}

// curve is a tuned range, with the bandwidth of the sizes in it.
type curve struct {
	*db.Range
	Chart *chart
}

func curves(s *export.Selection, tuned []*problem) (all []curve) {
	for i := range s.Ranges {
		r := &s.Ranges[i]
		all = append(all, curve{r, bandwidthChart(sizesOf(r, tuned), s.Device, narrow)})
	}
	return all
}

// convergenceChart plots each trial and the best so far. It also gives the first
// trial that came within 1% of the fastest.
func convergenceChart(trials []db.Trial, winner *db.Winner) (c *chart, reached int) {
	fastest, slowest := winner.Micros, max(winner.Micros, winner.DefaultMicros)
	for _, t := range trials {
		fastest, slowest = min(fastest, t.Micros), max(slowest, t.Micros)
	}
	if len(trials) == 0 || fastest <= 0 {
		return nil, 0
	}
	// What matters happens near the best, so the slowest trials go to the top edge.
	top := max(min(slowest, 1.5*fastest), winner.DefaultMicros, 1.02*fastest)
	margin := 0.08 * (top - fastest)
	c = newChart("The time of each trial, and the best so far", narrow)
	c.X.linear("trial; slower ones are at the top edge", 0, float64(len(trials)+1), 1)
	c.Y.linear("µs", max(fastest-margin, 0), top+margin, 0)
	if winner.DefaultMicros > 0 {
		c.level(defaultClass, winner.DefaultMicros, "default")
	}
	var dots, steps pen
	drawn, best := map[[2]int]bool{}, trials[0].Micros
	steps.move(c.X.at(1), c.Y.at(best))
	for i, t := range trials {
		x, y := c.X.at(float64(i+1)), c.Y.at(t.Micros)
		if cell := [2]int{x / 3, y / 3}; !drawn[cell] {
			drawn[cell] = true
			dots.dot(x, y)
		}
		if t.Micros < best {
			best = t.Micros
			steps.across(x)
			steps.down(y)
		}
		if reached == 0 && t.Micros <= 1.01*fastest {
			reached = i + 1
		}
	}
	steps.across(c.X.at(float64(len(trials))))
	c.draw(trialsClass, &dots)
	c.draw(tunedClass, &steps)
	return c, reached
}
