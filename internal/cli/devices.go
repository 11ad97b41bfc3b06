package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune-dev/autotune/answer"
	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/measure/sim"
	"github.com/autotune-dev/autotune/scheduler"
)

func (a *app) namesCards() bool { return a.device == "cuda" || strings.HasPrefix(a.device, "cuda:") }

func (a *app) simulatedCard() (scheduler.Device, bool) {
	if a.device == answer.Auto && !gpu.Present() {
		return scheduler.H100, true
	}
	return answer.Named(scheduler.Simulated, a.device)
}

// openDevices opens what --device names, to run kernels on.
func (a *app) openDevices(ctx context.Context, options gpu.Options) (devices []measure.Device, err error) {
	if card, simulated := a.simulatedCard(); simulated {
		return []measure.Device{sim.Device{Card: card, Loader: sim.LoadIR}}, nil
	}
	ordinals, err := a.ordinals()
	if err != nil {
		return nil, badFlag("device", err)
	}
	for _, ordinal := range ordinals {
		device, err := gpu.Open(ctx, ordinal, options)
		if err != nil {
			return nil, errors.Join(err, measure.Close(devices))
		}
		if devices = append(devices, device); device.Limits().Name != devices[0].Limits().Name {
			err := fmt.Errorf("the cards are of two kinds, %s and %s: tune each in a run of its own", devices[0].Limits().Name, device.Limits().Name)
			return nil, errors.Join(badFlag("device", err), measure.Close(devices))
		}
	}
	return devices, nil
}

// announce says, as work begins, if auto has fallen back on the simulator.
func (a *app) announce(device measure.Device) {
	if _, simulated := device.(sim.Device); simulated && a.device == answer.Auto {
		a.log.Info().Msg("this machine has no NVIDIA GPU, so kernels run on a simulated H100")
	}
}

func (a *app) ordinals() (ordinals []int, err error) {
	if a.device == answer.Auto || a.device == "cuda" {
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

// canonicalDevice is the one spelling of the cards that --device names.
func (a *app) canonicalDevice() (string, error) {
	if card, simulated := a.simulatedCard(); simulated {
		return card.Name, nil
	}
	ordinals, err := a.ordinals()
	if err != nil {
		return "", badFlag("device", err)
	}
	slices.Sort(ordinals)
	return "cuda:" + strings.ReplaceAll(strings.Trim(fmt.Sprint(ordinals), "[]"), " ", ","), nil
}

func isWarm(card scheduler.Device) bool { return strings.HasSuffix(card.Name, gpu.WarmSuffix) }

// read runs f on the database. One that does not exist is empty.
func (a *app) read(f func(*db.Store) error) error {
	store, err := db.OpenReadOnly(a.dbPath)
	if errors.Is(err, fs.ErrNotExist) {
		store, err = db.Empty(a.dbPath), nil
	}
	if err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	return errors.Join(f(store), store.Close())
}

// describeDevice is what --device names for a command that only reads. It opens
// no GPU unless the name is that of a card in this machine.
func (a *app) describeDevice(ctx context.Context) (card scheduler.Device, err error) {
	if card, simulated := answer.Named(scheduler.Simulated, a.device); simulated {
		return card, nil
	}
	if !a.namesCards() {
		err = a.read(func(store *db.Store) (err error) { card, err = answer.Device(store, a.device); return err })
		return card, err
	}
	devices, err := a.openDevices(ctx, gpu.Options{})
	if err != nil {
		return card, err
	}
	return devices[0].Limits(), measure.Close(devices)
}
