package daemon

import (
	"fmt"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Window is the hours of each day in which to work, by the local clock. The zero
// value is all of them.
type Window struct{ from, until time.Duration }

// ParseWindow reads one such as 22:00-06:00.
func ParseWindow(text string) (w Window, err error) {
	from, until, _ := strings.Cut(strings.ReplaceAll(text, "–", "-"), "-")
	opens, badFrom := time.Parse("15:04", strings.TrimSpace(from))
	closes, badUntil := time.Parse("15:04", strings.Replace(strings.TrimSpace(until), "24:00", "00:00", 1))
	if badFrom != nil || badUntil != nil {
		return w, fmt.Errorf("%q is not two times on the 24-hour clock, such as 22:00-06:00", text)
	}
	if w = (Window{sinceMidnight(opens), sinceMidnight(closes)}); w.from == w.until && !strings.HasSuffix(text, "24:00") {
		return w, fmt.Errorf("%q ends as it begins: leave it out to work at all hours", text)
	}
	return w, nil
}

func sinceMidnight(t time.Time) time.Duration {
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
}

// Has reports whether a moment is inside.
func (w Window) Has(t time.Time) bool {
	return w.from == w.until || (sinceMidnight(t)-w.from+day)%day < (w.until-w.from+day)%day
}

func (w Window) String() string {
	if w.from == w.until {
		return ""
	}
	return time.Time{}.Add(w.from).Format("15:04-") + time.Time{}.Add(w.until).Format("15:04")
}
