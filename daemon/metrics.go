package daemon

import (
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/autotune-dev/autotune/heuristics"
)

type metrics struct {
	registry *prometheus.Registry
	trials   *prometheus.CounterVec
	lookups  map[heuristics.Match]prometheus.Counter
}

func newMetrics(d *Daemon) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), lookups: map[heuristics.Match]prometheus.Counter{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	m.trials = with.NewCounterVec(prometheus.CounterOpts{Name: "autotune_trials_total", Help: "Trials made, by how they ended."}, []string{"status"})
	lookups := with.NewCounterVec(prometheus.CounterOpts{Name: "autotune_lookups_total", Help: "Queries answered, by their match."}, []string{"match"})
	for _, match := range []heuristics.Match{heuristics.Exact, heuristics.Predicted, heuristics.ByRule} {
		m.lookups[match] = lookups.WithLabelValues(string(match))
	}
	gauge := func(name, help string, labels prometheus.Labels, value func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(value()) })
	}
	for _, state := range []State{Queued, Running, Done, Failed, Cancelled} {
		gauge("autotune_jobs", "Jobs that are open or kept, by state.", prometheus.Labels{"state": string(state)}, func() (n int64) {
			for _, job := range d.queue.list() {
				if job.State == state {
					n++
				}
			}
			return n
		})
	}
	gauge("autotune_paused", "1 while work is paused.", nil, func() int64 { return int64(min(len(*d.paused.Load()), 1)) })
	gauge("autotune_wanted_shapes", "Shapes that were asked for, and are not tuned.", nil, func() int64 { return int64(d.wanted.count()) })
	gauge("autotune_database_bytes", "The size of the database's file.", nil, func() int64 {
		if info, err := os.Stat(d.Store.Path()); err == nil {
			return info.Size()
		}
		return 0
	})
	return m
}
