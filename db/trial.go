package db

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// Trial is one kernel on one problem on one device.
type Trial struct {
	// Number is its place among its entry's trials, from 1. It is 0 until it is stored.
	Number int
	Config scheduler.Config
	// Kernel is the start of the hash of its source. A trial speaks only for that
	// kernel and that Toolchain.
	Kernel    KernelHash
	Toolchain string
	When      time.Time
	measure.Result
}

// KernelHash identifies a kernel's source.
type KernelHash [8]byte

// Tuned is the trial as lookups give it.
func (t *Trial) Tuned() heuristics.Tuned {
	return heuristics.Tuned{Config: t.Config, Micros: t.Micros, Lo: t.Lo, Hi: t.Hi, Disturbed: t.Disturbed}
}

// Cost is the trial's time, or +Inf if it failed.
func (t *Trial) Cost() float64 {
	if t.Status != measure.OK {
		return math.Inf(1)
	}
	return t.Micros
}

// maxReason bounds the bytes kept of a compiler's or a driver's message.
const maxReason = 400

// encode writes a run of unsigned varints, and then the reason.
func (t *Trial) encode(toolchain uint64) []byte {
	data := make([]byte, 0, 96)
	put := func(values ...uint64) {
		for _, v := range values {
			data = binary.AppendUvarint(data, v)
		}
	}
	put(uint64(len(scheduler.Parameters)))
	for _, p := range scheduler.Parameters {
		put(uint64(p.Get(&t.Config)))
	}
	var flags uint64
	if t.Disturbed {
		flags |= 1
	}
	put(binary.BigEndian.Uint64(t.Kernel[:]), toolchain, uint64(t.When.Unix()), uint64(t.Status), flags, uint64(t.Registers), uint64(t.Spilled))
	put(math.Float64bits(t.Micros), math.Float64bits(t.Lo), math.Float64bits(t.Hi), uint64(len(t.Samples)))
	for _, sample := range t.Samples {
		put(math.Float64bits(sample))
	}
	return append(data, t.Reason[:min(len(t.Reason), maxReason)]...)
}

const unknownToolchain = "unknown toolchain "

// decode reads a record that has passed its checksum.
func (t *Trial) decode(data []byte, toolchains map[uint64]string) {
	next := func() uint64 {
		v, n := binary.Uvarint(data)
		data = data[n:]
		return v
	}
	for _, p := range scheduler.Parameters[:next()] {
		p.Set(&t.Config, int(next()))
	}
	binary.BigEndian.PutUint64(t.Kernel[:], next())
	toolchain := next()
	if t.Toolchain = toolchains[toolchain]; t.Toolchain == "" { // the file is damaged
		t.Toolchain = fmt.Sprint(unknownToolchain, toolchain)
	}
	t.When = time.Unix(int64(next()), 0).UTC()
	t.Status, t.Disturbed = measure.Status(next()), next()&1 != 0
	t.Registers, t.Spilled = int(next()), int(next())
	t.Micros, t.Lo, t.Hi = math.Float64frombits(next()), math.Float64frombits(next()), math.Float64frombits(next())
	for range next() {
		t.Samples = append(t.Samples, math.Float64frombits(next()))
	}
	t.Reason = strings.ToValidUTF8(string(data), "")
}
