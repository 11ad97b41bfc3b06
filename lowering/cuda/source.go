// Package cuda prints kernel IR as CUDA C++ that needs no header.
//
// Of this module it imports fusion, scheduler and kir.
package cuda

import (
	"fmt"
	"strings"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/kir"
	"github.com/autotune-dev/autotune/scheduler"
)

// Source is one printed kernel.
type Source struct {
	// Name is the first stage's entry point. It is made from Hash, so it is unique
	// in a program.
	Name string
	// Hash covers the kernel's text and that of the helpers that it calls.
	Hash fusion.Hash

	text    string // with nameMark for the name
	helpers helperSet
}

const nameMark = "@"

// Entry is the entry point of a stage.
func (s Source) Entry(stage int) string {
	if stage == 0 {
		return s.Name
	}
	return fmt.Sprintf("%s_%d", s.Name, stage)
}

// Print prints a finished kernel.
func Print(k *kir.Kernel) Source {
	var p printer
	var blocks []byte
	for i, stage := range k.Stages {
		if blocks = fmt.Append(blocks, stage.Block); i > 0 {
			p.WriteByte('\n')
		}
		p.entry(k, stage, Source{Name: nameMark}.Entry(i))
	}
	s := Source{text: p.String(), helpers: p.helpers}
	s.Hash = fusion.HashOf(string(blocks) + Program(s))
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
		b.WriteString(strings.ReplaceAll(k.text, nameMark, k.Name))
	}
	return b.String()
}

// Listing shows a stage's body at any point of lowering.
func Listing(s *kir.Stage) string {
	var p printer
	p.body(s.Body)
	return p.String()
}

// Index prints an expression in a kernel's extents and strides, such as a grid's
// extent or a buffer's length. It is C as well as C++.
func Index(e *kir.Expr) string { return new(printer).expr(e) }

// LaunchRule says how to launch a kernel, and when it may be launched.
func LaunchRule(k *kir.Kernel) (lines []string) {
	for _, s := range k.Stages {
		line := fmt.Sprintf("Launch: grid (%s, %s), block (%d, %d, %d)", Index(s.Grid[0]), Index(s.Grid[1]), s.Block[0], s.Block[1], s.Block[2])
		if s.Cooperative {
			line += ", cooperative"
		}
		if s.StagingBytes > 0 {
			line += fmt.Sprintf(", %d bytes of dynamic shared memory", s.StagingBytes)
		}
		if s.ClusterSize() > scheduler.PortableCluster {
			line += ", with non-portable clusters allowed"
		}
		lines = append(lines, line)
	}
	lines = append(lines, "Guard: "+k.Guard.String())
	for _, b := range k.Buffers {
		switch b.Space {
		case kir.Scratch:
			lines = append(lines, fmt.Sprintf("Workspace: %s[%s]", b.Name, Index(b.Shape[0])))
		case kir.Counter:
			lines = append(lines, fmt.Sprintf("Workspace: %s[%s], zeroed before each launch", b.Name, Index(b.Shape[0])))
		}
	}
	return lines
}
