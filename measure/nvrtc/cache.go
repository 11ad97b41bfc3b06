package nvrtc

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/lowering/cuda"
)

// DefaultLimit is the size to which the cache is trimmed.
const DefaultLimit = 1 << 30

// Cache compiles kernels, or finds them compiled on disk. A program is one
// file, with a link to it for each of its kernels. What is damaged or cannot be
// written is compiled again, so a cache never fails a run.
type Cache struct {
	*Library
	Dir   string
	Limit int64

	written atomic.Int64 // since the last trim
}

// OpenCache loads NVRTC, with the cache in the user's cache folder.
func OpenCache() (*Cache, error) {
	library, err := Load()
	if err != nil {
		return nil, err
	}
	c := &Cache{Library: library, Limit: DefaultLimit}
	if dir, err := os.UserCacheDir(); err == nil {
		c.Dir = filepath.Join(dir, "autotune", "kernels")
	}
	return c, nil
}

// Kernels returns a binary for each kernel. Those that are not on disk are
// compiled as one program, which shares out the compiler's start.
func (c *Cache) Kernels(arch int, kernels ...cuda.Source) ([]*Binary, error) {
	binaries := make([]*Binary, len(kernels))
	read := map[string]*Binary{}
	var missing []cuda.Source
	for i, k := range kernels {
		if program, err := os.Readlink(c.link(arch, k)); err == nil {
			if _, tried := read[program]; !tried {
				read[program] = c.read(program)
			}
			binaries[i] = read[program]
		}
		if binaries[i] == nil && !slices.Contains(missing, k) {
			missing = append(missing, k)
		}
	}
	if missing == nil {
		return binaries, nil
	}
	compiled, err := c.Compile(cuda.Program(missing...), arch)
	if err != nil {
		return nil, err
	}
	_ = c.write(arch, compiled, missing) // the cache is only a shortcut
	for i := range binaries {
		if binaries[i] == nil {
			binaries[i] = compiled
		}
	}
	return binaries, nil
}

func (c *Cache) link(arch int, k cuda.Source) string {
	if c.Dir == "" {
		return ""
	}
	return filepath.Join(c.Dir, fusion.HashOf(fmt.Sprint(c.Version(), c.options(arch), k.Hash)).String())
}

func programName(image []byte) string { return fusion.HashOf(string(image)).String() + ".gz" }

// WithImage finds the program that an image came from, or returns nil.
func (c *Cache) WithImage(image []byte) *Binary { return c.read(programName(image)) }

func (c *Cache) read(program string) *Binary {
	path := filepath.Join(c.Dir, program)
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(unpacked) // to the end, where gzip checks its sum
	binary := new(Binary)
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(binary) != nil {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // so that trim spares it
	return binary
}

func (c *Cache) write(arch int, binary *Binary, kernels []cuda.Source) error {
	var data bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := gob.NewEncoder(packer).Encode(binary); err != nil {
		return err
	}
	if err := packer.Close(); err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	// A reader that finds the file half written fails its checksum.
	program := programName(binary.Image())
	if err := os.WriteFile(filepath.Join(c.Dir, program), data.Bytes(), 0o600); err != nil {
		return err
	}
	for _, k := range kernels {
		if err := renameio.Symlink(program, c.link(arch, k)); err != nil {
			return err
		}
	}
	// Trim at a process's first write, and then whenever an eighth is new.
	size := int64(data.Len())
	if total := c.written.Add(size); total == size || total/(c.Limit/8) != (total-size)/(c.Limit/8) {
		return c.trim()
	}
	return nil
}

// trim removes the programs that were used longest ago, and the links to them.
func (c *Cache) trim() error {
	entries, err := os.ReadDir(c.Dir)
	var programs []fs.FileInfo
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				programs = append(programs, info)
			}
		}
	}
	slices.SortFunc(programs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, info := range programs {
		if total += info.Size(); total > c.Limit {
			_ = os.Remove(filepath.Join(c.Dir, info.Name())) // another process may be trimming too
		}
	}
	for _, entry := range entries {
		if total > c.Limit && entry.Type()&fs.ModeSymlink != 0 {
			path := filepath.Join(c.Dir, entry.Name())
			if _, err := os.Stat(path); err != nil {
				_ = os.Remove(path)
			}
		}
	}
	return err
}
