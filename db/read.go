package db

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/heuristics"
	"github.com/autotune-dev/autotune/measure"
	"github.com/autotune-dev/autotune/scheduler"
)

// Devices lists the devices that have entries, by name.
func (s *Store) Devices() ([]scheduler.Device, error) {
	return s.scanJSON[scheduler.Device](devicesBucket, nil)
}

// Entries lists a device's entries, in the order in which they were made.
func (s *Store) Entries(device string) ([]Entry, error) {
	entries, err := s.scanJSON[Entry](entriesBucket, devicePrefix(device))
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
	return entries, err
}

// Find returns a problem's entry, or nil if it has none.
func (s *Store) Find(device string, key fusion.Key) (*Entry, error) {
	return s.find(entryKey(device, key, 0))
}

func (s *Store) find(recordKey []byte) (entry *Entry, err error) {
	err = s.view(func(tx transaction) error {
		entry, err = tx.getJSON[Entry](entriesBucket, recordKey)
		return err
	})
	return entry, err
}

// Table holds the winners of all a device's problems.
func (s *Store) Table(device scheduler.Device) (*heuristics.Table, error) {
	entries, err := s.Entries(device.Name)
	return TableOf(device, entries...), err
}

// TableOf holds the winners of some entries.
func TableOf(device scheduler.Device, entries ...Entry) *heuristics.Table {
	winners := make(map[fusion.Key]heuristics.Tuned, len(entries))
	for _, e := range entries {
		if e.Winner != nil {
			winners[e.Key()] = e.Winner.Tuned
		}
	}
	return heuristics.NewTable(device, winners)
}

// Trials lists an entry's trials, by number.
func (s *Store) Trials(e *Entry) ([]Trial, error) { return s.trials(e.trialPrefix()) }

// Trial reads one of an entry's trials.
func (s *Store) Trial(e *Entry, number int) (Trial, error) {
	trials, err := s.trials(e.trialKey(number))
	if len(trials) == 0 {
		return Trial{}, cmp.Or(err, s.unusable("a trial is missing"))
	}
	return trials[0], err
}

func (s *Store) trials(prefix []byte) (trials []Trial, err error) {
	err = s.view(func(tx transaction) error {
		toolchains, err := tx.toolchains()
		if err != nil {
			return err
		}
		return tx.scan(trialsBucket, prefix, func(key, data []byte) error {
			t := decodeTrial(data, toolchains)
			t.Number = int(binary.BigEndian.Uint32(key[len(key)-4:]))
			trials = append(trials, t)
			return nil
		})
	})
	return trials, err
}

// Top lists the best k configurations of an entry: its winner, then the fastest
// of the others that were timed under the same toolchain.
func (s *Store) Top(e *Entry, k int) ([]heuristics.Tuned, error) {
	if e.Winner == nil {
		return nil, nil
	}
	trials, err := s.Trials(e)
	var others []heuristics.Tuned
	seen := map[scheduler.Config]bool{e.Winner.Config: true}
	for _, t := range slices.Backward(trials) {
		if t.Toolchain == e.Winner.Toolchain && !seen[t.Config] {
			if seen[t.Config] = true; t.Status == measure.OK {
				others = append(others, t.Tuned())
			}
		}
	}
	slices.SortStableFunc(others, func(a, b heuristics.Tuned) int { return cmp.Compare(a.Micros, b.Micros) })
	return append([]heuristics.Tuned{e.Winner.Tuned}, others[:min(k-1, len(others))]...), err
}

func (tx transaction) toolchains() (map[uint64]string, error) {
	names := map[uint64]string{}
	return names, tx.scan(toolchainsBucket, nil, func(name, data []byte) error {
		id, _ := binary.Uvarint(data)
		names[id] = string(name)
		return nil
	})
}
