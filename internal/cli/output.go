package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/google/renameio/v2"

	"github.com/autotune-dev/autotune/export"
	"github.com/autotune-dev/autotune/heuristics"
)

// checkTarget refuses a path that cannot be written, or that is the database or
// another file that the command reads.
func (a *app) checkTarget(path string, sources ...string) error {
	if path == "" || path == "-" {
		return nil
	}
	target, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return badFlag("out", fmt.Errorf("there is no folder %s", filepath.Dir(path)))
		}
		return nil
	} else if err != nil {
		return badFlag("out", err)
	}
	if target.IsDir() {
		return badFlag("out", fmt.Errorf("%s is a folder", path))
	}
	for _, source := range append(sources, a.dbPath) {
		if info, err := os.Stat(source); err == nil && os.SameFile(target, info) {
			return badFlag("out", fmt.Errorf("writing %s would destroy %s, which this command reads", path, source))
		}
	}
	return nil
}

// writeTo writes a file whole or not at all. With no path, or "-", it writes to
// standard output.
func (a *app) writeTo(path string, write func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		b := bufio.NewWriter(w)
		if err := write(b); err != nil {
			return err
		}
		return b.Flush()
	}
	if path == "" || path == "-" {
		return buffered(a.stdout)
	}
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/")) {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) // a pipe or a device is not ours to replace
		if err != nil {
			return err
		}
		return errors.Join(buffered(stream), stream.Close())
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // there is nothing more to do about a temporary file
	if err := buffered(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// printTable prints rows of cells in columns.
func (a *app) printTable(rows [][]string) error {
	return a.writeTo("-", func(buffered io.Writer) error {
		w := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			fmt.Fprintln(w, strings.Join(row, "\t"))
		}
		return w.Flush()
	})
}

// counted is a number of things, such as "1 kernel" or "2 kernels".
func counted(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

func percent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }

var speedHeader = []string{"TIME (us)", "GB/s", "OF PEAK", "GAIN"}

// speedCells fills the columns of speedHeader.
func speedCells(t heuristics.Tuned, source heuristics.Source, speed export.Speed) []string {
	took := fmt.Sprintf("%.2f simulated", t.Micros)
	if source == heuristics.Measured {
		took = fmt.Sprintf("%.2f ±%.1f%%", t.Micros, 100*max(t.Hi-t.Micros, t.Micros-t.Lo)/t.Micros)
	}
	if t.Disturbed {
		took += " disturbed"
	}
	gain := "-"
	if speed.Gain > 0 {
		gain = fmt.Sprintf("%.2fx", speed.Gain)
	}
	return []string{took, fmt.Sprintf("%.0f", speed.GBs), fmt.Sprintf("%.0f%%", 100*speed.Share), gain}
}
