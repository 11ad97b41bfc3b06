package daemon

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/search"
	"github.com/autotune-dev/autotune/workload"
)

// Duration is written as in 8h or 1m30s.
type Duration time.Duration

// MarshalText writes it.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads it.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Cache is the state of L2 in which kernels are timed.
type Cache string

// The states.
const (
	Cold Cache = "cold"
	Warm Cache = "warm"
)

// DefaultTrials applies when nothing else says how long to search.
const DefaultTrials = 200

// Settings says how to search, as the flags of `tune` do.
type Settings struct {
	Trials        int         `json:"trials,omitzero"`
	Budget        Duration    `json:"budget,omitzero"`
	Strategy      search.Kind `json:"strategy"`
	Seed          uint64      `json:"seed,omitzero"`
	MinGain       float64     `json:"min_gain"`
	Cache         Cache       `json:"cache"`
	KernelTimeout Duration    `json:"kernel_timeout"`
}

// Defaults is what a request leaves out.
var Defaults = Settings{Strategy: search.Model, MinGain: 0.01, Cache: Cold, KernelTimeout: Duration(gpu.DefaultPatience)}

// Check gives a [*script.FieldError].
func (s Settings) Check() error {
	const positive = "it must be more than 0"
	switch {
	case s.Trials < 0:
		return answer.Bad("trials", positive)
	case s.Budget < 0:
		return answer.Bad("budget", positive)
	case s.KernelTimeout <= 0:
		return answer.Bad("kernel-timeout", positive)
	case s.Cache != Cold && s.Cache != Warm:
		return answer.Bad("cache", "%q is neither cold nor warm", s.Cache)
	}
	return answer.CheckFraction("min-gain", s.MinGain)
}

// Options is the settings' part in opening a card.
func (s Settings) Options() gpu.Options {
	return gpu.Options{Warm: s.Cache == Warm, Patience: time.Duration(s.KernelTimeout)}
}

func (s Settings) trials() int {
	if s.Trials == 0 && s.Budget == 0 && s.Strategy != search.Exhaustive {
		return DefaultTrials
	}
	return s.Trials
}

// Order is what a job is to do. It holds all that it needs, so no file is read for it.
type Order struct {
	Settings
	// Device, if it is given, must be the daemon's.
	Device   string         `json:"device,omitzero"`
	Problems []Problem      `json:"problems"`
	Sources  script.Sources `json:"sources,omitempty"`
}

// Problem is a row of a workload.
type Problem struct {
	script.Spec
	Name  string   `json:"name,omitzero"`
	Calls *float64 `json:"calls,omitzero"` // 1 if it is left out
}

// OrderOf describes problems that have been loaded.
func OrderOf(problems []workload.Problem, settings Settings) *Order {
	o := &Order{Settings: settings, Sources: script.Sources{}}
	for _, p := range problems {
		o.Problems = append(o.Problems, Problem{p.Portable(o.Sources), p.Name, &p.Calls})
	}
	return o
}

// digest is the same for orders that ask the same.
func (o Order) digest() fusion.Hash {
	o.Device = ""
	data, _ := json.Marshal(o, json.Deterministic(true)) // it has been read from JSON
	return fusion.HashOf(string(data))
}

// confine keeps a spec from the file system.
func confine(spec script.Spec, sources script.Sources) script.Spec {
	if spec.Sources = sources; sources == nil {
		spec.Sources = script.Sources{}
	}
	return spec
}

// load runs each problem's fusion, and hands it over. Many take gigabytes to keep.
func (o *Order) load(ctx context.Context, keep func(int, workload.Problem)) error {
	if n := len(o.Problems); n == 0 || n > workload.MaxProblems {
		return answer.Bad("problems", "a job has from 1 to %d, and this has %d", workload.MaxProblems, n)
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(o.Problems) && running.Err() == nil; i++ {
		group.Go(func() error {
			problem, err := o.Problems[i].load(o.Sources)
			if err != nil {
				return answer.Bad(script.Field(fmt.Sprintf("problems[%d]", i)), "%w", err)
			}
			keep(i, problem)
			return nil
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

func (p Problem) load(sources script.Sources) (workload.Problem, error) {
	problem, err := workload.NewProblem(confine(p.Spec, sources))
	if problem.Name = p.Name; p.Calls != nil {
		problem.Calls = *p.Calls
	}
	if problem.Calls < 0 {
		return problem, errors.New("calls: it must be 0 or more")
	}
	return problem, err
}
