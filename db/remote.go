package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A reader whose file is locked asks the writer for pages of records, and does
// all else itself, checksums included.

// RecordsPath is where a writer serves [Store.ServeRecords].
const RecordsPath = "/records"

// pageQuery asks for records that have a prefix: from a key on, or before it.
type pageQuery struct {
	Bucket       bucket
	Prefix, From []byte
	Backwards    bool
	Limit        int
}

type record struct{ Key, Sealed []byte }

const firstPage, largestPage = 256, 16 << 10

// page copies records out, so that no transaction waits for a client.
func (s *Store) page(q pageQuery) (records []record, err error) {
	if s.remote != nil {
		return s.remote.page(q)
	}
	err = s.view(func(tx transaction) error {
		if tx.lacks(q.Bucket) {
			return nil
		}
		c := tx.cursor(q.Bucket, q.Prefix)
		key, sealed := c.Seek(q.From)
		step := c.Next
		if q.Backwards {
			step = c.Prev
			key, sealed = step()
		}
		for ; key != nil && bytes.HasPrefix(key, q.Prefix) && len(records) < min(q.Limit, largestPage); key, sealed = step() {
			records = append(records, record{slices.Clone(key), slices.Clone(sealed)})
		}
		return nil
	})
	return records, err
}

// ServeRecords answers the readers of a database. It is for its socket alone.
func (s *Store) ServeRecords(w http.ResponseWriter, r *http.Request) {
	var q pageQuery
	if err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, 1<<20), &q); err != nil || !slices.Contains(buckets, q.Bucket) {
		http.Error(w, "that is no query for records", http.StatusBadRequest)
	} else if records, err := s.page(q); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	} else {
		data := pack(records)
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data) // the reader sees that it failed
	}
}

// pack puts each key and value after its length. To set up gob for each page would
// take longer than the rest of a request.
func pack(records []record) (data []byte) {
	for _, r := range records {
		data = append(binary.AppendUvarint(data, uint64(len(r.Key))), r.Key...)
		data = append(binary.AppendUvarint(data, uint64(len(r.Sealed))), r.Sealed...)
	}
	return data
}

func unpack(data []byte) (records []record, err error) {
	next := func() (field []byte) {
		length, n := binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n) {
			err = errors.New("the writer's answer is not a page of records: is it another release of autotune?")
			return nil
		}
		field, data = slices.Clip(data[n:n+int(length)]), data[n+int(length):]
		return field
	}
	for len(data) > 0 && err == nil {
		records = append(records, record{next(), next()})
	}
	return records, err
}

// remote is read through the socket.
type remote struct {
	path   string
	client *http.Client

	// ended is set once there is a successor.
	ended atomic.Bool
	mutex sync.Mutex
	// successor is the database as it was found after that process ended.
	successor *Store
}

func (r *remote) page(q pageQuery) ([]record, error) {
	var err error
	if !r.ended.Load() {
		var records []record
		if records, err = r.fetch(q); err == nil || errors.Is(err, ErrUnusable) || errors.Is(err, ErrInUse) {
			return records, err
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.successor == nil {
		if r.successor, _ = OpenReadOnly(r.path); r.successor == nil {
			return nil, err
		}
		if next, shared := r.successor.remote.(*remote); shared {
			r.successor = nil
			defer next.close() //nolint:errcheck // it has no file
			return next.fetch(q)
		}
		r.ended.Store(true)
	}
	return r.successor.page(q)
}

func (r *remote) fetch(q pageQuery) (records []record, err error) {
	body, _ := json.Marshal(q) // it is bytes and numbers
	ctx, cancel := context.WithTimeoutCause(context.Background(), Patience, fmt.Errorf("%s is %w, which does not answer: is it stopped?", r.path, ErrInUse))
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, Origin+RecordsPath, bytes.NewReader(body)) // the address is valid
	response, err := r.client.Do(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	message, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	} else if response.StatusCode == http.StatusOK {
		return unpack(message)
	}
	if _, why, damaged := strings.Cut(string(message), ErrUnusable.Error()); damaged {
		return nil, fmt.Errorf("%s is %w%s", r.path, ErrUnusable, why)
	}
	return nil, errors.New(string(message))
}

func (r *remote) close() error {
	if r.client.CloseIdleConnections(); r.successor == nil {
		return nil
	}
	return r.successor.Close()
}

// remoteCursor goes one way from each Seek. After a failure it is at the end.
type remoteCursor struct {
	tx transaction
	pageQuery
	sought []byte
	ahead  []record
	// last reports whether no page follows ahead.
	last bool
}

func (c *remoteCursor) Seek(key []byte) (_, sealed []byte) {
	c.From, c.Backwards, c.Limit, c.ahead, c.last = key, false, firstPage, nil, false
	c.sought = key
	return c.Next()
}

func (c *remoteCursor) Next() (key, sealed []byte) {
	if len(c.ahead) == 0 && !c.last {
		var err error
		c.ahead, err = c.tx.store.page(c.pageQuery)
		c.last, *c.tx.failure = len(c.ahead) < c.Limit, cmp.Or(*c.tx.failure, err)
		if c.Limit = min(4*c.Limit, largestPage); !c.last {
			c.From = c.ahead[len(c.ahead)-1].Key
		}
		if !c.last && !c.Backwards {
			c.From = append(slices.Clip(c.From), 0)
		}
	}
	if len(c.ahead) == 0 {
		return nil, nil
	}
	next := c.ahead[0]
	c.ahead = c.ahead[1:]
	return next.Key, next.Sealed
}

// Prev goes back from the key that was sought.
func (c *remoteCursor) Prev() (key, sealed []byte) {
	if !c.Backwards {
		c.From, c.Backwards, c.Limit, c.ahead, c.last = c.sought, true, firstPage, nil, false
	}
	return c.Next()
}
