// Package db keeps every trial in a bbolt file, and builds the tables that
// lookups answer from. docs/database.md gives the format.
//
// Of this module it imports fusion, script, scheduler, measure and heuristics.
package db

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FormatVersion is the version of the files that this release writes.
const FormatVersion = 1

// bucket is a bucket's name.
type bucket string

const (
	metaBucket       bucket = "autotune"
	devicesBucket    bucket = "devices"
	fusionsBucket    bucket = "fusions"
	toolchainsBucket bucket = "toolchains"
	entriesBucket    bucket = "entries"
	trialsBucket     bucket = "trials"
	rangesBucket     bucket = "ranges" // a file from before ranges lacks it
)

var formatKey = []byte("format")

// lockPatience is how long to wait for another process to let go of the file.
const lockPatience = 2 * time.Second

// ErrUnusable marks a file that is damaged, foreign or too new.
var ErrUnusable = errors.New("not a usable autotune database")

// Store is an open database. It is safe for concurrent use.
type Store struct {
	path string
	bolt *bolt.DB // nil for a database that has nothing in it yet
}

// Empty is a read-only database with nothing in it.
func Empty() *Store { return new(Store) }

// OpenReadOnly opens an existing database, which may be on a read-only medium.
func OpenReadOnly(path string) (*Store, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is %w: it is not a file", path, ErrUnusable)
	case info.Size() == 0:
		return Empty(), nil
	}
	s := &Store{path: path}
	if err := s.connect(true); err != nil {
		return nil, err
	}
	fresh := false
	err = s.view(func(tx transaction) error {
		if tx.Size() > info.Size() {
			if now, err := os.Stat(path); err != nil || tx.Size() > now.Size() {
				return s.unusable("it is truncated")
			}
		}
		if first, _ := tx.Cursor().First(); first == nil {
			fresh = true
			return nil
		}
		return tx.checkFormat()
	})
	if err != nil || fresh {
		return Empty(), errors.Join(err, s.Close())
	}
	return s, nil
}

// Open opens a database for writing, and creates it if there is none. It looks
// before it writes, so a file that is not ours is left as it was.
func Open(path string) (*Store, error) {
	if existing, err := OpenReadOnly(path); err == nil {
		if err := existing.Close(); err != nil {
			return nil, err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &Store{path: path}
	if err := s.connect(false); err != nil {
		return nil, err
	}
	err := s.update(func(tx transaction) error {
		for _, name := range []bucket{metaBucket, devicesBucket, fusionsBucket, toolchainsBucket, entriesBucket, trialsBucket, rangesBucket} {
			if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		return tx.put(metaBucket, formatKey, binary.AppendUvarint(nil, FormatVersion))
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) connect(readOnly bool) error {
	err := s.guard(func() (err error) {
		s.bolt, err = bolt.Open(s.path, 0o666, &bolt.Options{ReadOnly: readOnly, Timeout: lockPatience})
		return err
	})
	_, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is in use by another autotune: wait for it, or give another --db", s.path)
	case err == nil, fromSystem, errors.Is(err, ErrUnusable):
		return err
	}
	return s.unusable(err.Error())
}

// Close closes the file.
func (s *Store) Close() error {
	if s.bolt == nil {
		return nil
	}
	return s.bolt.Close()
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
			err = s.unusable(fmt.Sprint("it is damaged (", cause, ")"))
		}
	}()
	return f()
}

// view reads. f must not wait for anything: a long read stalls the writer.
func (s *Store) view(f func(transaction) error) error {
	if s.bolt == nil {
		return nil
	}
	return s.guard(func() error { return s.bolt.View(func(tx *bolt.Tx) error { return f(transaction{tx, s}) }) })
}

func (s *Store) update(f func(transaction) error) error {
	return s.guard(func() error { return s.bolt.Update(func(tx *bolt.Tx) error { return f(transaction{tx, s}) }) })
}
