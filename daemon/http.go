package daemon

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/fusion/script"
)

// Error is the body of a response that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Field is the part of the request that is at fault, if one is.
	Field string `json:"field,omitzero"`
}

func (e *Error) Error() string { return e.Message }

var statuses = map[error]int{
	errNoToken: http.StatusUnauthorized, errOtherOrigin: http.StatusForbidden, errNoJob: http.StatusNotFound,
	errTakesNoJobs: http.StatusConflict, errNoResults: http.StatusConflict, errQueueFull: http.StatusTooManyRequests,
	db.ErrNotSaved: http.StatusInsufficientStorage, db.ErrDisplaced: http.StatusInsufficientStorage,
}

func errorOf(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if bad, ok := errors.AsType[*script.FieldError](err); ok {
		field := strings.ReplaceAll(string(bad.Field), "-", "_")
		return &Error{http.StatusBadRequest, field + ": " + bad.Err.Error(), field}
	}
	if limit, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the request is larger than the limit of %d MiB", limit.Limit>>20)}
	}
	e := &Error{Status: http.StatusInternalServerError, Message: err.Error()}
	if _, refused := errors.AsType[*export.Refusal](err); refused {
		e.Status = http.StatusBadRequest
	}
	for known, status := range statuses {
		if errors.Is(err, known) {
			e.Status = status
		}
	}
	return e
}

// handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		e := errorOf(err)
		_ = respond(w, e.Status, e) // it is strings
	}
}

func respond[T any](w http.ResponseWriter, status int, value T) error {
	data, err := json.Marshal(value, lenient)
	if err == nil {
		respondWith(w, status, append(data, '\n'))
	}
	return err
}

var jsonType = []string{"application/json"}

func respondWith(w http.ResponseWriter, status int, data []byte) {
	w.Header()["Content-Type"], w.Header()["Content-Length"] = jsonType, []string{strconv.Itoa(len(data))}
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client has gone
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
}

// decode refuses a member that it does not know, since a misspelt one would be missed in silence.
func decode[T any](body []byte, into *T) error {
	err := json.Unmarshal(body, into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && bad.JSONPointer != "" {
		why := fmt.Sprintf("it cannot be a JSON %s such as this", kinds[bad.JSONKind.String()])
		if bad.Err != nil {
			why = bad.Err.Error()
		}
		field := strings.TrimPrefix(string(bad.JSONPointer), "/")
		return &Error{http.StatusBadRequest, field + ": " + why, field}
	}
	return &Error{Status: http.StatusBadRequest, Message: "the body is not a JSON object: " + err.Error()}
}

var kinds = map[string]string{"{": "object", "[": "array", "string": "string", "number": "number", "true": "boolean", "false": "boolean"}

// parameters reads a query string. Its err is the first fault that was met.
type parameters struct {
	values url.Values
	known  []string
	err    error
}

func parametersOf(r *http.Request) *parameters {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = &Error{Status: http.StatusBadRequest, Message: err.Error()}
	}
	return &parameters{values: values, err: err}
}

func (p *parameters) fail(name, format string, args ...any) {
	if p.err == nil {
		p.err = answer.Bad(script.Field(name), format, args...)
	}
}

func (p *parameters) all(name string) []string {
	p.known = append(p.known, name)
	return p.values[name]
}

// list also splits at commas.
func (p *parameters) list(name string) []string {
	if values := p.all(name); values != nil {
		return strings.Split(strings.Join(values, ","), ",")
	}
	return nil
}

func (p *parameters) text(name string) string {
	if len(p.all(name)) > 1 {
		p.fail(name, "it is given twice")
	}
	return p.values.Get(name)
}

// flag is true if it is given bare.
func (p *parameters) flag(name string) bool {
	text := p.text(name)
	value, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		p.fail(name, "%q is neither true nor false", text)
	}
	return value || text == "" && p.values.Has(name)
}

func (p *parameters) count(name string, otherwise int) int {
	text := p.text(name)
	if text == "" {
		return otherwise
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 {
		p.fail(name, "%q is not a number of 1 or more", text)
	}
	return value
}

// done refuses any that were not asked for.
func (p *parameters) done() error {
	for name := range p.values {
		if !slices.Contains(p.known, name) {
			p.fail(name, "there is no such parameter, only [%s]", strings.Join(p.known, ", "))
		}
	}
	return p.err
}
