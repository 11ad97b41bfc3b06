// Package standin is a CUDA driver for tests. shim/shim.c is loaded in place of
// libcuda.so.1 and forwards each call here, where the simulator runs the PTX. It
// holds its callers to the driver's documented rules, and injects faults.
//
// Only tests and the GPU kit's rehearsal use it.
package standin

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/scheduler"
)

// Card is small, so that a test fills it quickly. Its name marks every time
// that it gives as simulated.
var Card = scheduler.Device{
	Name: "sim:stand-in driver", Simulated: true, Arch: 90,
	SMs: 4, ThreadsPerSM: 2048, BlocksPerSM: 32, RegistersPerSM: 64 << 10, SharedPerSM: 228 << 10,
	L2Bytes: 64 << 10, MemoryBytes: 256 << 20, BandwidthGBs: 128, ClockMHz: 1000,
}

// Fault is something to go wrong with a launch.
type Fault uint8

// The faults.
const (
	None          Fault = iota
	IllegalAccess       // which spoils the context
	Hang
	Kill // the calling process
	NoMemory
	WrongResult // a bit of the first output changes
	StrayWrite  // to the byte before the first output
	Vanish      // the card is gone for every process
)

// Launch is a launch, as a test sees it.
type Launch struct {
	Card   int
	Kernel string
	Args   []uint64
	// Timed reports whether it lies between two events. Few such launches are run:
	// the rest only take the time that the simulator estimates.
	Timed bool
}

// Server is the driver, for any number of processes.
type Server struct {
	Cards int
	// Programs is where the PTX of a cubin is found.
	Programs *nvrtc.Cache
	// Inject, if not nil, sees every launch. Calls do not overlap.
	Inject func(Launch) Fault
	// Throttled and Others, if not nil, give what NVML reports: whether the clock is
	// held down, and the number of other processes. Calls do not overlap.
	Throttled func() bool
	Others    func() int

	mutex     sync.Mutex
	gone      bool
	broken    []string
	processes map[int]*process
}

// Broken lists the rules that callers have broken.
func (s *Server) Broken() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.broken)
}

// Held counts the processes that are connected, and their buffers and modules.
func (s *Server) Held() (processes, objects int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, p := range s.processes {
		objects += int(p.held.Load())
	}
	return len(s.processes), objects
}

// Serve answers connections until the listener is closed.
func (s *Server) Serve(listener net.Listener) {
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		go s.converse(connection)
	}
}

// header and reply mirror the shim's structs.
type header struct {
	Name                         [48]byte
	Process, Thread, Gate, Bytes uint64
	Args                         [12]uint64
}

type request struct {
	header
	name string
	data []byte
}

type reply struct {
	status status
	values [2]uint64
	data   []byte
}

func value[T ~int | ~int64 | ~uint64](v T) reply { return reply{values: [2]uint64{uint64(v)}} }

func text(s string) reply { return reply{data: append([]byte(s), 0)} }

func (s *Server) converse(connection net.Conn) {
	defer connection.Close()
	p := newProcess(s)
	p.hang = func() { _, _ = io.Copy(io.Discard, connection) }
	defer s.locked(func() { delete(s.processes, p.id) })
	for {
		var r request
		if binary.Read(connection, binary.NativeEndian, &r.header) != nil {
			return
		}
		r.data = make([]byte, r.Bytes)
		if _, err := io.ReadFull(connection, r.data); err != nil {
			return
		}
		// The header gives some functions a version: cuMemAlloc_v2.
		r.name, _, _ = strings.Cut(string(bytes.TrimRight(r.Name[:], "\x00")), "_v")
		if p.id == 0 {
			p.id = int(r.Process)
			s.locked(func() {
				if s.processes == nil {
					s.processes = map[int]*process{}
				}
				s.processes[p.id] = p
			})
		}
		answer := p.call(&r)
		message, _ := binary.Append(nil, binary.NativeEndian, [4]uint64{uint64(answer.status), uint64(len(answer.data)), answer.values[0], answer.values[1]})
		if _, err := connection.Write(append(message, answer.data...)); err != nil {
			return
		}
	}
}

func (s *Server) locked(f func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	f()
}

// refuse notes a broken rule, and fails the call as the driver would.
func (s *Server) refuse(code status, rule string) reply {
	s.locked(func() { s.broken = append(s.broken, fmt.Sprintf("%s: %s", statusNames[code], rule)) })
	return reply{status: code}
}
