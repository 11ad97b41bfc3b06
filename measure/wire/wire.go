// Package wire is the protocol between autotune and a GPU worker: gob, on two
// pipes. The worker says [Hello], then answers each [Request] with a [Response].
// It knows of code, memory and launches, and nothing of fusions.
//
// It imports no other package of this module.
package wire

import "encoding/gob"

// Version changes with the protocol. Both commands come from one build.
const Version = 3

// The worker's file descriptors. Standard output will not do: the driver's
// bindings print to it.
const (
	RequestFD  = 3
	ResponseFD = 4
)

// Hello describes the worker's card, or says why there is none.
type Hello struct {
	Version int
	Err     *Error
	Card    Card
}

// Card is what the driver says of a card.
type Card struct {
	Name, Driver string
	Major, Minor int

	SMs, ThreadsPerSM, BlocksPerSM, RegistersPerSM, SharedPerSM int
	L2Bytes, ClockKHz, MemoryClockKHz, BusBits                  int
	TotalBytes, FreeBytes                                       int64
	// Watched reports whether NVML knows the card, and so fills in [Conditions].
	Watched bool
	// Others is the number of other processes that used it when it was opened.
	Others int
}

// Request is steps to take in order, on one stream. The first to fail ends it.
type Request struct{ Steps []Step }

// Response comes when the card has finished a request.
type Response struct {
	Err     *Error
	Data    [][]byte    // for each Download
	Samples [][]float64 // for each Time: microseconds a launch
	Conditions
}

// Conditions is what disturbed a request's samples.
type Conditions struct {
	Throttled bool
	// Others is the number of other processes that use the card.
	Others int
}

// Error is a failed call of the driver.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Code is a CUresult.
type Code int

// The codes that are a kernel's doing, and not the machine's.
const (
	InvalidValue         Code = 1
	OutOfMemory          Code = 2
	IllegalAddress       Code = 700
	LaunchOutOfResources Code = 701
	HardwareStackError   Code = 714
	IllegalInstruction   Code = 715
	MisalignedAddress    Code = 716
	InvalidAddressSpace  Code = 717
	InvalidPC            Code = 718
	LaunchFailed         Code = 719
	CooperativeTooLarge  Code = 720
	InvalidClusterSize   Code = 912
)

// Handle names a buffer or a module. The client chooses it; 0 is none.
type Handle int

// Span is a range of a buffer.
type Span struct {
	Buffer        Handle
	Offset, Bytes int64
}

// Step is one of the types below.
type Step interface{ step() }

// The steps.
type (
	// Alloc makes a buffer.
	Alloc struct {
		Buffer Handle
		Bytes  int64
	}
	// Load makes a module of a cubin, or of PTX that ends in a zero byte.
	Load struct {
		Module Handle
		Image  []byte
	}
	// Release frees a buffer or a module.
	Release struct{ Handle Handle }
	// Fill sets every byte of a span.
	Fill struct {
		Span
		Value byte
	}
	// Copy copies a span to a later offset of its buffer.
	Copy struct {
		Span
		To int64
	}
	// Upload writes data at the start of a span.
	Upload struct {
		Span
		Data []byte
	}
	// Download adds a span to the response.
	Download struct{ Span }
	// Launch zeroes a span, then runs the stages of a kernel.
	Launch struct {
		Module Handle
		Stages []Stage
		Zero   Span
		Args   []Arg
		// Slot picks the copy of each tensor.
		Slot int64
	}
	// Time takes Samples samples of Count launches each, or of fewer if the kernel
	// is slow, after a warm-up. Each launch takes the next of Slots slots.
	Time struct {
		Launch         Launch
		Slots          int64
		Count, Samples int
		WarmUpMicros   float64
	}
)

// Stage is one entry point of a kernel, with its geometry.
type Stage struct {
	Entry       string
	Grid, Block [3]int
	// SharedBytes is its dynamic shared memory.
	SharedBytes               int
	Cooperative, LargeCluster bool
}

// Arg is a kernel's argument: the address Offset + Slot*Stride in a buffer, or,
// with no buffer, the value Bits.
type Arg struct {
	Buffer         Handle
	Offset, Stride int64
	Bits           uint64
}

func (Alloc) step()    {}
func (Load) step()     {}
func (Release) step()  {}
func (Fill) step()     {}
func (Copy) step()     {}
func (Upload) step()   {}
func (Download) step() {}
func (Launch) step()   {}
func (Time) step()     {}

func init() {
	for _, step := range []Step{Alloc{}, Load{}, Release{}, Fill{}, Copy{}, Upload{}, Download{}, Launch{}, Time{}} {
		gob.Register(step)
	}
}
