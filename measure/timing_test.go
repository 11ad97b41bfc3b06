package measure

import "testing"

func around(centre float64) Timing {
	var samples []float64
	for i := range 21 {
		samples = append(samples, centre+float64(i*8%21-10)/10)
	}
	return Summarize(samples, false)
}

func TestSummaryIsAMedianWithItsInterval(t *testing.T) {
	if got := around(100); got.Micros != 100 || got.Lo < 99.4 || got.Lo >= 100 || got.Hi <= 100 || got.Hi > 100.6 {
		t.Errorf("got %v", got)
	}
	if got := Summarize([]float64{3, 900, 2}, false); got.Micros != 3 || got.Lo != 2 || got.Hi != 900 {
		t.Errorf("three samples give %v", got)
	}
}

func TestANearTieKeepsTheIncumbent(t *testing.T) {
	for centre, want := range map[float64]bool{98: true, 99.8: false, 100: false, 102: false} {
		if got := around(centre).Beats(around(100)); got != want {
			t.Errorf("%g beats 100: %v", centre, got)
		}
	}
}
