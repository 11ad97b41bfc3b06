package daemon

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/internal/testkit"
)

const fusionSources = `"sources": {"my.star": "def double_sum(axes):\n    output('y', 2 * sum(input('x'), axes))\n"}`

func TestTheAPIKeepsToItsDescription(t *testing.T) {
	t.Parallel()
	description, err := openapi3.NewLoader().LoadFromData(OpenAPI)
	testkit.Must(t, err)
	router, err := legacy.NewRouter(description) // which validates it
	testkit.Must(t, err)
	r, called := newRig(t), map[string]bool{}
	for _, c := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"POST /v1/jobs", `{"trials": 4, "strategy": "random", "problems": [{"op": "my.star:double_sum", "dtype": "f32", "shape": "64x64", "name": "twice", "calls": 2},
			{"op": "rms_norm", "dtype": "bf16", "shape": "64x768", "args": ["eps=1e-5"]}, {"op": "sum", "dtype": "f32", "shape": "2..4x64"}], ` + fusionSources + `}`, 201, `"id":1,`},
		{"GET /v1/jobs/1?wait=30s", "", 200, `"state":"done"`},
		{"GET /v1/jobs", "", 200, `"finished":3`},
		{"GET /v1/jobs/1/results", "", 200, `"rules":`},
		{"DELETE /v1/jobs/1", "", 200, `"state":"done"`},
		{"DELETE /v1/jobs/2", "", 404, "job 2: there is no such job"},
		{"GET /v1/query?op=rms_norm&dtype=bf16&shape=64x768&top=2&explain=true", "", 200, `"match":"exact"`},
		{"GET /v1/query?op=rms_norm&dtype=bf16&shape=80x768", "", 200, `"based_on":[{`},
		{"GET /v1/query?op=sum&dtype=f32&shape=8x4x2&axes=0+2", "", 200, `"axes":"0+2"`},
		{"POST /v1/query", `{"op": "my.star:double_sum", "dtype": "f32", "shape": "64x64", ` + fusionSources + `}`, 200, `"match":"exact"`},
		{"GET /v1/wanted", "", 200, `"shape":"80x768"`},
		{"GET /v1/export?op=double_sum", "", 200, `twice`},
		{"GET /v1/export?format=csv&all=true", "", 200, "rms_norm,bf16,64x768,"},
		{"GET /v1/export?format=cuda&op=rms_norm", "", 200, "CMakeLists.txt"},
		{"GET /v1/export?op=softmax", "", 400, `no op \"softmax\" was tuned`},
		{"GET /v1/report", "", 200, "What tuning gained"},
		{"GET /v1/status", "", 200, `"process":"serve"`},
		{"GET /v1/health", "", 200, `"ok":true`},
		{"GET /v1/openapi.yaml", "", 200, "openapi: 3"},
		{"GET /metrics", "", 200, `autotune_lookups_total{match="exact"} 2`},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, response, body := r.request(method, path, c.body)
		if response.StatusCode != c.status || !strings.Contains(body, c.want) {
			t.Fatalf("%s: %s %.300s", c.request, response.Status, body)
		}
		mediaType := response.Header.Get("Content-Type")
		if mediaType == "application/zip" {
			_, err := zip.NewReader(strings.NewReader(body), int64(len(body)))
			testkit.Must(t, err)
		}
		request.Body = io.NopCloser(strings.NewReader(c.body))
		in := &openapi3filter.RequestValidationInput{Request: request, Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}}
		in.Route, in.PathParams, err = router.FindRoute(request)
		testkit.Must(t, err)
		testkit.Must(t, openapi3filter.ValidateRequest(t.Context(), in))
		out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: response.StatusCode, Header: response.Header}
		testkit.Must(t, openapi3filter.ValidateResponse(t.Context(), out.SetBodyBytes([]byte(body))))
		called[method+" "+in.Route.Path] = true
	}
	described := 0
	for _, item := range description.Paths.Map() {
		described += len(item.Operations())
	}
	if got, want := slices.Sorted(maps.Keys(called)), slices.Sorted(maps.Keys(r.d.handlers())); !slices.Equal(got, want) || described != len(want) {
		t.Errorf("of %d described operations %q were called, and there are %q", described, got, want)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const sum = `"problems": [{"op": "sum", "dtype": "f32", "shape": "8x8"}]`
	onDisk := testkit.Source(t, "def f(axes):\n    output('y', sum(input('x'), axes))\n")
	fusionOf := func(text string) string {
		return fmt.Sprintf(`{"op": "a.star:f", "dtype": "f32", "shape": "8x8", "sources": {"a.star": %q}}`, text)
	}
	for _, c := range [][3]string{
		{"POST /v1/jobs", `op,dtype,shape`, "not a JSON object"},
		{"POST /v1/jobs", `{}`, "problems: a job has from 1 to 100000"},
		{"POST /v1/jobs", `{"trails": 5, ` + sum + `}`, "trails: unknown"},
		{"POST /v1/jobs", `{"trials": "5", ` + sum + `}`, "trials: it cannot be a JSON string"},
		{"POST /v1/jobs", `{"trials": -5, ` + sum + `}`, "trials: it must be more than 0"},
		{"POST /v1/jobs", `{"budget": "8", ` + sum + `}`, "budget: time: missing unit"},
		{"POST /v1/jobs", `{"strategy": "best", ` + sum + `}`, "is not one of exhaustive"},
		{"POST /v1/jobs", `{"min_gain": 5, ` + sum + `}`, "min_gain: it is a fraction"},
		{"POST /v1/jobs", `{"cache": "warm", ` + sum + `}`, "cold L2 only"},
		{"POST /v1/jobs", `{"device": "cuda:1", ` + sum + `}`, "device: the daemon tunes on sim:h100"},
		{"POST /v1/jobs", `{"problems": [{"op": "sum", "dtype": "f32", "shape": "8x8"}, {"op": "sum", "dtype": "f32", "shape": "8y8"}]}`, "problems[1]: shape"},
		{"POST /v1/jobs", `{"problems": [{"op": "sum", "dtype": "f32", "shape": "8x8", "Dir": "/"}]}`, "problems/0/Dir: unknown"},
		{"POST /v1/jobs", fmt.Sprintf(`{"problems": [{"op": %q, "dtype": "f32", "shape": "1..8x8"}]}`, onDisk), "no file is read"},
		{"POST /v1/query", fmt.Sprintf(`{"op": %q, "dtype": "f32", "shape": "8x8", "sources": null}`, onDisk), "no file is read"},
		{"GET /v1/query?dtype=f32&shape=8x8&op=" + onDisk, "", "no file is read"},
		{"POST /v1/query", fusionOf("load('b.star', 'f')"), "load is not allowed"},
		{"POST /v1/query", strings.Repeat(" ", maxQuery+1), "limit of 4 MiB"},
		{"GET /v1/query?op=sum&dtype=f32", "", "shape: missing"},
		{"GET /v1/query?op=sum&op=max", "", "op: it is given twice"},
		{"GET /v1/query?op=%ff&dtype=f32&shape=8", "", "unknown op"},
		{"GET " + queryPath(small) + "&axis=0", "", "axis: there is no such parameter"},
		{"GET " + queryPath(small) + "&top=0", "", "not a number of 1 or more"},
		{"GET " + queryPath(small) + "&device=H200", "", "one of the database's"},
		{"GET /v1/export?format=xlsx", "", "is not one of csv"},
		{"GET /v1/export", "", "has nothing tuned"},
		{"GET /v1/jobs/first", "", "not a job's number"},
		{"GET /jobs", "", "there is no GET /jobs"},
	} {
		method, path, _ := strings.Cut(c[0], " ")
		if _, response, body := r.request(method, path, c[1]); response.StatusCode/100 != 4 || !strings.Contains(body, c[2]) {
			t.Errorf("%s %.80s: %s %s", c[0], c[1], response.Status, body)
		}
	}
	if jobs := r.get[[]Job]("/v1/jobs"); len(jobs) != 0 {
		t.Errorf("got %+v", jobs)
	}
}

func TestTCPNeedsTheTokenAndItsOwnOrigin(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	_, err := Listen("127.0.0.1:0", token[1:])
	testkit.WantError(t, err, "at least 16")
	port, err := Listen("127.0.0.1:0", token)
	testkit.Must(t, err)
	r, origin := newRig(t, func(r *rig) { r.port = port }), "http://"+port.Addr().String()
	status := func(pattern string, headers ...string) int {
		method, path, _ := strings.Cut(strings.Replace(pattern, "{id}", "1", 1), " ")
		request, err := http.NewRequestWithContext(t.Context(), method, origin+path, nil)
		testkit.Must(t, err)
		for header := range slices.Chunk(headers, 2) {
			request.Header.Set(header[0], header[1])
		}
		response, err := http.DefaultClient.Do(request)
		testkit.Must(t, err)
		testkit.Must(t, response.Body.Close())
		return response.StatusCode
	}
	const key, bearer = "Authorization", "Bearer " + token
	for _, pattern := range append(slices.Collect(maps.Keys(r.d.handlers())), "GET /", "POST "+db.RecordsPath) {
		got := []int{
			status(pattern), status(pattern, key, bearer+"0"), status(pattern, key, token),
			status(pattern, key, bearer, "Origin", "https://example.com"), status(pattern, key, bearer, "Sec-Fetch-Site", "same-site"),
		}
		if !slices.Equal(got, []int{401, 401, 401, 403, 403}) {
			t.Errorf("%s: %v", pattern, got)
		}
	}
	got := []int{
		status("GET /v1/health", key, bearer), status("GET /v1/health", key, bearer, "Origin", origin),
		status("GET /v1/health", key, "Basic bWU6MDEyMzQ1Njc4OWFiY2RlZg==", "Sec-Fetch-Site", "none"), status("POST "+db.RecordsPath, key, bearer),
	}
	if !slices.Equal(got, []int{200, 200, 200, 404}) {
		t.Errorf("with the token: %v", got)
	}
}
