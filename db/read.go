package db

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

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

// Trials lists an entry's trials, by number.
// Those that were written after the entry was read are left out.
func (s *Store) Trials(e *Entry) ([]Trial, error) {
	trials, err := s.trials(e.trialPrefix(), e.Trials)
	return slices.DeleteFunc(trials, func(t Trial) bool { return t.Number > e.Trials }), err
}

// Trial reads one of an entry's trials.
func (s *Store) Trial(e *Entry, number int) (Trial, error) {
	trials, err := s.trials(e.trialKey(number), 1)
	if len(trials) == 0 {
		return Trial{}, cmp.Or(err, s.damaged("a trial is missing"))
	}
	return trials[0], err
}

func (s *Store) trials(prefix []byte, expected int) (trials []Trial, err error) {
	trials = slices.Grow(trials, expected)
	err = s.view(func(tx transaction) error {
		toolchains := *cmp.Or(s.toolchains.Load(), new(map[uint64]string))
		return tx.scan(trialsBucket, prefix, func(key, data []byte) (err error) {
			trials = append(trials, Trial{Number: int(binary.BigEndian.Uint32(key[len(key)-4:]))})
			t := &trials[len(trials)-1]
			if t.decode(data, toolchains); !strings.HasPrefix(t.Toolchain, unknownToolchain) {
				return nil
			}
			if toolchains, err = tx.toolchains(); err == nil {
				s.toolchains.Store(new(toolchains))
				*t = Trial{Number: t.Number}
				t.decode(data, toolchains)
			}
			return err
		})
	})
	return trials, err
}

// Latest lists the last trial of each of an entry's configurations under its
// winner's toolchain, the winner first and then the fastest.
func (s *Store) Latest(e *Entry) (latest []*Trial, err error) {
	if e.Winner == nil {
		return nil, nil
	}
	trials, err := s.Trials(e)
	seen := make(map[scheduler.Config]bool, len(trials))
	seen[e.Winner.Config] = true
	var winner []*Trial
	for i := range slices.Backward(trials) {
		if t := &trials[i]; t.Number == e.Winner.Trial {
			winner = append(winner, t)
		} else if t.Toolchain == e.Winner.Toolchain && !seen[t.Config] {
			seen[t.Config], latest = true, append(latest, t)
		}
	}
	slices.SortFunc(latest, func(a, b *Trial) int { return cmp.Or(cmp.Compare(a.Cost(), b.Cost()), cmp.Compare(a.Number, b.Number)) })
	return append(winner, latest...), err
}

// Top lists the best k configurations of an entry, as [Store.Latest] orders them.
func (s *Store) Top(e *Entry, k int) (best []heuristics.Tuned, err error) {
	trials, err := s.Latest(e)
	for _, t := range trials[:min(k, len(trials))] {
		if t.Status == measure.OK {
			best = append(best, t.Tuned())
		}
	}
	return best, err
}

// Problem rebuilds an entry's problem, with zero for each run-time argument
// unless the entry has a definition.
func (s *Store) Problem(e *Entry) (*fusion.Problem, error) {
	graph, err := s.Graph(e.Fusion)
	if err != nil {
		return nil, err
	}
	arguments := make([]float64, len(graph.Scalars))
	if e.Definition != (fusion.Hash{}) {
		definition, err := s.Definition(e.Definition)
		if err != nil {
			return nil, err
		}
		arguments = definition.Arguments
	}
	// A range's first size may have one row, which is then no unit axis.
	return fusion.NewProblem(graph, e.Shape, e.Dynamic|fusion.Axis(0), arguments)
}

func (tx transaction) toolchains() (map[uint64]string, error) {
	names := map[uint64]string{}
	return names, tx.scan(toolchainsBucket, nil, func(name, data []byte) error {
		id, _ := binary.Uvarint(data)
		names[id] = string(name)
		return nil
	})
}
