//go:build cuda

package main

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"gorgonia.org/cu"

	"github.com/autotune-dev/autotune/measure/wire"
)

// slowdowns is the reasons for a low clock that spoil a sample. Idling, and
// clocks that an administrator has set, do not.
const slowdowns = nvml.ClocksEventReasonSwPowerCap | nvml.ClocksThrottleReasonHwSlowdown | nvml.ClocksEventReasonSwThermalSlowdown |
	nvml.ClocksThrottleReasonHwThermalSlowdown | nvml.ClocksThrottleReasonHwPowerBrakeSlowdown

// watcher reads a card's state through NVML. It never changes a setting.
type watcher struct {
	device  nvml.Device
	driver  string
	others  int
	counted time.Time
}

// watch finds the card by its UUID, since NVML numbers cards in another order
// than CUDA does. It returns nil if NVML is missing or does not know the card.
func watch(card cu.Device) *watcher {
	id, err := card.UUID()
	if err != nil || nvml.Init() != nvml.SUCCESS {
		return nil
	}
	device, status := nvml.DeviceGetHandleByUUID("GPU-" + id.String())
	// A call that an old driver lacks would end the process.
	if status != nvml.SUCCESS || nvml.Extensions().LookupSymbol("nvmlDeviceGetCurrentClocksEventReasons") != nil {
		return nil
	}
	driver, _ := nvml.SystemGetDriverVersion()
	return &watcher{device: device, driver: driver}
}

func (w *watcher) conditions() wire.Conditions {
	// Listing processes takes as long as timing a candidate. They are counted,
	// because in a container their ids mean nothing.
	if time.Since(w.counted) > time.Second || w.others > 0 {
		processes, _ := w.device.GetComputeRunningProcesses()
		w.others, w.counted = max(len(processes)-1, 0), time.Now()
	}
	reasons, status := w.device.GetCurrentClocksEventReasons()
	return wire.Conditions{Throttled: status == nvml.SUCCESS && reasons&slowdowns != 0, Others: w.others}
}
