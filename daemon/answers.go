package daemon

import (
	"cmp"
	"encoding/json/v2"
	"math/rand/v2"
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
	keptQuestions = 1 << 15
	// predictionLag is how far a prediction may be behind a job that is tuning the
	// shapes round it. An exact answer is never behind.
	predictionLag = 30 * time.Second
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
}

// question is a query that has been understood.
type question struct {
	answer.Detail
	device  string
	program *script.Program
	key     fusion.Key
	wishKey fusion.Hash

	mutex sync.Mutex // so that only one request works out a reply
	reply *reply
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
	expires time.Time
}

func newAnswers(store *db.Store) *answers {
	questions, _ := lru.New[fusion.Hash, *question](keptQuestions) // the size is positive
	return &answers{store: store, questions: questions}
}

func (a *answers) renew() { a.era.Add(1) }

// understand calls parse unless it has met the text of the query lately.
func (a *answers) understand(text string, parse func() (Query, error)) (*question, error) {
	hash := fusion.HashOf(text)
	if q, known := a.questions.Get(hash); known {
		return q, nil
	}
	query, err := parse()
	if err != nil {
		return nil, err
	}
	if query.Top < 0 {
		return nil, answer.Bad("top", "it must be 1 or more")
	}
	program, err := workload.Load(confine(query.Spec, query.Sources))
	if err != nil {
		return nil, err
	}
	q := &question{Detail: query.Detail, device: cmp.Or(query.Device, answer.Auto), program: program, key: program.Problem.Key(), wishKey: wishKey(program.Problem)}
	const usual = 16 << 10 // a question holds its text
	if len(text) <= usual {
		a.questions.Add(hash, q)
	}
	return q, nil
}

func (a *answers) to(q *question) (*reply, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	version, era := a.store.Version(q.key), a.era.Load()
	if r := q.reply; r != nil && r.version.Own == version.Own &&
		(r.match == heuristics.Exact || r.version.Family == version.Family || r.era == era && time.Now().Before(r.expires)) {
		return r, nil
	}
	device, err := answer.Device(a.store, q.device)
	if err != nil {
		return nil, err
	}
	result, err := answer.Query(a.store, device, q.program, q.Detail)
	if err != nil {
		return nil, err
	}
	// Replies that were made together expire apart.
	r := &reply{match: result.Match, device: device.Name, wanting: result.Wanting(), version: version, era: era}
	r.expires = time.Now().Add(predictionLag/2 + rand.N(predictionLag/2))
	if r.wanting && q.device == answer.Auto {
		devices, err := a.store.Devices()
		r.undecided = err == nil && devices == nil
	}
	if r.json, err = json.Marshal(result); err == nil {
		r.json = append(r.json, '\n')
		q.reply = r
	}
	return r, err
}

// ask answers a query, and counts it if the daemon's card could do better.
func (d *Daemon) ask(text string, parse func() (Query, error)) (*reply, error) {
	q, err := d.answers.understand(text, parse)
	if err != nil {
		return nil, err
	}
	r, err := d.answers.to(q)
	if err != nil {
		return nil, err
	}
	if d.metrics.lookups[r.match].Inc(); r.wanting && (r.device == d.Card.Name || r.undecided) {
		d.wanted.note(q, d.Now())
	}
	return r, nil
}
