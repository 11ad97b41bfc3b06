package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

func named(devices []scheduler.Device, name string) (scheduler.Device, bool) {
	if i := slices.IndexFunc(devices, func(d scheduler.Device) bool { return strings.EqualFold(d.Name, name) }); i >= 0 {
		return devices[i], true
	}
	return scheduler.Device{}, false
}

func quotedNames(devices []scheduler.Device) string {
	var names []string
	for _, d := range devices {
		names = append(names, strconv.Quote(d.Name))
	}
	return strings.Join(names, ", ")
}

func (a *app) namesCards() bool { return a.device == "cuda" || strings.HasPrefix(a.device, "cuda:") }

// openDevices opens what --device names, to run kernels on.
func (a *app) openDevices(ctx context.Context, options gpu.Options) (devices []measure.Device, err error) {
	card, simulated := named(scheduler.Simulated, a.device)
	if a.device == "auto" && !gpu.Present() {
		card, simulated = scheduler.H100, true
	}
	if simulated {
		return []measure.Device{sim.Device{Card: card, Loader: sim.LoadIR}}, nil
	}
	ordinals, err := a.ordinals()
	if err != nil {
		return nil, badFlag("device", err)
	}
	for _, ordinal := range ordinals {
		device, err := gpu.Open(ctx, ordinal, options)
		if err != nil {
			return nil, errors.Join(err, closeAll(devices))
		}
		if devices = append(devices, device); device.Limits().Name != devices[0].Limits().Name {
			err := fmt.Errorf("the cards are of two kinds, %s and %s: tune each in a run of its own", devices[0].Limits().Name, device.Limits().Name)
			return nil, errors.Join(badFlag("device", err), closeAll(devices))
		}
	}
	return devices, nil
}

// announce says, as work begins, if auto has fallen back on the simulator.
func (a *app) announce(device measure.Device) {
	if _, simulated := device.(sim.Device); simulated && a.device == "auto" {
		a.log.Info().Msg("this machine has no NVIDIA GPU, so kernels run on a simulated H100")
	}
}

func (a *app) ordinals() (ordinals []int, err error) {
	if a.device == "auto" || a.device == "cuda" {
		return []int{0}, nil
	}
	for field := range strings.SplitSeq(strings.TrimPrefix(a.device, "cuda:"), ",") {
		ordinal, err := strconv.ParseUint(strings.TrimSpace(field), 10, 16)
		if err != nil || !a.namesCards() {
			return nil, fmt.Errorf("%q is not auto, cuda[:N[,N...]], sim:h100 or sim:a100", a.device)
		}
		if slices.Contains(ordinals, int(ordinal)) {
			return nil, fmt.Errorf("card %d is named twice", ordinal)
		}
		ordinals = append(ordinals, int(ordinal))
	}
	return ordinals, nil
}

func closeAll(devices []measure.Device) (err error) {
	for _, d := range devices {
		err = errors.Join(err, d.Close())
	}
	return err
}

// read runs f on the database. One that does not exist is empty.
func (a *app) read(f func(*db.Store) error) error {
	store, err := db.OpenReadOnly(a.dbPath)
	if errors.Is(err, fs.ErrNotExist) {
		store, err = db.Empty(), nil
	}
	if err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	return errors.Join(f(store), store.Close())
}

// describeDevice is what --device names for a command that only reads. It opens
// no GPU unless the name is that of a card in this machine.
func (a *app) describeDevice(ctx context.Context) (scheduler.Device, error) {
	if card, ok := named(scheduler.Simulated, a.device); ok {
		return card, nil
	}
	if a.namesCards() {
		devices, err := a.openDevices(ctx, gpu.Options{})
		if err != nil {
			return scheduler.Device{}, err
		}
		return devices[0].Limits(), closeAll(devices)
	}
	var stored []scheduler.Device
	if err := a.read(func(store *db.Store) (err error) { stored, err = store.Devices(); return err }); err != nil {
		return scheduler.Device{}, err
	}
	if a.device != "auto" {
		card, ok := named(stored, a.device)
		if !ok {
			return card, badFlag("device", fmt.Errorf("%q is not auto, cuda[:N], sim:h100, sim:a100, or one of the database's: [%s]", a.device, quotedNames(stored)))
		}
		return card, nil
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
	return scheduler.Device{}, badFlag("device", fmt.Errorf("%s has several devices, so name one: %s", a.dbPath, quotedNames(stored)))
}
