package answer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/scheduler"
)

// Auto is the device that is meant when none is named.
const Auto = "auto"

// Named finds a device by its name, in any letter case.
func Named(devices []scheduler.Device, name string) (scheduler.Device, bool) {
	if i := slices.IndexFunc(devices, func(d scheduler.Device) bool { return strings.EqualFold(d.Name, name) }); i >= 0 {
		return devices[i], true
	}
	return scheduler.Device{}, false
}

// Device is the one that a reader means by a name. For [Auto] that is the
// database's one real device, or else its one simulated device.
func Device(store *db.Store, name string) (scheduler.Device, error) {
	if card, ok := Named(scheduler.Simulated, name); ok {
		return card, nil
	}
	stored, err := store.Devices()
	if err != nil {
		return scheduler.Device{}, err
	}
	if card, ok := Named(stored, name); ok {
		return card, nil
	} else if name != Auto {
		return card, Bad("device", "%q is not auto, sim:h100, sim:a100, or one of the database's: [%s]", name, quotedNames(stored))
	}
	if cards := slices.DeleteFunc(slices.Clone(stored), func(d scheduler.Device) bool { return d.Simulated }); len(cards) > 0 {
		stored = cards
	}
	switch len(stored) {
	case 0:
		return scheduler.H100, nil
	case 1:
		return stored[0], nil
	}
	return scheduler.Device{}, Bad("device", "%s has several devices, so name one: %s", store.Path(), quotedNames(stored))
}

func quotedNames(devices []scheduler.Device) string {
	var names []string
	for _, d := range devices {
		names = append(names, strconv.Quote(d.Name))
	}
	return strings.Join(names, ", ")
}
