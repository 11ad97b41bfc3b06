// Package db keeps every trial in a bbolt file, and builds the tables that
// lookups answer from. docs/database.md gives the format.
//
// Of this module it imports fusion, script, scheduler, measure and heuristics.
package db

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// FormatVersion is the version of the files that this release writes. It reads
// all earlier ones as they are.
const FormatVersion = 2

// bucket is a bucket's name.
type bucket string

const (
	metaBucket       bucket = "autotune"
	devicesBucket    bucket = "devices"
	fusionsBucket    bucket = "fusions"
	toolchainsBucket bucket = "toolchains"
	entriesBucket    bucket = "entries"
	trialsBucket     bucket = "trials"
	// A file of the first format lacks the rest.
	rangesBucket  bucket = "ranges"
	jobsBucket    bucket = "jobs"
	ordersBucket  bucket = "orders"
	resultsBucket bucket = "results"
	wantedBucket  bucket = "wanted"
)

var buckets = []bucket{
	metaBucket, devicesBucket, fusionsBucket, toolchainsBucket, entriesBucket, trialsBucket,
	rangesBucket, jobsBucket, ordersBucket, resultsBucket, wantedBucket,
}

var formatKey = []byte("format")

// ErrUnusable marks a file that is damaged, foreign or too new.
var ErrUnusable = errors.New("not a usable autotune database")

// Store is an open database. It is safe for concurrent use.
type Store struct {
	path string
	// Both are nil for a database that has nothing in it yet.
	bolt   *bolt.DB
	remote elsewhere
	// borrowed is remote, if that can be written to.
	borrowed *borrowed

	file   *os.File
	socket string // that it listens at

	// toolchains has the names by their numbers, as last read. A number keeps its name.
	toolchains atomic.Pointer[map[uint64]string]
	versions   versions
	// sound has the winnerID of each that was found to hold, since to find out takes a lowering.
	sound sync.Map
}

// elsewhere is a database that another process has.
type elsewhere interface {
	page(pageQuery) ([]record, error)
	close() error
}

// Empty is a read-only database with nothing in it.
func Empty(path string) *Store { return &Store{path: path} }

// Path is the file's, as it was given.
func (s *Store) Path() string { return s.path }

// Close closes the file.
func (s *Store) Close() error {
	if s.socket != "" && !s.replaced() { // while it has the lock, the socket is its own
		_ = os.Remove(s.socket)
	}
	switch {
	case s.remote != nil:
		return s.remote.close()
	case s.bolt != nil:
		return s.bolt.Close()
	}
	return nil
}

func (s *Store) damaged(why string) error {
	return s.unusable(why + "; `autotune db compact --out NEW` saves what is readable")
}

func (s *Store) unusable(why string) error {
	return fmt.Errorf("%s is %w: %s", s.path, ErrUnusable, why)
}

// guard turns what bbolt does on meeting a damaged page, a panic or a fault in
// its memory map, into an error.
func (s *Store) guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = s.damaged(fmt.Sprint("it is damaged (", cause, ")"))
		}
	}()
	return f()
}

// view reads. f must not wait for anything: a long read stalls the writer.
func (s *Store) view(f func(transaction) error) error {
	switch {
	case s.remote != nil:
		var failure error
		err := f(transaction{store: s, failure: &failure})
		return cmp.Or(failure, err)
	case s.bolt == nil:
		return nil
	}
	return s.guard(func() error { return s.bolt.View(func(tx *bolt.Tx) error { return f(transaction{Tx: tx, store: s}) }) })
}

// ErrNotSaved marks a write that failed, for want of room, say. All before it is kept.
var ErrNotSaved = errors.New("cannot be written")

func (s *Store) update(f func(transaction) error) error {
	if s.borrowed != nil {
		return s.borrowed.update(s, f)
	} else if err := s.CheckPlace(); err != nil {
		return err
	}
	err := s.guard(func() error {
		return s.bolt.Update(func(tx *bolt.Tx) error { return f(transaction{Tx: tx, store: s}) })
	})
	if err != nil && !errors.Is(err, ErrUnusable) {
		return fmt.Errorf("%s %w, but keeps what it had: %w", s.path, ErrNotSaved, err)
	}
	return err
}
