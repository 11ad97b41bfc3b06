package standin

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
	"syscall"

	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/measure/sim/ptx"
	"github.com/autotune-dev/autotune/scheduler"
)

type module struct {
	kernels   map[string]*ptx.Kernel
	resources map[string]nvrtc.Resources
	functions map[string]uint64
}

type function struct {
	*ptx.Kernel
	name      string
	registers int
	launched  bool
	timed     int
	micros    map[[3]int]float64 // by grid

	dynamicShared int  // the most that it has opted in to, if above the default
	largeClusters bool // whether it has opted in to more than the portable size
}

func (p *process) load(r *request) reply {
	program := &nvrtc.Binary{PTX: string(bytes.TrimSuffix(r.data, []byte{0}))}
	if bytes.HasPrefix(r.data, []byte(elf.ELFMAG)) {
		if program = p.Programs.WithImage(r.data); program == nil {
			return p.refuse(invalidImage, "a cubin that NVRTC did not make")
		}
	}
	kernels, err := ptx.Parse(program.PTX)
	if err != nil || len(kernels) == 0 {
		return p.refuse(invalidImage, "an image with no kernel")
	}
	handle := p.newHandle()
	p.modules[handle] = &module{kernels, program.Resources, map[string]uint64{}}
	p.held.Add(1)
	return value(handle)
}

func (p *process) unload(r *request) reply {
	m := p.modules[r.Args[0]]
	if m == nil || len(p.stream.queue) > 0 {
		return p.refuse(invalidHandle, "unloading a module that is not loaded, or that may be running")
	}
	for _, handle := range m.functions {
		delete(p.functions, handle)
	}
	delete(p.modules, r.Args[0])
	p.held.Add(-1)
	return reply{}
}

func (p *process) findFunction(r *request) reply {
	m, name := p.modules[r.Args[0]], string(r.data)
	if m == nil || m.kernels[name] == nil {
		return p.refuse(notFound, "no loaded module has "+name)
	}
	if m.functions[name] == 0 {
		m.functions[name] = p.newHandle()
		p.functions[m.functions[name]] = &function{Kernel: m.kernels[name], name: name, registers: m.resources[name].Registers, micros: map[[3]int]float64{}}
	}
	return value(m.functions[name])
}

const noFunction = "a function of no loaded module"

func (p *process) setAttribute(r *request) reply {
	const maxDynamicShared, nonPortableClusterSize = 8, 14 // CUfunction_attribute
	switch f, v := p.functions[r.Args[0]], int(r.Args[2]); {
	case f == nil:
		return p.refuse(invalidHandle, noFunction)
	case r.Args[1] == maxDynamicShared && v <= Card.SharedPerSM-scheduler.ReservedShared:
		f.dynamicShared = v
	case r.Args[1] == nonPortableClusterSize:
		f.largeClusters = v != 0
	default:
		return p.refuse(invalidValue, "an attribute or a value that the card does not have")
	}
	return reply{}
}

func (p *process) parameterSizes(r *request) (answer reply) {
	f := p.functions[r.Args[0]]
	if f == nil {
		return p.refuse(invalidHandle, noFunction)
	}
	for _, parameter := range f.Parameters {
		answer.data = append(answer.data, byte(parameter.Bytes))
	}
	return answer
}

// geometry is the shape of a launch.
type geometry struct {
	grid, block, cluster [3]int
	dynamicShared        int
	cooperative          bool
}

func volume(extents [3]int) int { return extents[0] * extents[1] * extents[2] }

// check holds a launch to the driver's rules.
func (g geometry) check(f *function) (status, string) {
	mostBlocks := [3]int64{scheduler.BlockX.MaxExtent(), scheduler.BlockY.MaxExtent(), scheduler.BlockY.MaxExtent()}
	for i := range 3 {
		switch {
		case g.grid[i] < 1 || int64(g.grid[i]) > mostBlocks[i]:
			return invalidValue, "a grid beyond the limits"
		case g.block[i] < 1 || int64(g.block[i]) > (scheduler.ThreadX+scheduler.Binding(i)).MaxExtent():
			return invalidValue, "a block beyond the limits"
		case g.cluster[i] > 0 && g.grid[i]%g.cluster[i] != 0:
			return invalidClusterSize, "a cluster that does not divide the grid"
		}
	}
	threads, shared := volume(g.block), f.SharedBytes+g.dynamicShared
	resident := Card.Resident(threads, f.registers, shared)
	switch cluster := volume(g.cluster); {
	case threads > scheduler.MaxThreadsPerBlock || f.MaxThreads > 0 && threads > f.MaxThreads:
		return invalidValue, "more threads than the kernel's launch bounds"
	case shared > scheduler.MaxStaticShared && (g.dynamicShared == 0 || g.dynamicShared > f.dynamicShared):
		return invalidValue, "over 48 KB of shared memory without opting in"
	case resident == 0:
		return outOfResources, "a block that does not fit on a multiprocessor"
	case cluster > scheduler.MaxCluster || cluster > scheduler.PortableCluster && !f.largeClusters:
		return invalidClusterSize, "a cluster larger than the kernel has opted in to"
	case g.cooperative && volume(g.grid) > resident*Card.SMs:
		return cooperativeTooLarge, "a cooperative grid that cannot all be resident"
	case f.Waits && !g.cooperative:
		return launchFailed, "a kernel whose blocks wait for each other, launched as if they did not"
	}
	return success, ""
}

func (p *process) launch(r *request) reply {
	f := p.functions[r.Args[1]]
	if f == nil {
		return p.refuse(invalidHandle, noFunction)
	}
	g := geometry{dynamicShared: int(r.Args[8]), cooperative: r.Args[9] != 0}
	for i := range 3 {
		g.grid[i], g.block[i], g.cluster[i] = int(r.Args[2+i]), int(r.Args[5+i]), int(uint8(r.Args[10]>>(8*i)))
	}
	if f.Cluster != [2]int{} {
		g.cluster = [3]int{f.Cluster[0], f.Cluster[1], 1}
	}
	if code, rule := g.check(f); code != success {
		return p.refuse(code, rule)
	}
	if !f.launched && p.stream.stalled() {
		return p.refuse(launchFailed, "a kernel's first launch behind a shut gate, where loading it may never end")
	}
	f.launched = true
	l := Launch{Card: p.card, Kernel: f.name, Timed: p.stream.timing}
	for word := range slices.Chunk(r.data, 8) {
		l.Args = append(l.Args, binary.NativeEndian.Uint64(word))
	}
	fault := None
	if p.Inject != nil {
		p.locked(func() { fault = p.Inject(l) })
	}
	if fault == NoMemory {
		return reply{status: outOfMemory}
	}
	return p.enqueue(work{run: func() { p.sticky = p.execute(f, g, l, fault) }})
}

func (p *process) execute(f *function, g geometry, l Launch, fault Fault) status {
	switch fault {
	case IllegalAccess:
		return illegalAddress
	case Hang:
		p.hang()
		return unknown
	case Kill:
		_ = syscall.Kill(p.id, syscall.SIGKILL)
		return unknown
	case Vanish:
		p.locked(func() { p.gone = true })
		return unknown
	}
	const noise, runEvery = 0.01, 251
	if f.timed++; l.Timed && f.micros[g.grid] > 0 && f.timed%runEvery != 0 {
		p.stream.micros += f.micros[g.grid] * (1 + noise*p.random.Float64())
		return success
	}
	program, err := f.Bind(l.Args, g.dynamicShared)
	if err != nil {
		return p.refuse(launchFailed, err.Error()).status
	}
	m := &sim.Machine{Device: Card, Program: program, Grid: g.grid, Block: g.block, MinResident: f.MinResident, Buffers: p.buffers}
	m.Cluster, m.Cooperative, m.Parts = f.Cluster, g.cooperative, g.grid[1]
	if err = m.Run(p.random.Uint64()); err == nil && f.micros[g.grid] == 0 {
		var profile sim.Profile
		profile, err = m.Profile()
		f.micros[g.grid] = profile.Micros
	}
	if caught, ok := errors.AsType[*sim.Fault](err); ok {
		code := map[sim.FaultKind]status{sim.OutOfBounds: illegalAddress, sim.Misaligned: misalignedAddress}[caught.Kind]
		return p.refuse(cmp.Or(code, launchFailed), f.name+": "+caught.Error()).status
	}
	p.stream.micros += f.micros[g.grid]
	if fault == None {
		return success
	}
	// A candidate of one input has its output second, with a guard before it.
	if around := p.span(l.Args[1]-1, 5); len(around) > 0 {
		around[map[Fault]int{StrayWrite: 0, WrongResult: 4}[fault]] ^= 0x10
	}
	return success
}
