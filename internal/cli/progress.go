package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/autotune-dev/autotune/daemon"
)

// progress shows how much of a job is done: as a live bar on a terminal, and
// elsewhere as a line of the log when a problem ends.
type progress struct {
	app     *app
	display *mpb.Progress
	bar     *mpb.Bar

	mutex sync.Mutex
	job   daemon.Job
}

const barSteps = 1000

func (a *app) startProgress() *progress {
	p := &progress{app: a}
	if !interactive() || a.json {
		return p
	}
	p.display = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(50), mpb.WithRefreshRate(100*time.Millisecond))
	p.bar = p.display.AddBar(barSteps+1, // it must not end before the last log line
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			return count(p.job) + " "
		})),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpace), decor.Elapsed(decor.ET_STYLE_GO, decor.WCSyncSpace)))
	a.stderr.above.Store(p.display)
	return p
}

func count(job daemon.Job) string { return fmt.Sprintf("%d/%d problems", job.Finished, job.Problems) }

func (p *progress) show(job daemon.Job) {
	const width = 30
	p.mutex.Lock()
	before := p.job
	p.job = job
	p.mutex.Unlock()
	if job.Waiting != before.Waiting && job.Waiting != "" {
		p.app.log.Warn().Msgf("job %d waits: %s", job.ID, job.Waiting)
	}
	if p.bar != nil {
		p.bar.SetCurrent(int64(job.Progress * barSteps))
	} else if job.Finished > before.Finished {
		p.app.log.Info().Msgf("[%-*s] %3.0f%% %s", width, strings.Repeat("=", int(job.Progress*width)), 100*job.Progress, count(job))
	}
}

func (p *progress) stop() {
	if p.bar == nil {
		return
	}
	if p.app.stderr.above.Store(nil); p.job.Progress == 1 {
		p.bar.SetCurrent(barSteps + 1)
	} else {
		p.bar.Abort(false)
	}
	p.display.Wait()
}

// logStream is standard error, but writes above a bar while there is one.
type logStream struct{ above atomic.Pointer[mpb.Progress] }

func (s *logStream) Write(line []byte) (int, error) {
	var w io.Writer = os.Stderr
	if display := s.above.Load(); display != nil {
		w = display
	}
	return w.Write(line)
}
