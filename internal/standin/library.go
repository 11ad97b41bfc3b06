package standin

import (
	"bytes"
	"encoding/binary"
)

// The calls that exported libraries make. A process has one context, so a
// library is a module, and a kernel a function.
func init() {
	withoutContext["cuLibraryLoadData"] = (*process).loadLibrary
	withoutContext["cuLibraryGetKernel"] = (*process).findFunction
	withoutContext["cuKernelSetAttribute"] = func(p *process, r *request) reply {
		if r.Args[3] != uint64(p.card) {
			return p.refuse(invalidDevice, "an attribute for another card than the context's")
		}
		return p.setAttribute(r)
	}
	withContext["cuCtxGetDevice"] = func(p *process, _ *request) reply { return value(p.card) }
	withContext["cuKernelGetFunction"] = func(p *process, r *request) reply {
		if p.functions[r.Args[0]] == nil {
			return p.refuse(invalidHandle, noFunction)
		}
		return value(r.Args[0])
	}
}

// loadLibrary also takes a fatbin, if the PTX in it is not compressed.
func (p *process) loadLibrary(r *request) reply {
	const fatbinMagic = 0xba55ed50
	if bytes.HasPrefix(r.data, binary.LittleEndian.AppendUint32(nil, fatbinMagic)) {
		start := bytes.Index(r.data, []byte("\n.version "))
		if start < 0 {
			return p.refuse(invalidImage, "a fatbin with no readable PTX")
		}
		r.data, _, _ = bytes.Cut(r.data[start:], []byte{0})
	}
	return p.load(r)
}
