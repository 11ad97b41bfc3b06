// Package nvrtc compiles CUDA with NVIDIA's run-time compiler, which it loads
// without cgo, and keeps what it has compiled on disk.
//
// Of this module it imports fusion and the CUDA printer.
package nvrtc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
)

// Install says how to get NVRTC.
const Install = "install the CUDA toolkit 12.4 or later (or `micromamba install -c conda-forge cuda-nvrtc`), " +
	"then set CUDA_HOME to its folder or AUTOTUNE_NVRTC to libnvrtc.so"

// Library is a loaded NVRTC. It is safe for concurrent use.
type Library struct {
	Path         string
	Major, Minor int32
	archs        []int32 // that it compiles for, rising

	create  func(program *uintptr, source, name string, headers int32, contents, names uintptr) result
	compile func(program uintptr, count int32, options **byte) result
	destroy func(program *uintptr) result
	explain func(result) string

	log, ptx, cubin output
}

// result is an nvrtcResult.
type result int32

const (
	success          result = 0
	compilationError result = 6
)

// output is the pair of functions that fetch one product of a compilation.
type output struct {
	size func(program uintptr, size *uintptr) result
	copy func(program uintptr, into *byte) result
}

// Load finds NVRTC, once: at AUTOTUNE_NVRTC, or else under CUDA_HOME, under
// CONDA_PREFIX, on the loader's path or in the toolkit's usual folder.
var Load = sync.OnceValues(func() (*Library, error) {
	if path := os.Getenv("AUTOTUNE_NVRTC"); path != "" {
		library, err := open(path)
		if err != nil {
			return nil, fmt.Errorf("AUTOTUNE_NVRTC: %w", err)
		}
		return library, nil
	}
	names := []string{"libnvrtc.so.13", "libnvrtc.so.12"}
	under := func(root string) (paths []string) {
		for _, dir := range []string{"lib64", "lib"} {
			for _, name := range names {
				if root != "" {
					paths = append(paths, filepath.Join(root, dir, name))
				}
			}
		}
		return paths
	}
	for _, path := range slices.Concat(under(os.Getenv("CUDA_HOME")), under(os.Getenv("CONDA_PREFIX")), names, under("/usr/local/cuda")) {
		if library, err := open(path); !errors.Is(err, errNotLoaded) {
			return library, err
		}
	}
	return nil, errors.New("NVRTC was not found: " + Install)
})

var errNotLoaded = errors.New("cannot load NVRTC")

func open(path string) (*Library, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err == nil {
		_, err = purego.Dlsym(handle, "nvrtcVersion")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotLoaded, err)
	}
	l := &Library{Path: path}
	var version func(major, minor *int32) result
	purego.RegisterLibFunc(&version, handle, "nvrtcVersion")
	if version(&l.Major, &l.Minor); !l.atLeast(12, 4) {
		return nil, fmt.Errorf("%s is NVRTC %s, which is too old: %s", path, l.Version(), Install)
	}
	// NVRTC loads this by its bare name, which fails outside the loader's path
	// unless it is loaded already. If it is not here, NVRTC may know better.
	_, _ = purego.Dlopen(filepath.Join(filepath.Dir(path), "libnvrtc-builtins.so."+l.Version()), purego.RTLD_NOW)
	purego.RegisterLibFunc(&l.create, handle, "nvrtcCreateProgram")
	purego.RegisterLibFunc(&l.compile, handle, "nvrtcCompileProgram")
	purego.RegisterLibFunc(&l.destroy, handle, "nvrtcDestroyProgram")
	purego.RegisterLibFunc(&l.explain, handle, "nvrtcGetErrorString")
	for name, o := range map[string]*output{"ProgramLog": &l.log, "PTX": &l.ptx, "CUBIN": &l.cubin} {
		purego.RegisterLibFunc(&o.size, handle, "nvrtcGet"+name+"Size")
		purego.RegisterLibFunc(&o.copy, handle, "nvrtcGet"+name)
	}
	var count, list func(*int32) result
	purego.RegisterLibFunc(&count, handle, "nvrtcGetNumSupportedArchs")
	purego.RegisterLibFunc(&list, handle, "nvrtcGetSupportedArchs")
	var n int32
	count(&n)
	l.archs = make([]int32, n)
	list(&l.archs[0])
	return l, nil
}

// Version is the release, such as "13.0".
func (l *Library) Version() string { return fmt.Sprintf("%d.%d", l.Major, l.Minor) }

func (l *Library) atLeast(major, minor int32) bool {
	return l.Major > major || l.Major == major && l.Minor >= minor
}

// options is the command line for a card. For one that this NVRTC does not
// know, it asks for PTX alone, which the card's driver then compiles.
func (l *Library) options(arch int) []string {
	target := fmt.Sprintf("sm_%d", arch)
	if i, known := slices.BinarySearch(l.archs, int32(arch)); !known {
		target = fmt.Sprintf("compute_%d", l.archs[max(i-1, 0)])
	}
	// With contraction off, the PTX says exactly what is rounded where.
	options := []string{"--gpu-architecture=" + target, "--std=c++17", "--fmad=false", "--minimal", "--ptxas-options=-v"}
	if l.atLeast(12, 9) {
		options = append(options, "--no-cache") // its cache would start the driver
	}
	return options
}

// Error is the compiler's complaint about a program.
type Error struct{ Log string }

func (e *Error) Error() string {
	for line := range strings.Lines(e.Log) {
		if strings.Contains(line, "error") {
			return "NVRTC: " + strings.TrimSpace(line)
		}
	}
	return "NVRTC: " + strings.TrimSpace(e.Log)
}

// Compile compiles a program for a compute capability such as 90.
func (l *Library) Compile(source string, arch int) (*Binary, error) {
	var program uintptr
	if r := l.create(&program, source, "kernel.cu", 0, 0, 0); r != success {
		return nil, errors.New("NVRTC: " + l.explain(r))
	}
	defer l.destroy(&program)
	var argv []*byte
	for _, option := range l.options(arch) {
		argv = append(argv, &append([]byte(option), 0)[0])
	}
	r := l.compile(program, int32(len(argv)), &argv[0])
	log := l.log.text(program)
	switch r {
	case success:
		return &Binary{Cubin: l.cubin.read(program), PTX: l.ptx.text(program), Resources: parseResources(log)}, nil
	case compilationError:
		return nil, &Error{log}
	}
	return nil, fmt.Errorf("NVRTC: %s: %s", l.explain(r), strings.TrimSpace(log))
}

func (o output) read(program uintptr) []byte {
	var size uintptr
	if o.size(program, &size) != success || size == 0 {
		return nil
	}
	data := make([]byte, size)
	o.copy(program, &data[0])
	return data
}

func (o output) text(program uintptr) string {
	return strings.TrimSuffix(string(o.read(program)), "\x00")
}
