package library

import "github.com/autotune-dev/autotune/export"

// familyOf is what a family's templates show.
type familyOf struct {
	Library *Library
	Family  *Family
}

// CUDA is the C library: its header, its sources and a CMake project.
func (l *Library) CUDA() (export.Folder, error) {
	p := newPrinter()
	for _, name := range []string{"CMakeLists.txt", "autotune.h", "autotune.c"} {
		p.render(name, name, l)
	}
	for _, name := range []string{"runtime.h", "runtime.c"} {
		p.copy(name, "cuda/"+name)
	}
	for _, f := range l.Families {
		p.render("kernels/"+f.Name+".c", "family.c", familyOf{l, f})
		p.render("kernels/"+f.Name+".cu", "family.cu", familyOf{l, f})
	}
	return p.folder, p.err
}

var cSteps = syntax{"  ", "if (kernel_%d(call, n)) return true;", "if (%s) {", "} else if (%s) {", "} else {", "}"}.body
