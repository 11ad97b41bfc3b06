// Package sim is a SIMT machine that runs a warp at a time. It proves kernels
// right without a GPU, counts what sets their speed, and estimates their time.
//
// Of this module it imports the compiler, measure and oracle.
package sim

import (
	"github.com/autotune-dev/autotune/scheduler"
)

// Lanes is one register across a warp. Each lane holds an element's bits in its
// low end, with the rest zero.
type Lanes [scheduler.WarpSize]uint64

// Reg names a register if it is positive and a constant if it is negative. The
// zero Reg is no operand.
type Reg int32

// Function computes d from up to three operands, lane by lane. d may be one of them.
type Function func(d, a, b, c *Lanes)

// Kind is the class of an instruction.
type Kind uint8

// The kinds of instruction. An address is Src[0] + Offset.
const (
	Compute   Kind = iota // Dst[0] = Function(Src)
	Position              // Dst[0] = the thread's or block's index along Binding
	Load                  // Dst = consecutive elements of Size bytes
	Store                 // Src[1:] to consecutive elements of Size bytes
	AtomicAdd             // Src[1] to a 32-bit word; Dst[0] = its old value
	Shuffle               // Dst[0] = Src[0] of the lane whose number is this one's XOR Src[1]
	Copy                  // starts to copy Src[2] bytes to the 16 of shared memory at Src[1]
	Commit                // ends a group of copies
	Await                 // waits until at most Trips groups are unfinished
	Fence
	Barrier
	Branch // to Target
	Exit
	Loop // Dst[0] = 0, at the head of a loop of Trips trips
	Next // Dst[0]++, and to Target unless that makes Trips
)

// Instr is an instruction.
type Instr struct {
	Kind     Kind
	Function Function
	Dst, Src []Reg
	// The instruction runs in the lanes where Guard is true, or false if Unless.
	Guard  Reg
	Unless bool

	Shared    bool // whether the address is in shared memory
	Volatile  bool // whether a load is one that waits for another block
	Cached    bool // whether a load goes through a cache that other threads' writes do not reach
	Streaming bool // whether the caches give up what it touches first
	Cluster   bool // whether a barrier is the cluster's
	Relaxed   bool // whether it then orders no accesses between blocks
	Size      int
	Offset    int64

	Binding scheduler.Binding
	Target  int
	Trips   int64

	// Cost is the number of the card's instructions that this one stands for.
	Cost int
}

// Array is an array in shared memory.
type Array struct {
	Name        string
	Bytes, Unit int // Unit is the size of the smallest access
}

// Program is a kernel as the machine runs it, with its arguments bound.
type Program struct {
	Code   []Instr
	Shared []Array
	// Registers estimates the 32-bit registers that a thread of the card needs.
	Registers int

	constants []*Lanes
	slots     int // the machine's registers
}

// SharedBytes is the shared memory of a block.
func (p *Program) SharedBytes() (total int) {
	for _, a := range p.Shared {
		total += a.Bytes
	}
	return total
}

// Each array and buffer lies alone in a vast range of addresses, so that an
// access out of bounds never lands in another.
const (
	sharedShift = 19
	globalShift = 44
)

// GlobalAddress is the address of the i-th buffer of a launch.
func GlobalAddress(i int) uint64 { return uint64(i+1) << globalShift }

// Assembler builds a program, with as many registers as it likes.
type Assembler struct {
	Program
	widths   []int // of each register, in 32-bit words
	interned map[uint64]Reg
}

// NewReg makes a register that takes so many 32-bit registers of the card.
func (a *Assembler) NewReg(words int) Reg {
	a.widths = append(a.widths, words)
	return Reg(len(a.widths))
}

// Const is an operand that has the same bits in every lane.
func (a *Assembler) Const(bits uint64) Reg {
	if r, ok := a.interned[bits]; ok {
		return r
	}
	if a.interned == nil {
		a.interned = map[uint64]Reg{}
	}
	lanes := new(Lanes)
	for i := range lanes {
		lanes[i] = bits
	}
	a.constants = append(a.constants, lanes)
	a.interned[bits] = Reg(-len(a.constants))
	return a.interned[bits]
}

func (p *Program) constant(r Reg) *Lanes { return p.constants[-r-1] }

// NewArray adds an array to shared memory, and returns its address.
func (a *Assembler) NewArray(array Array) uint64 {
	a.Shared = append(a.Shared, array)
	return uint64(len(a.Shared)) << sharedShift
}

// Emit appends an instruction and returns its index.
func (a *Assembler) Emit(in Instr) int {
	a.Code = append(a.Code, in)
	return len(a.Code) - 1
}
