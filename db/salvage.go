package db

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"

	"github.com/autotune-dev/autotune/db/boltfile"
	"github.com/autotune-dev/autotune/fusion"
	"github.com/autotune-dev/autotune/scheduler"
)

// loadFile reads a file that may be damaged. If it is, records are also gathered from
// pages that nothing leads to: their checksums tell them from noise.
func (s *source) loadFile() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	} else if info.Size() == 0 {
		return s.unusable("it is empty")
	}
	s.pages, s.leaves, s.strays = boltfile.New(s.file, info.Size()), map[uint32][]boltfile.Leaf{}, map[uint32][]boltfile.Leaf{}
	survey := s.pages.Walk(func(name string, leaf boltfile.Leaf, records []boltfile.Record) {
		if !slices.Contains(buckets, bucket(name)) {
			return
		}
		for _, r := range records {
			if value := s.verify(bucket(name), r.Key, r.Value); value != nil && bucket(name) == trialsBucket {
				addLeaf(s.leaves, r.Key, leaf)
			} else if value != nil {
				s.small.set(bucket(name), r.Key, value)
			}
		}
	})
	if len(survey.Sequences) == 0 && survey.Faults == nil { // bbolt made it, and nothing was written
		return nil
	} else if len(s.small) == 0 && survey.Faults == nil {
		return s.unusable(foreign)
	}
	if s.checkBuckets(survey); s.damage != nil {
		s.gather()
	}
	switch format := s.small[metaBucket][string(formatKey)]; {
	case format != nil:
		return s.checkVersion(format)
	case len(s.small) > 0:
		return nil
	}
	return s.unusable("nothing in it can be read")
}

func (s *source) checkBuckets(survey boltfile.Survey) {
	s.damage = append(survey.Faults, s.damage...)
	s.damage = s.damage[:min(len(s.damage), maxDamage/2)] // with room for what was lost by it
	needed := buckets
	if slices.Equal(s.small[metaBucket][string(formatKey)], []byte{1}) {
		needed = buckets[:slices.Index(buckets, rangesBucket)]
	}
	for _, name := range needed {
		if _, found := survey.Sequences[string(name)]; !found && survey.Faults == nil {
			s.note("the bucket %s is missing", name)
		}
	}
	if s.damage == nil && s.small[metaBucket][string(formatKey)] == nil {
		s.note("the record of its format is missing")
	}
	// A writer would give these numbers out again.
	for _, name := range []bucket{entriesBucket, toolchainsBucket} {
		if s.damage == nil && survey.Sequences[string(name)] < uint64(len(s.small[name])) {
			s.note("the count of %s is wrong", name)
		}
	}
}

// addLeaf notes that a leaf has a trial of some entry.
func addLeaf(leaves map[uint32][]boltfile.Leaf, key []byte, leaf boltfile.Leaf) {
	id := binary.BigEndian.Uint32(key)
	if known := leaves[id]; known == nil || known[len(known)-1] != leaf {
		leaves[id] = append(known, leaf)
	}
}

// readLeaves visits the sound trials of an entry.
func (s *source) readLeaves(leaves []boltfile.Leaf, e *Entry, visit func(key, value []byte)) {
	prefix := e.trialPrefix()
	for _, leaf := range leaves {
		for _, r := range s.pages.Records(leaf) {
			if !bytes.HasPrefix(r.Key, prefix) {
				continue
			}
			if value, ok := unsealed(r.Key, r.Value); ok && isTrial(r.Key, value) {
				visit(r.Key, value)
			}
		}
	}
}

// gather fills the gaps with records from anywhere in the file, the latest of each.
func (s *source) gather() {
	found, progress := records{}, map[string][2]int{}
	for leaf, records := range s.pages.Scan() {
		for _, r := range records {
			value, ok := unsealed(r.Key, r.Value)
			if ok && isTrial(r.Key, value) {
				addLeaf(s.strays, r.Key, leaf)
			} else if name, age := recognize(r.Key, value); ok && name != "" {
				if old := progress[string(r.Key)]; slices.Compare(age[:], old[:]) >= 0 {
					found.set(name, r.Key, value)
					progress[string(r.Key)] = age
				}
			}
		}
	}
	for name, strays := range found {
		maps.Copy(strays, s.small[name])
		s.small[name] = strays
	}
	for _, spare := range s.small[fusionsBucket] {
		if device := new(scheduler.Device); json.Unmarshal(spare, device) == nil && !s.has(device.Name) {
			s.small.set(devicesBucket, []byte(device.Name), spare)
		}
	}
	owned := map[uint32]bool{}
	for _, data := range s.small[entriesBucket] {
		var e Entry
		_ = json.Unmarshal(data, &e) // if it cannot be read, that is noted later
		owned[e.ID] = true
	}
	if orphans := len(slices.DeleteFunc(slices.Collect(maps.Keys(s.strays)), func(id uint32) bool { return owned[id] })); orphans > 0 {
		s.note("it has lost %d of its problems, and with them their trials", orphans)
	}
}

// isTrial tells a trial from a job, whose key may be of the same form.
func isTrial(key, value []byte) bool {
	return len(key) == 8 && key[0] == 0 && len(value) > 0 && int(value[0]) <= len(scheduler.Parameters) && !jsontext.Value(value).IsValid()
}

// recognize tells a record's bucket from its contents, and how far along it was when
// written. It knows none of the daemon's: a job that has ended must not come back.
func recognize(key, value []byte) (name bucket, progress [2]int) {
	var (
		entry  Entry
		r      Range
		device scheduler.Device
	)
	hash := fusion.HashOf(string(value))
	switch number, varint := binary.Uvarint(value); {
	case value == nil:
	case bytes.Equal(key, formatKey):
		return metaBucket, [2]int{int(number)}
	case bytes.Equal(key, hash[:]):
		return fusionsBucket, progress
	case json.Unmarshal(value, &entry) == nil && entry.ID != 0 && bytes.Equal(key, entry.recordKey()):
		return entriesBucket, [2]int{entry.Trials, entry.Settled}
	case json.Unmarshal(value, &r) == nil && bytes.Equal(key, r.key()):
		return rangesBucket, [2]int{len(r.Sizes)}
	case json.Unmarshal(value, &device) == nil && string(key) == device.Name:
		return devicesBucket, progress
	case varint > 0 && varint == len(value):
		return toolchainsBucket, progress
	}
	return "", progress
}
