package db

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
)

// Entry is one problem on one device: what a lookup or an export needs of it,
// without reading its trials.
type Entry struct {
	ID     uint32       `json:"id"` // 0 until it is stored
	Device string       `json:"device"`
	Fusion fusion.Hash  `json:"fusion"`
	Shape  fusion.Shape `json:"shape"` // canonical
	// Dynamic is the axes, beyond the outermost, whose extents the kernels take at
	// run time. It is set for the sizes of a range over such axes.
	Dynamic fusion.Axes `json:"dynamic,omitzero"`
	// Label and Name are how the problem was first written.
	Label script.Label `json:"label"`
	Name  string       `json:"name,omitzero"`
	// Definition finds the fusion as written. An entry from before those were stored has none.
	Definition fusion.Hash `json:"definition,omitzero"`
	// Calls is how often the problem runs, in the latest workload that had it.
	Calls float64 `json:"calls,omitzero"`
	// Traffic is the least number of bytes that a kernel moves.
	Traffic int64 `json:"traffic"`

	Trials int `json:"trials"`
	// Settled is what Trials was when the winner was last chosen from among all.
	Settled int     `json:"settled"`
	Winner  *Winner `json:"winner,omitzero"`
	// Refusal is why the latest run found no winner.
	Refusal string `json:"refusal,omitzero"`
	Stopped Stop   `json:"stopped,omitzero"`
}

// Stop says that a search ended of its own accord: in a space of so many
// configurations, more trials were unlikely to gain MinGain.
type Stop struct {
	Space   int     `json:"space"`
	MinGain float64 `json:"min_gain"`
}

// Winner is an entry's best trial.
type Winner struct {
	heuristics.Tuned
	Trial     int    `json:"trial"` // its Number
	Toolchain string `json:"toolchain"`
	// Build is that of the last program to find that its trial holds. See [Build].
	Build string `json:"build,omitzero"`
	// DefaultMicros is the time of the default configuration, if that is known.
	DefaultMicros float64 `json:"default_us,omitzero"`
}

// Key identifies the entry's problem.
func (e *Entry) Key() fusion.Key { return fusion.KeyOf(e.Fusion, e.Shape) }

// Bandwidth is the rate, in GB/s, of a kernel for the problem that takes so long.
func (e *Entry) Bandwidth(micros float64) float64 { return float64(e.Traffic) / micros / 1e3 }

func devicePrefix(device string) []byte { return append([]byte(device), 0) }

func familyPrefix(device string, graph fusion.Hash) []byte {
	return append(devicePrefix(device), graph[:]...)
}

func entryKey(device string, key fusion.Key, dynamic fusion.Axes) []byte {
	data := familyPrefix(device, key.Fusion)
	for _, extent := range key.Shape[:key.Rank] {
		data = binary.BigEndian.AppendUint64(data, uint64(extent))
	}
	if dynamic != 0 {
		data = append(data, byte(dynamic))
	}
	return data
}

// problemOf undoes entryKey.
func problemOf(recordKey []byte) fusion.Key {
	_, rest, _ := bytes.Cut(recordKey, []byte{0})
	var graph fusion.Hash
	var shape fusion.Shape
	for rest = rest[copy(graph[:], rest):]; len(rest) >= 8; rest = rest[8:] {
		shape = append(shape, int64(binary.BigEndian.Uint64(rest)))
	}
	return fusion.KeyOf(graph, shape)
}

func (e *Entry) recordKey() []byte { return entryKey(e.Device, e.Key(), e.Dynamic) }

func (e *Entry) trialPrefix() []byte { return binary.BigEndian.AppendUint32(nil, e.ID) }

func (e *Entry) trialKey(number int) []byte {
	return binary.BigEndian.AppendUint32(e.trialPrefix(), uint32(number))
}

// getJSON returns nil if there is no such record.
func (tx transaction) getJSON[T any](name bucket, key []byte) (*T, error) {
	data, err := tx.get(name, key)
	if data == nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(data, value)
}

func (tx transaction) putJSON[T any](name bucket, key []byte, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.put(name, key, data)
}

// scanJSON lists the records whose keys have a prefix.
func (s *Store) scanJSON[T any](name bucket, prefix []byte) (values []T, err error) {
	err = s.view(func(tx transaction) error {
		return tx.scan(name, prefix, func(_, data []byte) error {
			values = slices.Grow(values, 1)[:len(values)+1]
			return json.Unmarshal(data, &values[len(values)-1])
		})
	})
	return values, err
}
