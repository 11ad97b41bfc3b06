package db

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/fusion/script"
	"github.com/autotune-dev/autotune/heuristics"
)

// Range is a tuned range on one device. Each size that was tried has an [Entry].
type Range struct {
	heuristics.Range
	Device string `json:"device"`
	// Label and Name are how it was written, with a shape such as 1..16384x4096.
	Label script.Label `json:"label"`
	Name  string       `json:"name,omitzero"`
	// Calls is how often it runs, at all sizes together.
	Calls float64 `json:"calls,omitzero"`
	// Toolchain is that of the times that chose its kernels.
	Toolchain string `json:"toolchain,omitzero"`
	// Definition finds the fusion as written.
	Definition fusion.Hash `json:"definition"`
	// Largest and Ranged are the Shape and the Dynamic of a [script.Spec] for its largest size.
	Largest string `json:"largest"`
	Ranged  string `json:"ranged"`
	// Sizes has, for each size that was tried, the value of each of the label's ranges.
	Sizes [][]int64 `json:"sizes"`
	// Loss is the most that a rule's kernel is slower than the best, over those
	// sizes, as a fraction.
	Loss float64 `json:"loss"`
}

func (r *Range) key() []byte {
	key := familyPrefix(r.Device, r.Fusion)
	for _, extent := range slices.Concat(r.Lo, r.Hi) {
		key = binary.BigEndian.AppendUint64(key, uint64(extent))
	}
	return append(key, r.Label.Shape...)
}

// Ranges lists a device's tuned ranges.
func (s *Store) Ranges(device string) ([]Range, error) {
	return s.scanJSON[Range](rangesBucket, devicePrefix(device))
}

// rangesOf lists those that are of a fusion, or have it as a face. It decodes no others.
func (s *Store) rangesOf(device string, graph fusion.Hash) (ranges []Range, err error) {
	mention := fmt.Appendf(nil, `"fusion":%q`, graph)
	err = s.view(func(tx transaction) error {
		return tx.scan(rangesBucket, devicePrefix(device), func(_, data []byte) error {
			if !bytes.Contains(data, mention) {
				return nil
			}
			ranges = append(ranges, Range{})
			return json.Unmarshal(data, &ranges[len(ranges)-1])
		})
	})
	return ranges, err
}

// FindRange returns the stored range with r's device, fusion, bounds and label, or nil.
func (s *Store) FindRange(r *Range) (stored *Range, err error) {
	err = s.view(func(tx transaction) error {
		stored, err = tx.getJSON[Range](rangesBucket, r.key())
		return err
	})
	return stored, err
}

// SaveRange stores a range, in place of the one that [Store.FindRange] finds.
func (s *Store) SaveRange(r *Range) error {
	return s.update(func(tx transaction) error { return tx.putJSON(rangesBucket, r.key(), r) })
}
