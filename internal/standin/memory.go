package standin

import (
	"bytes"

	"github.com/autotune-dev/autotune/measure/sim"
)

// gateAddress is where the card sees the word of mapped host memory.
const gateAddress = 0x1000

func (p *process) memoryInfo(*request) reply {
	return reply{values: [2]uint64{uint64(Card.MemoryBytes - p.used), uint64(Card.MemoryBytes)}}
}

func (p *process) allocate(r *request) reply {
	const junk = 0xa5 // new memory is not cleared
	size := int64(r.Args[0])
	switch {
	case size == 0:
		return p.refuse(invalidValue, "an allocation of no bytes")
	case size > Card.MemoryBytes-p.used:
		return reply{status: outOfMemory}
	}
	p.used += size
	p.held.Add(1)
	p.buffers = append(p.buffers, sim.NewBuffer("an allocation", sim.Unchecked, bytes.Repeat([]byte{junk}, int(size)), 1))
	return value(sim.GlobalAddress(len(p.buffers) - 1))
}

// find gives the allocation that an address is in, or nil.
func (p *process) find(address uint64) (b *sim.Buffer, offset uint64) {
	if i := address/sim.GlobalAddress(0) - 1; i < uint64(len(p.buffers)) && p.buffers[i].Data != nil {
		return p.buffers[i], address % sim.GlobalAddress(0)
	}
	return nil, 0
}

// span is nil unless it lies within one allocation.
func (p *process) span(address, size uint64) []byte {
	if b, offset := p.find(address); b != nil && offset+size <= uint64(b.Bytes) {
		return b.Data[offset : offset+size]
	}
	return nil
}

func (p *process) free(r *request) reply {
	b, offset := p.find(r.Args[0])
	if b == nil || offset != 0 {
		return p.refuse(invalidValue, "freeing what is not an allocation")
	}
	answer := p.synchronize(r)
	p.used -= b.Bytes
	p.held.Add(-1)
	b.Data, b.Bytes = nil, 0
	return answer
}

func (p *process) allocateGate(r *request) reply {
	const deviceMap = 0x2
	if r.Args[0] > 4 || r.Args[1]&deviceMap == 0 {
		return p.refuse(notSupported, "host memory is one word, mapped for the card")
	}
	return reply{}
}

func (p *process) mapGate(r *request) reply {
	if r.Args[0] != 1 || r.Args[1] != 0 {
		return p.refuse(invalidValue, "mapping what cuMemHostAlloc did not give, or with flags")
	}
	return value(gateAddress)
}

const outside = "a copy or a fill outside an allocation"

func (p *process) upload(r *request) reply {
	to := p.span(r.Args[0], r.Bytes)
	if to == nil {
		return p.refuse(invalidValue, outside)
	}
	answer := p.joinDefaultStream(r)
	copy(to, r.data)
	return answer
}

func (p *process) download(r *request) reply {
	from := p.span(r.Args[0], r.Args[1])
	if from == nil {
		return p.refuse(invalidValue, outside)
	}
	answer := p.joinDefaultStream(r)
	if answer.status == success {
		answer.data = from
	}
	return answer
}

func (p *process) copyOnCard(r *request) reply {
	to, from := p.span(r.Args[1], r.Args[3]), p.span(r.Args[2], r.Args[3])
	switch {
	case to == nil || from == nil:
		return p.refuse(invalidValue, outside)
	case max(r.Args[1], r.Args[2])-min(r.Args[1], r.Args[2]) < r.Args[3]:
		return p.refuse(invalidValue, "a copy between ranges that overlap")
	}
	return p.enqueue(work{run: func() { copy(to, from) }})
}

func (p *process) fill(r *request) reply {
	to, with := p.span(r.Args[1], r.Args[3]), byte(r.Args[2])
	if to == nil {
		return p.refuse(invalidValue, outside)
	}
	return p.enqueue(work{run: func() {
		for i := range to {
			to[i] = with
		}
		p.stream.micros++
	}})
}
