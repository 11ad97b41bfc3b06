package daemon

import (
	"cmp"
	_ "embed"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/autotune-dev/autotune/answer"
)

// The largest bodies, in bytes, and the longest wait for a job.
const (
	maxOrder, maxQuery = 64 << 20, 4 << 20
	maxWait            = 30 * time.Second
)

// OpenAPI describes the API.
//
//go:embed openapi.yaml
var OpenAPI []byte

// lenient lets a message quote what a user sent.
var lenient = jsontext.AllowInvalidUTF8(true)

func (d *Daemon) handlers() map[string]handler {
	metrics := promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{})
	return map[string]handler{
		"POST /v1/jobs":             d.postJob,
		"GET /v1/jobs":              getter(d.jobs),
		"GET /v1/jobs/{id}":         d.onJob(d.getJob),
		"DELETE /v1/jobs/{id}":      d.onJob(d.deleteJob),
		"GET /v1/jobs/{id}/results": d.onJob(d.getResults),
		"GET /v1/query":             d.getQuery,
		"POST /v1/query":            d.postQuery,
		"GET /v1/export":            d.getExport,
		"GET /v1/report":            d.getReport,
		"GET /v1/wanted":            getter(d.wishes),
		"GET /v1/status":            getter(d.status),
		"GET /v1/health":            getter(d.health),
		"GET /metrics": func(w http.ResponseWriter, r *http.Request) error {
			metrics.ServeHTTP(w, r)
			return nil
		},
		"GET /v1/openapi.yaml": func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(OpenAPI) // the client has gone
			return nil
		},
	}
}

func (d *Daemon) routes() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, h := range d.handlers() {
		mux.Handle(pattern, h)
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/v1/report", http.StatusFound))
	mux.Handle("/", handler(func(_ http.ResponseWriter, r *http.Request) error {
		return &Error{Status: http.StatusNotFound, Message: fmt.Sprintf("there is no %s %s: /v1/openapi.yaml lists what there is", r.Method, r.URL.Path)}
	}))
	return mux
}

func getter[T any](get func() T) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := parametersOf(r).done(); err != nil {
			return err
		}
		return respond(w, http.StatusOK, get())
	}
}

type health struct {
	OK      bool   `json:"ok"`
	Version string `json:"version"`
	Paused  string `json:"paused,omitzero"`
}

func (d *Daemon) health() health { return health{true, d.Version, *d.paused.Load()} }

func (d *Daemon) wishes() (wishes []Wish) {
	for _, w := range d.wanted.ranked() {
		wishes = append(wishes, w.Wish)
	}
	return wishes
}

func (d *Daemon) postJob(w http.ResponseWriter, r *http.Request) error {
	order := Order{Settings: Defaults}
	body, err := readBody(w, r, maxOrder)
	if err != nil {
		return err
	}
	if err := cmp.Or(parametersOf(r).done(), decode(body, &order)); err != nil {
		return err
	}
	job, added, err := d.submit(r.Context(), &order)
	if err != nil {
		return err
	}
	if w.Header().Set("Location", fmt.Sprint("/v1/jobs/", job.ID)); added {
		return respond(w, http.StatusCreated, d.explained(job))
	}
	return respond(w, http.StatusOK, d.explained(job))
}

func (d *Daemon) onJob(h func(http.ResponseWriter, *http.Request, *slot) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
		if err != nil {
			return answer.Bad("id", "%q is not a job's number", r.PathValue("id"))
		}
		s, err := d.queue.find(ID(id))
		if err != nil {
			return err
		}
		return h(w, r, s)
	}
}

func await(r *http.Request, s *slot, wait time.Duration) {
	select {
	case <-s.settled:
	case <-r.Context().Done():
	case <-time.After(min(wait, maxWait)):
	}
}

func (d *Daemon) getJob(w http.ResponseWriter, r *http.Request, s *slot) error {
	p := parametersOf(r)
	wait, err := time.ParseDuration(cmp.Or(p.text("wait"), "0"))
	if err != nil {
		p.fail("wait", "%w", err)
	}
	if err := p.done(); err != nil {
		return err
	}
	await(r, s, wait)
	return respond(w, http.StatusOK, d.explained(d.queue.read(s)))
}

func (d *Daemon) deleteJob(w http.ResponseWriter, r *http.Request, s *slot) error {
	if err := parametersOf(r).done(); err != nil {
		return err
	}
	if err := d.queue.cancel(s, d.Now()); err != nil {
		return err
	}
	await(r, s, maxWait)
	return respond(w, http.StatusOK, d.queue.read(s))
}

var errNoResults = errors.New("it has no results")

func (d *Daemon) getResults(w http.ResponseWriter, r *http.Request, s *slot) error {
	if err := parametersOf(r).done(); err != nil {
		return err
	}
	job := d.queue.read(s)
	if !job.State.Open() {
		await(r, s, maxWait)
	}
	results, err := d.Store.Results[Results]().Get(job.ID.key())
	if err != nil {
		return err
	} else if results == nil {
		return fmt.Errorf("job %d is %s, and %w", job.ID, job.State, errNoResults)
	}
	return respond(w, http.StatusOK, results)
}

func (d *Daemon) getQuery(w http.ResponseWriter, r *http.Request) error {
	return d.query(w, "?"+r.URL.RawQuery, func() (q Query, _ error) {
		p := parametersOf(r)
		q.Op, q.DType, q.Shape = p.text("op"), p.text("dtype"), p.text("shape")
		q.Axes = strings.Join(strings.Fields(p.text("axes")), "+") // a plus sign in a URL is a space
		q.Args, q.Strides, q.BatchInvariant = p.all("arg"), p.all("strides"), p.flag("batch_invariant")
		q.Device, q.Top, q.Explain = p.text("device"), p.count("top", 1), p.flag("explain")
		return q, p.done()
	})
}

func (d *Daemon) postQuery(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, maxQuery)
	if err := cmp.Or(err, parametersOf(r).done()); err != nil {
		return err
	}
	return d.query(w, " "+string(body), func() (q Query, _ error) {
		err := decode(body, &q)
		return q, err
	})
}

func (d *Daemon) query(w http.ResponseWriter, text string, parse func() (Query, error)) error {
	r, err := d.ask(text, parse)
	if err == nil {
		respondWith(w, http.StatusOK, r.json)
	}
	return err
}
