package standin

import (
	"encoding/binary"
	"math"
	"slices"
)

// queueDepth is how much work a stream takes before a call blocks.
const queueDepth = 1024

// stream runs its work as late as the rules allow, when something waits for
// it. So a caller that forgets to wait sees stale memory, and errors come late.
type stream struct {
	created, blocking bool
	queue             []work
	gate              uint32 // the mapped word, as of the latest call
	micros            float64
	timing            bool // whether an odd number of events has been queued
}

// work is an operation, or a wait for the gate to reach a ticket.
type work struct {
	run    func()
	ticket uint32
}

func (s *stream) shut(w work) bool { return w.run == nil && int32(s.gate-w.ticket) < 0 }

// stalled reports whether the queue can empty only after the host opens the gate.
func (s *stream) stalled() bool { return slices.ContainsFunc(s.queue, s.shut) }

type event struct {
	done   bool
	micros float64
}

func onStream(h handler) handler {
	return func(p *process, r *request) reply {
		if r.Args[0] != 0 && (r.Args[0] != streamHandle || !p.stream.created) {
			return p.refuse(invalidHandle, r.name+" on a stream that was not created")
		}
		return h(p, r)
	}
}

func (p *process) createStream(r *request) reply {
	const nonBlocking = 0x1
	if p.stream.created {
		return p.refuse(notSupported, "the stand-in has one stream")
	}
	p.stream.created, p.stream.blocking = true, r.Args[0]&nonBlocking == 0
	return value(streamHandle)
}

func (p *process) enqueue(w work) reply {
	if p.stream.queue = append(p.stream.queue, w); len(p.stream.queue) > queueDepth {
		return p.runUntil(func() bool { return len(p.stream.queue) <= queueDepth })
	}
	return reply{}
}

func (p *process) runUntil(enough func() bool) reply {
	s := &p.stream
	for p.sticky == success && len(s.queue) > 0 && !enough() {
		next := s.queue[0]
		if s.shut(next) {
			p.sticky = p.refuse(launchFailed, "waiting for work behind a shut gate, which would never end").status
		}
		if s.queue = s.queue[1:]; next.run != nil {
			next.run()
		}
	}
	return reply{status: p.sticky}
}

func (p *process) synchronize(*request) reply { return p.runUntil(func() bool { return false }) }

// joinDefaultStream orders a plain copy, which waits only for blocking streams.
func (p *process) joinDefaultStream(r *request) reply {
	if !p.stream.blocking {
		return reply{}
	}
	return p.synchronize(r)
}

func (p *process) waitAtGate(r *request) reply {
	const atLeast = 0x0
	if r.Args[1] != gateAddress || r.Args[3] != atLeast {
		return p.refuse(notSupported, "a wait for other than the mapped word to reach a value")
	}
	return p.enqueue(work{ticket: uint32(r.Args[2])})
}

func (p *process) createEvent(r *request) reply {
	const disableTiming = 0x2
	if r.Args[0]&disableTiming != 0 {
		return p.refuse(notSupported, "an event that cannot be timed")
	}
	handle := p.newHandle()
	p.events[handle] = nil // until it is recorded
	return value(handle)
}

func (p *process) record(r *request) reply {
	if _, exists := p.events[r.Args[1]]; !exists {
		return p.refuse(invalidHandle, "recording an event that was not created")
	}
	e := new(event)
	p.events[r.Args[1]], p.stream.timing = e, !p.stream.timing
	return p.enqueue(work{run: func() { e.done, e.micros = true, p.stream.micros }})
}

func (p *process) awaitEvent(r *request) reply {
	e := p.events[r.Args[0]]
	return p.runUntil(func() bool { return e == nil || e.done })
}

func (p *process) elapsed(r *request) reply {
	start, end := p.events[r.Args[0]], p.events[r.Args[1]]
	switch {
	case start == nil || end == nil:
		return p.refuse(invalidHandle, "the time of an event that was not recorded")
	case !start.done || !end.done:
		return p.refuse(notReady, "the time of an event that was not waited for")
	}
	return reply{data: binary.NativeEndian.AppendUint32(nil, math.Float32bits(float32((end.micros-start.micros)/1000)))}
}
