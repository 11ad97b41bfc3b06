package scheduler

import (
	"math"
	"strings"
)

// Limits that every supported card shares.
const (
	// MinArch is the oldest compute capability that kernels are written for.
	MinArch = 80
	// ClusterArch is the first with clusters. A kernel must opt in to one of more
	// than PortableCluster blocks.
	ClusterArch, PortableCluster, MaxCluster = 90, 8, 16

	WarpSize              = 32
	VectorBytes           = 16 // the widest load or store
	MaxThreadsPerBlock    = 1024
	MaxRegistersPerThread = 255
	MaxStaticShared       = 48 << 10
	// ReservedShared is what the system takes of each block's shared memory.
	ReservedShared = 1 << 10
)

// MaxExtent is the greatest extent of a launch along a parallel binding.
func (b Binding) MaxExtent() int64 {
	return [...]int64{ThreadX: 1024, ThreadY: 1024, ThreadZ: 64, BlockX: math.MaxInt32, BlockY: 65535, Pass: math.MaxInt64}[b]
}

// Device is a kind of card, real or simulated.
type Device struct {
	Name      string `json:"name"`
	Simulated bool   `json:"simulated"`
	Arch      int    `json:"arch"` // the compute capability, times ten

	SMs            int `json:"sms"` // multiprocessors
	ThreadsPerSM   int `json:"threads_per_sm"`
	BlocksPerSM    int `json:"blocks_per_sm"`
	RegistersPerSM int `json:"registers_per_sm"`
	SharedPerSM    int `json:"shared_per_sm"`

	L2Bytes      int64   `json:"l2_bytes"`
	MemoryBytes  int64   `json:"memory_bytes"`
	BandwidthGBs float64 `json:"bandwidth_gb_s"` // the peak
	ClockMHz     float64 `json:"clock_mhz"`
}

// The simulated cards, with the published limits of the 80 GB SXM models.
var (
	H100 = Device{
		Name: "sim:h100", Simulated: true, Arch: 90,
		SMs: 132, ThreadsPerSM: 2048, BlocksPerSM: 32, RegistersPerSM: 64 << 10, SharedPerSM: 228 << 10,
		L2Bytes: 50 << 20, MemoryBytes: 80 << 30, BandwidthGBs: 3350, ClockMHz: 1980,
	}
	A100 = Device{
		Name: "sim:a100", Simulated: true, Arch: 80,
		SMs: 108, ThreadsPerSM: 2048, BlocksPerSM: 32, RegistersPerSM: 64 << 10, SharedPerSM: 164 << 10,
		L2Bytes: 40 << 20, MemoryBytes: 80 << 30, BandwidthGBs: 2039, ClockMHz: 1410,
	}
)

// Simulated lists the simulated cards.
var Simulated = []Device{H100, A100}

// IsSimulated reports whether a device's name is that of no real card.
func IsSimulated(name string) bool { return strings.HasPrefix(name, "sim:") }

// Registers are handed out in steps, from the quadrant that a warp runs in.
const registerStep, quadrants = 8, 4

// Resident is the number of blocks that one multiprocessor holds at a time,
// given a block's threads and shared bytes, and each thread's registers.
func (d Device) Resident(threads, registers, shared int) int {
	warps := CeilDiv(threads, WarpSize)
	perWarp := CeilDiv(max(registers, 1), registerStep) * registerStep * WarpSize
	return min(
		d.BlocksPerSM,
		d.ThreadsPerSM/WarpSize/warps,
		d.RegistersPerSM/quadrants/perWarp*quadrants/warps,
		d.SharedPerSM/(shared+ReservedShared),
	)
}

// ClusteredSMs is about the multiprocessors that clusters of a size can fill. A
// cluster lies within one group of them, and the groups have 16 or a few more.
func (d Device) ClusteredSMs(size int) int {
	if size <= 2 {
		return d.SMs
	}
	return max(d.SMs/MaxCluster, 1) * MaxCluster
}

// RegisterLimit is the most registers that a thread can have, if the given
// number of blocks is to be resident on a multiprocessor.
func (d Device) RegisterLimit(threads, blocks int) int {
	warps := CeilDiv(blocks*CeilDiv(threads, WarpSize), quadrants) // in each quadrant
	return min(d.RegistersPerSM/quadrants/warps/WarpSize/registerStep*registerStep, MaxRegistersPerThread)
}
