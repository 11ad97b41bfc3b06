package standin

import (
	"testing"

	"github.com/autotune-dev/autotune/measure/sim/ptx"
)

func TestLaunchRules(t *testing.T) {
	plain := function{Kernel: &ptx.Kernel{MaxThreads: 1024}, registers: 32}
	hungry, optedIn, bounded, waiting := plain, plain, plain, plain
	hungry.registers = 128
	optedIn.dynamicShared, optedIn.largeClusters = 100<<10, true
	bounded.Kernel, waiting.Kernel = &ptx.Kernel{MaxThreads: 128}, &ptx.Kernel{Waits: true}
	grid, block := [3]int{16, 1, 1}, [3]int{256, 1, 1}
	for name, c := range map[string]struct {
		f    function
		g    geometry
		want status
	}{
		"plain":                {plain, geometry{grid: grid, block: block}, success},
		"tall grid":            {plain, geometry{grid: [3]int{1, 65536, 1}, block: block}, invalidValue},
		"empty grid":           {plain, geometry{grid: [3]int{0, 1, 1}, block: block}, invalidValue},
		"deep block":           {plain, geometry{grid: grid, block: [3]int{1, 1, 128}}, invalidValue},
		"beyond its bounds":    {bounded, geometry{grid: grid, block: block}, invalidValue},
		"too many registers":   {hungry, geometry{grid: grid, block: [3]int{1024, 1, 1}}, outOfResources},
		"64 KB":                {plain, geometry{grid: grid, block: block, dynamicShared: 64 << 10}, invalidValue},
		"64 KB, opted in":      {optedIn, geometry{grid: grid, block: block, dynamicShared: 64 << 10}, success},
		"resident":             {plain, geometry{grid: grid, block: block, cooperative: true}, success},
		"not resident":         {hungry, geometry{grid: grid, block: block, cooperative: true}, cooperativeTooLarge},
		"not cooperative":      {waiting, geometry{grid: grid, block: block}, launchFailed},
		"cluster of 8":         {plain, geometry{grid: grid, block: block, cluster: [3]int{8, 1, 1}}, success},
		"cluster of 3":         {plain, geometry{grid: grid, block: block, cluster: [3]int{3, 1, 1}}, invalidClusterSize},
		"cluster of 16":        {plain, geometry{grid: grid, block: block, cluster: [3]int{16, 1, 1}}, invalidClusterSize},
		"cluster of 16, opted": {optedIn, geometry{grid: grid, block: block, cluster: [3]int{16, 1, 1}}, success},
	} {
		if got, rule := c.g.check(&c.f); got != c.want {
			t.Errorf("%s: got %d (%s), want %d", name, got, rule, c.want)
		}
	}
}

func TestContextsStreamsAndStickyErrors(t *testing.T) {
	p := newProcess(&Server{Cards: 1})
	call := func(want status, thread uint64, name string, args ...uint64) reply {
		t.Helper()
		r := &request{name: name, Thread: thread}
		copy(r.Args[:], args)
		answer := p.call(r)
		if answer.status != want {
			t.Fatalf("%s gave %d, want %d", name, answer.status, want)
		}
		return answer
	}
	call(notInitialized, 1, "cuDeviceGetCount")
	call(success, 1, "cuInit")
	call(success, 1, "cuCtxSetCurrent", call(success, 1, "cuDevicePrimaryCtxRetain").values[0])
	call(invalidContext, 2, "cuMemAlloc", 8)
	buffer := call(success, 1, "cuMemAlloc", 8).values[0]

	const nonBlocking = 1
	stream := call(success, 1, "cuStreamCreate", nonBlocking).values[0]
	call(invalidValue, 1, "cuMemsetD8Async", stream, buffer, 7, 9)
	call(success, 1, "cuMemsetD8Async", stream, buffer, 7, 8)
	if call(success, 1, "cuMemcpyDtoH", buffer, 1).data[0] == 7 {
		t.Error("a copy saw work that nothing had waited for")
	}
	event := call(success, 1, "cuEventCreate").values[0]
	call(success, 1, "cuEventRecord", stream, event)
	call(notReady, 1, "cuEventElapsedTime", event, event)
	call(success, 1, "cuEventSynchronize", event)
	if call(success, 1, "cuMemcpyDtoH", buffer, 1).data[0] != 7 {
		t.Error("an event came before the work ahead of it")
	}

	call(success, 1, "cuStreamWaitValue32", stream, gateAddress, 1)
	call(launchFailed, 1, "cuStreamSynchronize", stream)
	call(launchFailed, 1, "cuMemAlloc", 8)
}
