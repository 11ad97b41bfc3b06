// Package gzfile opens files that may be gzipped, whatever their names.
//
// It imports no other package of this module.
package gzfile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

// File reads a file's content, uncompressed.
type File struct {
	*bufio.Reader
	io.Closer
}

// Open opens a file. Reading fails beyond the limit on its uncompressed bytes.
func Open(path string, limit int64) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	raw := bufio.NewReader(file)
	var content io.Reader = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		if content, err = gzip.NewReader(raw); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
		}
	}
	return &File{bufio.NewReader(&limited{Reader: content, limit: limit}), file}, nil
}

// limited fails at its limit, where an [io.LimitedReader] would seem to end.
type limited struct {
	io.Reader
	read, limit int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.read += int64(n); l.read > l.limit {
		return 0, fmt.Errorf("it holds more than %d MiB", l.limit>>20)
	}
	return n, err
}
