package sim

// Two accesses race if one is a write and neither happens before the other, by
// the PTX memory model: within a block through a barrier, and between blocks
// through the cluster's barrier, or through a barrier, a fence, a counter, a
// fence and a barrier. It does not matter
// in which order the machine happened to run them.

// event is an access. Its epoch is 1 + the barriers that its block had passed,
// so the zero event is none.
type event struct{ block, thread, epoch int32 }

// several stands for the thread or the block of reads that came from more than one.
const several = -1

// earlierLaunch is the epoch of an access that is before every other.
const earlierLaunch = -1

// history is the last accesses of an element.
type history struct{ write, read event }

// releases is the atomic operations on a counter so far.
type releases struct {
	count   int
	byBlock map[int]release
}

// release publishes what a block did before an epoch.
type release struct {
	number int // among the counter's operations
	epoch  int32
}

// acquisition is a thread's sight of a counter's first count operations.
type acquisition struct {
	of     *releases
	count  int
	thread int
	epoch  int32 // of the fence that followed, or 0
}

// ordering is what one block knows of the order of events.
type ordering struct {
	epoch    int32 // barriers passed
	met      int32 // the last epoch before the cluster's latest barrier
	fenced   map[int]int32
	acquired []acquisition
	// cleared is 1 + the block, and the epoch, last found to be before every thread.
	cleared [2]int32
}

func (o *ordering) fence(thread int) {
	if o.fenced == nil {
		o.fenced = map[int]int32{}
	}
	o.fenced[thread] = o.epoch + 1
	for i, a := range o.acquired {
		if a.thread == thread && a.epoch == 0 {
			o.acquired[i].epoch = o.epoch + 1
		}
	}
}

// synchronize records that a thread read a counter, and perhaps changed it.
func (o *ordering) synchronize(counter *releases, block, thread int, changed bool) {
	if changed {
		counter.byBlock[block] = release{counter.count, o.fenced[thread]}
		counter.count++
	}
	seen := acquisition{of: counter, count: counter.count, thread: thread}
	if n := len(o.acquired); n > 0 && o.acquired[n-1].of == counter && o.acquired[n-1].thread == thread && o.acquired[n-1].epoch == 0 {
		o.acquired = o.acquired[:n-1]
	}
	o.acquired = append(o.acquired, seen)
}

func (o *ordering) happensBefore(earlier, now event, shared bool) bool {
	if earlier.epoch <= 0 || shared && earlier.epoch <= o.met {
		return true
	}
	if earlier.block == now.block {
		return earlier.thread == now.thread || earlier.epoch < now.epoch
	}
	if o.cleared == [2]int32{earlier.block + 1, earlier.epoch} {
		return true
	}
	for _, a := range o.acquired {
		visible := a.epoch != 0 && (a.epoch < now.epoch || a.thread == int(now.thread))
		if r, ok := a.of.byBlock[int(earlier.block)]; visible && ok && r.number < a.count && earlier.epoch < r.epoch {
			if a.epoch < now.epoch {
				o.cleared = [2]int32{earlier.block + 1, earlier.epoch}
			}
			return true
		}
	}
	return false
}

// record adds an access to an element's history, unless it races with it.
func (o *ordering) record(h *history, block, thread int, writes, shared bool) bool {
	now := event{int32(block), int32(thread), o.epoch + 1}
	switch {
	case !o.happensBefore(h.write, now, shared), writes && !o.happensBefore(h.read, now, shared):
		return false
	case writes:
		h.write = now
	case h.read.epoch != 0 && h.read.block != now.block && (!shared || h.read.epoch > o.met):
		h.read.block, h.read.epoch = several, max(h.read.epoch, now.epoch)
	case o.happensBefore(h.read, now, shared):
		h.read = now
	default:
		h.read.thread = several
	}
	return true
}
