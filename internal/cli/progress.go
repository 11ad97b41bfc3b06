package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progress shows how much of a run is done: as a live bar on a terminal, and
// elsewhere as a line of the log when a problem ends.
type progress struct {
	app     *app
	display *mpb.Progress
	bar     *mpb.Bar

	mutex sync.Mutex
	done  []float64 // for each problem
	total float64
	ended int
}

const barSteps = 1000

func (a *app) startProgress(problems int) *progress {
	p := &progress{app: a, done: make([]float64, problems)}
	if !interactive() || a.json {
		return p
	}
	p.display = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(50), mpb.WithRefreshRate(100*time.Millisecond))
	p.bar = p.display.AddBar(barSteps+1, // it must not end before the last log line
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			return p.count() + " "
		})),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpace), decor.Elapsed(decor.ET_STYLE_GO, decor.WCSyncSpace)))
	a.logTo(p.display)
	return p
}

func (p *progress) count() string { return fmt.Sprintf("%d/%d problems", p.ended, len(p.done)) }

func (p *progress) set(problem int, done float64) {
	const width = 30
	p.mutex.Lock()
	p.total, p.done[problem] = p.total+done-p.done[problem], done
	if done == 1 {
		p.ended++
	}
	share, count := min(p.total/float64(len(p.done))+1e-9, 1), p.count()
	p.mutex.Unlock()
	if p.bar != nil {
		p.bar.SetCurrent(int64(share * barSteps))
	} else if done == 1 {
		p.app.log.Info().Msgf("[%-*s] %3.0f%% %s", width, strings.Repeat("=", int(share*width)), 100*share, count)
	}
}

func (p *progress) stop() {
	if p.bar == nil {
		return
	}
	if p.ended == len(p.done) {
		p.bar.SetCurrent(barSteps + 1)
	} else {
		p.bar.Abort(false)
	}
	p.display.Wait()
	p.app.logTo(os.Stderr)
}
