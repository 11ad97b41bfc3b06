package report

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"time"

	"github.com/autotune-dev/autotune/heuristics"
)

// formats is how the template writes numbers.
var formats = template.FuncMap{
	"micros":  microsText,
	"count":   countText,
	"times":   func(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) },
	"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"loss":    func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
	"width":   func(share float64) string { return fmt.Sprintf("%.1f%%", 100*min(share, 1)) },
	"whole":   func(x float64) string { return fmt.Sprintf("%.0f", x) },
	"clock":   func(t time.Time) string { return t.Format("2006-01-02 15:04") },
	"spread": func(t heuristics.Tuned) string {
		return fmt.Sprintf("±%.1f%%", 100*max(t.Hi-t.Micros, t.Micros-t.Lo)/t.Micros)
	},
}

// significant rounds to some digits, and writes no exponent.
func significant(x float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// scaled writes x in the largest of some units, each a thousand of the last, that it fills.
func scaled(x float64, units ...string) string {
	for len(units) > 1 && math.Abs(x) >= 1000 {
		x, units = x/1000, units[1:]
	}
	return significant(x, 4) + "\u00a0" + units[0]
}

func microsText(micros float64) string { return scaled(micros, "µs", "ms", "s") }
func bytesText(bytes float64) string   { return scaled(bytes, "B", "kB", "MB", "GB", "TB") }

// countText writes "1 trial" or "2 trials".
func countText(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
