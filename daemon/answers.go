package daemon

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/workload"
)

const (
	// So many questions are kept, of at most so many bytes each.
	keptQuestions, keptText = 1 << 16, 8 << 10
	// predictionLag is how far a prediction may be behind a job that is tuning the
	// shapes round it. An exact answer is never behind.
	predictionLag = time.Minute
)

// Query asks for a problem's parameters.
type Query struct {
	script.Spec
	answer.Detail
	Device  string         `json:"device,omitzero"`
	Sources script.Sources `json:"sources,omitempty"`
}

// answers keeps the replies to recent queries, since running a fusion and reading
// its neighbours take a hundred times as long as a request does.
type answers struct {
	store     *db.Store
	questions *lru.Cache[fusion.Hash, *question]
	// era changes when a job stops.
	era atomic.Uint64
	// aging has the questions whose replies are soon to be too far behind.
	aging chan *question
}

// question is a query that has been understood. Its program is too large to keep.
type question struct {
	Query
	label   script.Label
	key     fusion.Key
	wishKey fusion.Hash

	mutex sync.Mutex // so that only one request works out a reply
	reply atomic.Pointer[reply]
}

type reply struct {
	json    []byte
	match   heuristics.Match
	device  string
	wanting bool
	// undecided reports whether the device was chosen for want of any in the database.
	undecided bool

	version db.Version
	era     uint64
	made    time.Time
	aging   atomic.Bool
}

func newAnswers(store *db.Store) *answers {
	questions, _ := lru.New[fusion.Hash, *question](keptQuestions) // the size is positive
	return &answers{store: store, questions: questions, aging: make(chan *question, keptQuestions)}
}

func (a *answers) renew() { a.era.Add(1) }

// to calls parse unless it has met the text of the query lately.
func (a *answers) to(text string, parse func() (Query, error)) (*question, *reply, error) {
	hash := fusion.HashOf(text)
	if q, known := a.questions.Get(hash); known {
		r, err := a.again(q)
		return q, r, err
	}
	query, err := parse()
	if err != nil {
		return nil, nil, err
	} else if query.Top < 0 {
		return nil, nil, answer.Bad("top", "it must be 1 or more")
	}
	query.Device = cmp.Or(query.Device, answer.Auto)
	program, err := query.load()
	if err != nil {
		return nil, nil, err
	}
	q := &question{Query: query, label: program.Label, key: program.Problem.Key(), wishKey: wishKey(program.Problem)}
	r, err := a.workOut(q, program)
	if err == nil && len(text) <= keptText {
		a.questions.Add(hash, q)
	}
	return q, r, err
}

func (q *Query) load() (*script.Program, error) { return workload.Load(confine(q.Spec, q.Sources)) }

func (a *answers) again(q *question) (*reply, error) {
	if r := a.kept(q); r != nil {
		return r, nil
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if r := a.kept(q); r != nil {
		return r, nil
	}
	return a.workOut(q, nil)
}

// kept returns nil if there is no reply that is good still.
func (a *answers) kept(q *question) *reply {
	r, version := q.reply.Load(), a.store.Version(q.key)
	switch {
	case r == nil || r.version.Own != version.Own:
		return nil
	case r.match == heuristics.Exact || r.version.Family == version.Family:
		return r
	case r.era != a.era.Load() || time.Since(r.made) > predictionLag:
		return nil
	case time.Since(r.made) > predictionLag/2 && !r.aging.Swap(true):
		select {
		case a.aging <- q:
		default:
		}
	}
	return r
}

// refresh works out again the replies that are in demand, so that no request waits for one.
func (a *answers) refresh(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case q := <-a.aging:
			began := time.Now()
			_, _ = a.workOut(q, nil)          // a request will meet the error
			time.Sleep(9 * time.Since(began)) // it takes a tenth of a core
		}
	}
}

// workOut loads the program if that is nil.
func (a *answers) workOut(q *question, program *script.Program) (_ *reply, err error) {
	if program == nil {
		if program, err = q.load(); err != nil {
			return nil, err
		}
	}
	version, era := a.store.Version(q.key), a.era.Load()
	device, err := answer.Device(a.store, q.Device)
	if err != nil {
		return nil, err
	}
	result, err := answer.Query(a.store, device, program, q.Detail)
	if err != nil {
		return nil, err
	}
	r := &reply{match: result.Match, device: device.Name, wanting: result.Wanting(), version: version, era: era, made: time.Now()}
	if r.wanting && q.Device == answer.Auto {
		devices, err := a.store.Devices()
		r.undecided = err == nil && devices == nil
	}
	if r.json, err = json.Marshal(result); err == nil {
		r.json = append(r.json, '\n')
		q.reply.Store(r)
	}
	return r, err
}

// ask answers a query, and counts it if the daemon's card could do better.
func (d *Daemon) ask(text string, parse func() (Query, error)) (*reply, error) {
	q, r, err := d.answers.to(text, parse)
	if err != nil {
		return nil, err
	}
	if d.metrics.lookups[r.match].Inc(); r.wanting && (r.device == d.Card.Name || r.undecided) {
		d.wanted.note(q, d.Now())
	}
	return r, nil
}
