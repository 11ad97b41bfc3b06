// Package cuda prints kernel IR as CUDA C++ that needs no header.
//
// Of this module it imports fusion, scheduler and kir.
package cuda

import (
	"fmt"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
)

// Source is one printed kernel.
type Source struct {
	// Name is the entry point. It is made from Hash, so it is unique in a program.
	Name string
	// Hash covers the kernel's text and that of the helpers that it calls.
	Hash fusion.Hash

	bounds, rest string // the text before the name, and after
	helpers      helperSet
}

// Print prints a finished kernel.
func Print(k *kir.Kernel) Source {
	var p printer
	p.kernel(k)
	s := Source{rest: p.String(), helpers: p.helpers, bounds: fmt.Sprint(k.Threads())}
	if k.MinResident > 1 {
		s.bounds += fmt.Sprint(", ", k.MinResident)
	}
	s.Hash = fusion.HashOf(fmt.Sprint(k.Block) + Program(s))
	s.Name = "fused_" + s.Hash.String()[:16]
	return s
}

// Program is a translation unit that holds the given kernels.
func Program(kernels ...Source) string {
	var b strings.Builder
	var used helperSet
	for _, k := range kernels {
		used |= k.helpers
	}
	used.writeTo(&b)
	for i, k := range kernels {
		if i > 0 {
			b.WriteByte('\n')
		}
		fmt.Fprintf(&b, "extern \"C\" __global__ void __launch_bounds__(%s) %s%s", k.bounds, k.Name, k.rest)
	}
	return b.String()
}

// Listing shows a kernel's body at any stage of lowering.
func Listing(k *kir.Kernel) string {
	var p printer
	p.body(k.Body)
	return p.String()
}

// LaunchRule says how to launch a kernel, and when it may be launched.
func LaunchRule(k *kir.Kernel) []string {
	var p printer
	lines := []string{
		fmt.Sprintf("Launch: grid (%s, %s), block (%d, %d, %d)", p.expr(k.Grid[0]), p.expr(k.Grid[1]), k.Block[0], k.Block[1], k.Block[2]),
		"Guard: " + k.Guard.String(),
	}
	if k.Cooperative {
		lines[0] += ", cooperative"
	}
	for _, b := range k.Buffers {
		switch b.Space {
		case kir.Scratch:
			lines = append(lines, fmt.Sprintf("Workspace: %s[%s]", b.Name, p.expr(b.Shape[0])))
		case kir.Counter:
			lines = append(lines, fmt.Sprintf("Workspace: %s[%s], zeroed before each launch", b.Name, p.expr(b.Shape[0])))
		}
	}
	return lines
}
