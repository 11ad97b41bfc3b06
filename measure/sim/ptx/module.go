// Package ptx is the simulator's second loader. It runs the PTX that NVRTC makes
// of our kernels, and so checks the CUDA printer, its helpers and their inline
// assembly. Each instruction means what the PTX ISA says; one that is not known
// here is an error.
//
// Of this module it imports sim, nvrtc, and what they import.
package ptx

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/lowering/cuda"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/measure/sim"
)

// Kernel is an entry point.
type Kernel struct {
	Parameters []Parameter
	// MaxThreads and MinResident are its launch bounds.
	MaxThreads, MinResident int
	SharedBytes             int
	// Cluster is its cluster's extents along x and y, if it has one.
	Cluster [2]int
	// Waits reports whether it polls memory that other blocks write.
	Waits bool

	body string
}

// Parameter is a parameter of a kernel.
type Parameter struct {
	Name  string
	Bytes int
}

var (
	comment   = regexp.MustCompile(`//.*`)
	header    = regexp.MustCompile(`^\s*(\w+)\s*\(([^)]*)\)([^{]*)\{`)
	parameter = regexp.MustCompile(`\.param \.[a-z](8|16|32|64)(?: \.\w+| \d+)* (\w+)`)
	bound     = regexp.MustCompile(`\.(maxntid|minnctapersm) (\d+)`)
	cluster   = regexp.MustCompile(`\.reqnctapercluster (\d+), (\d+)`)
	array     = regexp.MustCompile(`\.shared \.align (\d+) \.[a-z](\d+) (\w+)(?:\[(\d+)\])?`)
)

func sharedArray(match []string) sim.Array {
	const widestUnit = 4 // the compiler may align an array for wider accesses than it always makes
	return sim.Array{Name: match[3], Bytes: digits(match[2]) / 8 * max(digits(match[4]), 1), Unit: min(digits(match[1]), widestUnit)}
}

// Parse finds the kernels of a module, by name.
func Parse(text string) (map[string]*Kernel, error) {
	kernels := map[string]*Kernel{}
	for _, entry := range strings.Split(comment.ReplaceAllString(text, ""), ".visible .entry")[1:] {
		parts := header.FindStringSubmatch(entry)
		end := strings.LastIndexByte(entry, '}')
		if parts == nil || end < len(parts[0]) {
			return nil, fmt.Errorf("PTX: cannot read the entry that begins %.40q", entry)
		}
		k := &Kernel{body: entry[len(parts[0]):end], MinResident: 1}
		for _, p := range parameter.FindAllStringSubmatch(parts[2], -1) {
			k.Parameters = append(k.Parameters, Parameter{p[2], digits(p[1]) / 8})
		}
		for _, b := range bound.FindAllStringSubmatch(parts[3], -1) {
			*map[string]*int{"maxntid": &k.MaxThreads, "minnctapersm": &k.MinResident}[b[1]] = digits(b[2])
		}
		if c := cluster.FindStringSubmatch(parts[3]); c != nil {
			k.Cluster = [2]int{digits(c[1]), digits(c[2])}
		}
		for _, declared := range array.FindAllStringSubmatch(k.body, -1) {
			k.SharedBytes += sharedArray(declared).Bytes
		}
		k.Waits = strings.Contains(k.body, "ld.volatile")
		kernels[parts[1]] = k
	}
	return kernels, nil
}

// digits reads what a pattern has matched as \d*.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// Loader compiles each kernel for a compute capability, and loads its PTX.
func Loader(compiler *nvrtc.Cache, arch int) sim.Loader {
	return func(k *kir.Kernel, launch kir.Launch, stage int) (*sim.Program, error) {
		source := cuda.Print(k)
		binaries, err := compiler.Kernels(arch, source)
		if err != nil {
			return nil, err
		}
		kernels, err := Parse(binaries[0].PTX)
		if err != nil {
			return nil, err
		}
		var args []uint64
		for i := range k.Buffers {
			args = append(args, sim.GlobalAddress(i))
		}
		for _, value := range launch.Values {
			args = append(args, value.Bits)
		}
		return kernels[source.Entry(stage)].Bind(args, launch.Stages[stage].StagingBytes)
	}
}
