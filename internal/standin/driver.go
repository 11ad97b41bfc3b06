package standin

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/autotune-dev/autotune/measure/sim"
)

// status is a CUresult.
type status uint64

const (
	success             status = 0
	invalidValue        status = 1
	outOfMemory         status = 2
	notInitialized      status = 3
	noDevice            status = 100
	invalidDevice       status = 101
	invalidImage        status = 200
	invalidContext      status = 201
	invalidHandle       status = 400
	notFound            status = 500
	notReady            status = 600
	illegalAddress      status = 700
	outOfResources      status = 701
	misalignedAddress   status = 716
	launchFailed        status = 719
	cooperativeTooLarge status = 720
	notSupported        status = 801
	invalidClusterSize  status = 912
	unknown             status = 999
)

var statusNames = map[status]string{
	invalidValue: "INVALID_VALUE", outOfMemory: "OUT_OF_MEMORY", notInitialized: "NOT_INITIALIZED", noDevice: "NO_DEVICE",
	invalidDevice: "INVALID_DEVICE", invalidImage: "INVALID_IMAGE", invalidContext: "INVALID_CONTEXT", invalidHandle: "INVALID_HANDLE",
	notFound: "NOT_FOUND", notReady: "NOT_READY", illegalAddress: "ILLEGAL_ADDRESS", outOfResources: "LAUNCH_OUT_OF_RESOURCES",
	misalignedAddress: "MISALIGNED_ADDRESS", launchFailed: "LAUNCH_FAILED", cooperativeTooLarge: "COOPERATIVE_LAUNCH_TOO_LARGE",
	notSupported: "NOT_SUPPORTED", invalidClusterSize: "INVALID_CLUSTER_SIZE", unknown: "UNKNOWN",
}

// process is the driver's state in one process, which has one context and one stream.
type process struct {
	*Server
	id     int
	hang   func() // returns when the process has ended
	random *rand.Rand
	held   atomic.Int64

	started bool
	card    int // that has the context, or -1
	current map[uint64]bool
	// sticky is the error that has spoilt the context.
	sticky status

	buffers   []*sim.Buffer
	used      int64
	modules   map[uint64]*module
	functions map[uint64]*function
	events    map[uint64]*event
	handles   uint64
	stream    stream
}

// The first handles. Go takes them for pointers, and would reject a small one.
const (
	contextHandle = 0x7e00_0000_0000 + iota<<4
	streamHandle
	nvmlHandle
	firstHandle = 0x7e00_0001_0000
)

func newProcess(s *Server) *process {
	return &process{
		Server: s, random: rand.New(rand.NewPCG(1, 2)), card: -1, current: map[uint64]bool{}, handles: firstHandle,
		modules: map[uint64]*module{}, functions: map[uint64]*function{}, events: map[uint64]*event{},
	}
}

func (p *process) newHandle() uint64 {
	p.handles += 16
	return p.handles
}

type handler func(*process, *request) reply

// withoutContext is the calls that need none. The others are in withContext.
var withoutContext = map[string]handler{
	"cuDriverGetVersion": func(*process, *request) reply { return value(13000) },
	"cuDeviceGetCount":   func(p *process, _ *request) reply { return value(p.Cards) },
	"cuDeviceGet":        onCard(func(_ *process, r *request) reply { return value(r.Args[0]) }),
	"cuDeviceGetName":    onCard(func(*process, *request) reply { return text(Card.Name) }),
	"cuDeviceGetUuid":    onCard(func(_ *process, r *request) reply { return reply{data: []byte{15: byte(r.Args[0])}} }),
	"cuDeviceGetAttribute": onCard(func(p *process, r *request) reply {
		if v, known := attributes[r.Args[1]]; known {
			return value(v)
		}
		return p.refuse(invalidValue, "an attribute that the stand-in does not have")
	}),
	"cuDevicePrimaryCtxRetain": onCard(func(p *process, r *request) reply {
		if p.card >= 0 && p.card != int(r.Args[0]) {
			return p.refuse(notSupported, "a worker opens one card")
		}
		p.card = int(r.Args[0])
		return value(contextHandle)
	}),
	"cuCtxSetCurrent": func(p *process, r *request) reply {
		p.current[r.Thread] = r.Args[0] == contextHandle && p.card >= 0
		return reply{}
	},
}

var withContext = map[string]handler{
	"cuMemGetInfo": (*process).memoryInfo, "cuMemAlloc": (*process).allocate, "cuMemFree": (*process).free,
	"cuMemHostAlloc": (*process).allocateGate, "cuMemHostGetDevicePointer": (*process).mapGate,
	"cuMemcpyHtoD": (*process).upload, "cuMemcpyDtoH": (*process).download,
	"cuMemcpyDtoDAsync": onStream((*process).copyOnCard), "cuMemsetD8Async": onStream((*process).fill),

	"cuStreamCreate": (*process).createStream, "cuStreamSynchronize": onStream((*process).synchronize),
	"cuStreamWaitValue32": onStream((*process).waitAtGate),
	"cuEventCreate":       (*process).createEvent, "cuEventRecord": onStream((*process).record),
	"cuEventSynchronize": (*process).awaitEvent, "cuEventElapsedTime": (*process).elapsed,

	"cuModuleLoadData": (*process).load, "cuModuleUnload": (*process).unload, "cuModuleGetFunction": (*process).findFunction,
	"cuFuncSetAttribute": (*process).setAttribute, "parameterSizes": (*process).parameterSizes,
	"cuLaunchKernelEx": onStream((*process).launch),
}

// attributes is by CUdevice_attribute.
var attributes = map[uint64]int{
	13: int(Card.ClockMHz * 1000), 16: Card.SMs, 36: int(Card.BandwidthGBs * 1e6 / 2 / 64), 37: 64 * 8, 38: int(Card.L2Bytes),
	39: Card.ThreadsPerSM, 75: Card.Arch / 10, 76: Card.Arch % 10, 81: Card.SharedPerSM, 82: Card.RegistersPerSM, 106: Card.BlocksPerSM,
}

func onCard(h handler) handler {
	return func(p *process, r *request) reply {
		if r.Args[0] >= uint64(p.Cards) {
			return p.refuse(invalidDevice, "there is no such card")
		}
		return h(p, r)
	}
}

func (p *process) call(r *request) reply {
	var gone bool
	p.locked(func() { gone = p.gone })
	p.stream.gate = uint32(r.Gate)
	switch {
	case r.name == "cuGetErrorName":
		return text("CUDA_ERROR_" + statusNames[status(r.Args[0])])
	case strings.HasPrefix(r.name, "nvml"):
		return p.nvml(r)
	case r.name == "cuInit" && gone:
		return reply{status: noDevice}
	case r.name == "cuInit":
		p.started = true
		return reply{}
	case gone:
		return reply{status: unknown}
	case !p.started:
		return p.refuse(notInitialized, r.name+" before cuInit")
	case withoutContext[r.name] != nil:
		return withoutContext[r.name](p, r)
	case !p.current[r.Thread]:
		return p.refuse(invalidContext, r.name+" on a thread with no current context")
	case p.sticky != success:
		return reply{status: p.sticky}
	}
	return withContext[r.name](p, r)
}

// nvml's statuses are nvmlReturn_t.
func (p *process) nvml(r *request) reply {
	const noSuchCard, tooSmall, thermalSlowdown, idle = 6, 7, 0x20, 0x1
	switch r.name {
	case "nvmlSystemGetDriverVersion":
		return text("stand-in")
	case "nvmlDeviceGetHandleByUUID":
		if string(r.data) != fmt.Sprintf("GPU-00000000-0000-0000-0000-%012x", p.card) {
			return reply{status: noSuchCard}
		}
		return value(nvmlHandle)
	case "nvmlDeviceGetCurrentClocksEventReasons":
		throttled := false
		if p.Throttled != nil {
			p.locked(func() { throttled = p.Throttled() })
		}
		if throttled {
			return value(thermalSlowdown)
		}
		return value(idle)
	case "nvmlDeviceGetComputeRunningProcesses":
		others := 0
		if p.Others != nil {
			p.locked(func() { others = p.Others() })
		}
		answer := value(1 + others)
		if r.Args[1] < answer.values[0] {
			answer.status = tooSmall
		}
		return answer
	}
	return reply{}
}
