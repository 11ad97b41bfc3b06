package export

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// Folder is an export of several files, by their relative paths.
type Folder map[string][]byte

// manifest lists what an export wrote, as sha256sum would, so that the next can
// tell its own files from the user's.
const manifest = ".autotune-export"

func manifestLine(name string, content []byte) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256(content), name)
}

// Write brings a folder up to date, and makes it if its parent exists. It
// replaces and removes only what an export wrote and nobody has edited, and
// changes nothing if it would have to replace another file. Each file is
// replaced whole, and one that is current keeps its time, so it is not built again.
func (f Folder) Write(dir string) error {
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrNotExist) {
		return Refuse("there is no folder %s", filepath.Dir(filepath.Clean(dir)))
	} else if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	before, err := os.ReadFile(filepath.Join(dir, manifest))
	if errors.Is(err, syscall.ENOTDIR) {
		return Refuse("%s is a file, and this export is a folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var after []byte
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		after = append(after, manifestLine(name, f[name])...)
		switch there, err := os.ReadFile(filepath.Join(dir, name)); {
		case err == nil && bytes.Equal(there, f[name]):
		case errors.Is(err, fs.ErrNotExist), err == nil && bytes.Contains(before, []byte(manifestLine(name, there))):
			changed = append(changed, name)
		default:
			return Refuse("%s is not as an export left it: move it away, or give another --out", filepath.Join(dir, name))
		}
	}
	// Until the end the manifest owns both versions, so a run that is cut short can be repeated.
	if err := replace(dir, manifest, slices.Concat(before, after)); err != nil {
		return err
	}
	for _, name := range changed {
		if err := replace(dir, name, f[name]); err != nil {
			return err
		}
	}
	if err := f.removeStale(dir, string(before)); err != nil {
		return err
	}
	return replace(dir, manifest, after)
}

func replace(dir, name string, content []byte) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

func (f Folder) removeStale(dir, listed string) error {
	root, err := os.OpenRoot(dir) // the manifest is only a file, and might name anything
	if err != nil {
		return err
	}
	defer root.Close()
	for line := range strings.Lines(listed) {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		if _, current := f[name]; current {
			continue
		}
		if there, err := root.ReadFile(name); err == nil && manifestLine(name, there) == line {
			if err := root.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
