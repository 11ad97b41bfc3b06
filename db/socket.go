package db

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/autotune-dev/autotune/fusion"
)

// bbolt lets one process write, and then no other read. So the writer listens on a
// socket beside the file, which only its owner can open.

// SocketPath is where the writer of a database listens.
func SocketPath(path string) string {
	const longestName = 80 // with the folder's descriptor, an address has 108 bytes
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if dir, name := filepath.Split(path); len(name) > longestName {
		path = dir + fusion.HashOf(name).String()
	}
	return path + ".sock"
}

// atSocket calls f with an address for the socket, however deep its folder lies.
func atSocket[T io.Closer](socket string, f func(address string) (T, error)) (result T, err error) {
	dir, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return result, err
	}
	defer dir.Close()
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
}

// Listen opens the socket of a database that is open for writing, until that is
// closed. It has the lock, so any socket that is there already is stale.
func (s *Store) Listen() (net.Listener, error) {
	socket := SocketPath(s.path)
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, fmt.Errorf("%s is in the way of the socket", socket)
	} else if err == nil {
		_ = os.Remove(socket) // if it stays, listening says so
	}
	// A socket's mode is that of the file that binding makes, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }), err)
	}}
	listener, err := atSocket(socket, func(address string) (net.Listener, error) {
		return config.Listen(context.Background(), "unix", address)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot listen at %s: %w", socket, err)
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	s.socket = socket
	return listener, nil
}

// dial refuses a socket that is neither this user's nor that of the file's owner.
func dial(ctx context.Context, path string) (net.Conn, error) {
	socket := SocketPath(path)
	owner := func(path string) int {
		if info, err := os.Stat(path); err == nil {
			return int(info.Sys().(*syscall.Stat_t).Uid)
		}
		return -1
	}
	if listener := owner(socket); listener != os.Geteuid() && listener != owner(path) {
		return nil, fmt.Errorf("nothing of the database's owner listens at %s", socket)
	}
	return atSocket(socket, func(address string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", address) })
}

// Shared reports whether a process that writes to a database is listening.
func Shared(path string) bool {
	connection, err := dial(context.Background(), path)
	return err == nil && connection.Close() == nil
}

// Origin is how a [Client] addresses the writer.
const Origin = "http://autotune"

// Client sends requests to the process that writes to a database.
func Client(path string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:           func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, path) },
		ResponseHeaderTimeout: 6 * Patience, // it may have been stopped, or be loading a large workload
		IdleConnTimeout:       time.Minute, MaxIdleConnsPerHost: 16, DisableCompression: true,
	}}
}
