package db

import (
	"cmp"
	"encoding/binary"
	"encoding/json/v2"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/scheduler"
)

// Enter returns a problem's entry on a device, making one if there is none. A new
// name replaces the stored one, along with the way in which the problem is written.
func (s *Store) Enter(device scheduler.Device, program *script.Program, name string) (*Entry, error) {
	p := program.Problem
	entry := &Entry{Device: device.Name, Fusion: p.Key().Fusion, Shape: p.Shape, Dynamic: p.Dynamic &^ fusion.Axis(0), Traffic: p.Traffic()}
	switch stored, err := s.find(entry.recordKey()); {
	case err != nil:
		return nil, err
	case stored != nil && stored.Definition != fusion.Hash{} && (name == "" || name == stored.Name):
		return stored, nil
	case stored != nil:
		entry = stored
	}
	entry.Label, entry.Name = program.Label, cmp.Or(name, entry.Name)
	return entry, s.update(func(tx transaction) (err error) {
		if entry.ID == 0 {
			if entry.ID, err = tx.newID(); err != nil {
				return err
			}
		}
		if entry.Definition, err = tx.define(program); err != nil {
			return err
		}
		if err := tx.putDevice(device); err != nil {
			return err
		}
		if err := tx.put(fusionsBucket, entry.Fusion[:], []byte(p.String())); err != nil {
			return err
		}
		return tx.putJSON(entriesBucket, entry.recordKey(), entry)
	})
}

// putDevice keeps a spare copy among the fusions. So small a bucket as that of the devices
// lies in the root page, which is the first to go when a file is truncated.
func (tx transaction) putDevice(device scheduler.Device) error {
	data, err := json.Marshal(device)
	if err != nil {
		return err
	}
	hash := fusion.HashOf(string(data))
	return cmp.Or(tx.put(fusionsBucket, hash[:], slices.Clip(data)), tx.put(devicesBucket, []byte(device.Name), slices.Clip(data)))
}

func (tx transaction) newID() (uint32, error) {
	id, err := tx.sequence(entriesBucket)
	return uint32(id), err
}

// Define stores a program's fusion as written, and returns the hash that finds it.
func (s *Store) Define(program *script.Program) (hash fusion.Hash, err error) {
	err = s.update(func(tx transaction) error {
		hash, err = tx.define(program)
		return err
	})
	return hash, err
}

// Add gives a new trial the entry's next number. [Store.Save] then stores it.
func (e *Entry) Add(t *Trial) {
	e.Trials++
	t.Number = e.Trials
}

// Save writes an entry together with trials of it, new or timed again: all of
// them or none.
func (s *Store) Save(e Entry, trials ...Trial) error {
	return s.update(func(tx transaction) error { return tx.save(&e, trials) })
}

func (tx transaction) save(e *Entry, trials []Trial) error {
	for _, t := range trials {
		toolchain, err := tx.intern(t.Toolchain)
		if err != nil {
			return err
		}
		if err := tx.put(trialsBucket, e.trialKey(t.Number), t.encode(toolchain)); err != nil {
			return err
		}
	}
	return tx.putJSON(entriesBucket, e.recordKey(), e)
}

func (tx transaction) intern(toolchain string) (uint64, error) {
	data, err := tx.get(toolchainsBucket, []byte(toolchain))
	if data != nil || err != nil {
		id, _ := binary.Uvarint(data)
		return id, err
	}
	id, err := tx.sequence(toolchainsBucket)
	if err != nil {
		return 0, err
	}
	return id, tx.put(toolchainsBucket, []byte(toolchain), binary.AppendUvarint(nil, id))
}
