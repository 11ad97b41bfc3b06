package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/autotune-dev/autotune/db"
	"github.com/autotune-dev/autotune/measure/gpu"
	"github.com/autotune-dev/autotune/measure/nvrtc"
	"github.com/autotune-dev/autotune/scheduler"
)

// finding is the state of one thing that autotune uses.
type finding struct {
	Part   string `json:"part"`
	Found  bool   `json:"found"`
	Detail string `json:"detail"`
}

// diagnosis is what `doctor --json` prints.
type diagnosis struct {
	// Ready reports whether tune would work, on the GPU if there is one.
	Ready    bool      `json:"ready"`
	Findings []finding `json:"findings"`
}

func (d *diagnosis) add(part, detail string, err error, needed bool) {
	if err != nil {
		detail, d.Ready = oneLine(err.Error()), d.Ready && !needed
	}
	d.Findings = append(d.Findings, finding{part, err == nil, detail})
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Show what was found, and how to get what is missing",
		Example: "  autotune doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			d := &diagnosis{Ready: true}
			if err := a.examineCUDA(cmd.Context(), d); err != nil {
				return err
			}
			a.examineDatabase(d)
			if a.json {
				err = printJSON(a.stdout, d)
			} else {
				var rows [][]string
				for _, f := range d.Findings {
					rows = append(rows, []string{f.Part, map[bool]string{true: "ok", false: "missing"}[f.Found], f.Detail})
				}
				err = a.printTable(rows)
			}
			if err == nil && !d.Ready {
				return errors.New("tune cannot run until that is mended")
			}
			return err
		},
	}
}

func (a *app) examineCUDA(ctx context.Context, d *diagnosis) error {
	ordinals := []int{0}
	if a.namesCards() {
		var err error
		if ordinals, err = a.ordinals(); err != nil {
			return badFlag("device", err)
		}
	}
	present := gpu.Present()
	library, libraryErr := nvrtc.Load()
	if libraryErr == nil {
		_, libraryErr = library.Compile("__global__ void nothing() {}", scheduler.MinArch)
	}
	worker, workerErr := gpu.FindWorker()
	switch {
	case !present:
		d.add("GPU", "", errors.New("no NVIDIA GPU was found, so tune uses the simulator"), a.namesCards())
		d.add("driver", "", errors.New("on a machine with an NVIDIA GPU, install NVIDIA's driver"), false)
	case libraryErr != nil || workerErr != nil:
		d.add("GPU", "there is one, but it cannot be used without NVRTC and the worker", nil, true)
	default:
		for _, ordinal := range ordinals {
			device, err := gpu.Open(ctx, ordinal, gpu.Options{})
			if err != nil {
				d.add("GPU", "", err, true)
				continue
			}
			card := device.Limits()
			d.add("GPU", fmt.Sprintf("%s: sm_%d, %d multiprocessors, %.0f GB/s", card.Name, card.Arch, card.SMs, card.BandwidthGBs), device.Close(), true)
			d.add("driver", device.Toolchain(), nil, true)
			if !device.Watched() {
				d.add("NVML", "", errors.New("it comes with the driver; without it, throttling and other users go unseen"), false)
			}
		}
	}
	var version string
	if libraryErr == nil {
		version = library.Version() + " at " + library.Path
	}
	d.add("NVRTC", version, libraryErr, present)
	d.add("worker", worker, workerErr, present)
	return nil
}

func (a *app) examineDatabase(d *diagnosis) {
	summary := fmt.Sprintf("%s, format %d", a.dbPath, db.FormatVersion)
	store, err := db.OpenReadOnly(a.dbPath)
	if errors.Is(err, fs.ErrNotExist) {
		d.add("database", "", fmt.Errorf("there is no %s yet; tune creates it", a.dbPath), false)
		return
	}
	if err == nil {
		devices, failure := store.Devices()
		for _, device := range devices {
			entries, err := store.Entries(device.Name)
			summary, failure = summary+fmt.Sprintf("; %d problems on %s", len(entries), device.Name), errors.Join(failure, err)
		}
		err = errors.Join(failure, store.Close())
	}
	d.add("database", summary, err, true)
}
