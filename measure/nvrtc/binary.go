package nvrtc

import (
	"regexp"
	"strconv"
)

// Binary is a compiled program of one kernel or more.
type Binary struct {
	// Cubin is empty if the card is newer than NVRTC.
	Cubin     []byte
	PTX       string
	Resources map[string]Resources // by kernel
}

// Image is what the driver loads.
func (b *Binary) Image() []byte {
	if len(b.Cubin) > 0 {
		return b.Cubin
	}
	return append([]byte(b.PTX), 0)
}

// Resources is what a kernel takes, by ptxas's report.
type Resources struct {
	Registers int
	// LocalBytes is each thread's stack frame, which holds SpilledBytes of registers.
	LocalBytes, SpilledBytes int
}

var report = regexp.MustCompile(`Function properties for (\w+)\n.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*\n.*Used (\d+) registers`)

func parseResources(log string) map[string]Resources {
	resources := map[string]Resources{}
	for _, match := range report.FindAllStringSubmatch(log, -1) {
		number := func(i int) int {
			n, _ := strconv.Atoi(match[i]) // the pattern has matched digits
			return n
		}
		resources[match[1]] = Resources{LocalBytes: number(2), SpilledBytes: number(3), Registers: number(4)}
	}
	return resources
}
