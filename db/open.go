package db

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Patience is how long to wait for a process that has the file and does not share it.
var Patience = 10 * time.Second

// ErrInUse says that another process is writing to the file.
var ErrInUse = errors.New("in use by another process")

// errLocked is a failure that may pass.
var errLocked = errors.New("locked")

// patiently tries until the file is not locked.
func patiently(path string, try func() (*Store, error)) (*Store, error) {
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		if s, err := try(); !errors.Is(err, errLocked) {
			return s, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%s is %w, which is reading it, is another user's, or is on another host: wait for it, or give another --db", path, ErrInUse)
		}
	}
}

// OpenReadOnly opens an existing database, which may be on a read-only medium. If
// another autotune is writing to it, records come through that one's socket.
func OpenReadOnly(path string) (*Store, error) { return openShared(path, openFile) }

func openShared(path string, open func(string) (*Store, error)) (*Store, error) {
	return patiently(path, func() (*Store, error) {
		s, err := open(path)
		if errors.Is(err, errLocked) && Shared(path) {
			return &Store{path: path, remote: &remote{path: path, client: Client(path)}}, nil
		}
		return s, err
	})
}

// openFile opens the file itself, to read it.
func openFile(path string) (*Store, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is %w: it is not a file", path, ErrUnusable)
	case info.Size() == 0:
		return Empty(path), nil
	}
	s := &Store{path: path}
	if err := s.connect(bolt.Options{ReadOnly: true}); err != nil {
		return nil, err
	}
	fresh := false
	err = s.view(func(tx transaction) error {
		if s.truncated(tx) {
			return s.damaged("it is truncated")
		}
		if first, _ := tx.Cursor().First(); first == nil {
			fresh = true
			return nil
		}
		return tx.checkFormat()
	})
	if err != nil || fresh {
		return Empty(path), errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) truncated(tx transaction) bool {
	info, err := s.file.Stat()
	return err != nil || tx.Size() > info.Size()
}

// Open opens a database for writing, and creates it if there is none. It looks
// before it writes, so a file that is not ours is left as it was.
func Open(path string) (*Store, error) { return openExclusive(path, openWritable) }

func openExclusive(path string, open func(string) (*Store, error)) (*Store, error) {
	return patiently(path, func() (*Store, error) {
		s, err := open(path)
		if errors.Is(err, errLocked) && Shared(path) {
			return nil, fmt.Errorf("%s is %w: `autotune status` says what that is doing, and `autotune serve` queues jobs", path, ErrInUse)
		}
		return s, err
	})
}

func openWritable(path string) (*Store, error) {
	existing, err := openFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = create(path, nil, os.Link)
	} else if err == nil {
		err = existing.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return initialize(path)
}

func initialize(path string) (*Store, error) {
	s := &Store{path: path}
	if err := s.connect(bolt.Options{}); err != nil {
		return nil, err
	}
	err := s.update(func(tx transaction) error {
		for _, name := range buckets {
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

// create makes a database beside a path, and places it there once it is whole.
func create(path string, fill func(*Store) error, place func(from, to string) error) error {
	path = followLinks(path)
	folder, _ := filepath.Split(path)
	draft := fmt.Sprintf("%s.autotune-%s.tmp", folder, rand.Text())
	defer os.Remove(draft)
	s, err := initialize(draft)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: failure.Op, Path: path, Err: failure.Err}
	} else if err != nil {
		return err
	}
	if s.bolt.NoSync = true; fill != nil {
		err = fill(s)
	}
	if err := errors.Join(err, s.bolt.Sync(), s.Close()); err != nil {
		return err
	}
	if err := place(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(folder + ".")
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// followLinks finds where a path leads, though nothing be there yet. It cleans nothing:
// after a link to a folder, ".." is not the folder that the link is in.
func followLinks(path string) string {
	const mostLinks = 40 // as for the kernel, which refuses more
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target
		}
		path = target
	}
	return path
}

// connect does not wait for the lock.
func (s *Store) connect(options bolt.Options) error {
	options.Timeout = time.Nanosecond
	options.OpenFile = func(name string, flag int, mode os.FileMode) (file *os.File, err error) {
		s.file, err = os.OpenFile(name, flag, mode)
		return s.file, err
	}
	err := s.guard(func() (err error) {
		s.bolt, err = bolt.Open(s.path, 0o666, &options)
		return err
	})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return errLocked
	case errors.Is(err, ErrUnusable):
		_ = s.file.Close() // bbolt panicked, and still has the lock
		return err
	case fromSystem:
		return err
	case err != nil:
		return s.unusable(err.Error())
	}
	if s.replaced() {
		return errors.Join(errLocked, s.Close())
	}
	return nil
}

// ErrDisplaced says that what a writer would store could no longer be found.
var ErrDisplaced = errors.New("was moved, removed or replaced while it was open")

// CheckPlace fails if a file that is open for writing no longer has its name.
func (s *Store) CheckPlace() error {
	if s.replaced() {
		return fmt.Errorf("%s %w", s.path, ErrDisplaced)
	}
	return nil
}

// replaced reports whether the file that is open has lost its name, as to a merge.
func (s *Store) replaced() bool {
	opened, _ := s.file.Stat()
	named, err := os.Stat(s.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(opened, named)
}
