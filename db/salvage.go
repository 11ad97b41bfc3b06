package db

import (
	"bytes"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// Inventory is what a walk through a database found.
type Inventory struct {
	Problems int `json:"problems"`
	Trials   int `json:"trials"`
	// Damage has a line for each thing that could not be read, up to maxDamage.
	Damage []string `json:"damage"`
}

const maxDamage = 100

func (i *Inventory) note(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); len(i.Damage) < maxDamage && !slices.Contains(i.Damage, line) {
		i.Damage = append(i.Damage, line)
	}
}

// source is a database that is being read for all that it has.
type source struct {
	*Store
	*Inventory
	// small has all the records of each bucket but the entries and the trials.
	small      map[bucket]map[string][]byte
	toolchains map[uint64]string
	entries    []Entry
}

func openSource(path string, inventory *Inventory) (*source, error) {
	store, err := openShared(path, true)
	if err != nil {
		return nil, err
	}
	return readSource(store, inventory)
}

// readSource reads all but the trials. A writer may go on meanwhile, so the
// ranges are read before the entries, and those before what they refer to.
func readSource(store *Store, inventory *Inventory) (*source, error) {
	s := &source{Store: store, Inventory: inventory, small: map[bucket]map[string][]byte{}, toolchains: map[uint64]string{}}
	for _, name := range slices.Backward(buckets) {
		if name == trialsBucket {
			continue
		}
		s.small[name] = map[string][]byte{}
		if err := s.salvage(name, nil, func(key, value []byte) { s.small[name][string(key)] = value }); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	for name, number := range s.small[toolchainsBucket] {
		id, _ := binary.Uvarint(number)
		s.toolchains[id] = name
	}
	for _, data := range s.small[entriesBucket] {
		var e Entry
		switch err := json.Unmarshal(data, &e); {
		case err != nil:
			s.note("an entry cannot be read: %v", err)
		case s.small[fusionsBucket][string(e.Fusion[:])] == nil || s.small[devicesBucket][e.Device] == nil:
			s.note("%s on %s has lost its fusion or its device", e.Label, e.Device)
		default:
			if s.small[fusionsBucket][string(e.Definition[:])] == nil {
				clear(e.Definition[:]) // the next tune stores it again
			}
			s.entries = append(s.entries, e)
		}
	}
	delete(s.small, entriesBucket)
	delete(s.small, toolchainsBucket)
	slices.SortFunc(s.entries, func(a, b Entry) int { return int(a.ID) - int(b.ID) })
	return s, nil
}

// trialsOf reads what remains of an entry's trials. If some are lost, it numbers the
// rest afresh, and has the next tune choose the winner again.
func (s *source) trialsOf(e *Entry) (trials []Trial, err error) {
	err = s.salvage(trialsBucket, e.trialPrefix(), func(key, value []byte) {
		if t := (Trial{Number: int(binary.BigEndian.Uint32(key[len(key)-4:]))}); t.Number <= e.Trials {
			t.decode(value, s.toolchains)
			trials = append(trials, t)
		}
	})
	if err != nil || len(trials) == e.Trials {
		return trials, err
	}
	s.note("%s on %s has lost %d of its %d trials", e.Label, e.Device, e.Trials-len(trials), e.Trials)
	slices.SortFunc(trials, func(a, b Trial) int { return a.Number - b.Number })
	e.adopt(trials)
	return trials, nil
}

// salvage visits, once each, the sound records that have a prefix. It fails only
// for a cause other than damage.
func (s *source) salvage(name bucket, prefix []byte, visit func(key, value []byte)) error {
	seen := map[string]bool{}
	var last []byte
	walk := func(q pageQuery) error {
		for q.Bucket, q.Prefix, q.Limit = name, prefix, largestPage; ; {
			records, err := s.page(q)
			for _, r := range records {
				if last = r.Key; seen[string(r.Key)] {
					continue
				}
				seen[string(r.Key)] = true
				if value, bad := (transaction{store: s.Store}).unseal(name, r.Key, r.Sealed); bad != nil {
					s.note("the record %x in %s fails its checksum", r.Key, name)
				} else {
					visit(r.Key, value)
				}
			}
			if q.From = last; err != nil || len(records) < q.Limit {
				return err
			} else if !q.Backwards {
				q.From = append(slices.Clip(last), 0)
			}
		}
	}
	err := walk(pageQuery{From: prefix})
	if !errors.Is(err, ErrUnusable) {
		return err
	}
	s.note("a page of %s cannot be read", name)
	// Look for a sound page further on, in ever longer jumps, and go both ways from it.
	for from := slices.Concat(prefix, bytes.TrimPrefix(last, prefix), make([]byte, 4)); from != nil; {
		before := len(seen)
		if from = beyond(from, len(prefix)); from == nil || walk(pageQuery{From: from}) == nil && len(seen) == before {
			break
		}
		if len(seen) > before {
			resume := slices.Concat(last, []byte{0})
			_ = walk(pageQuery{From: from, Backwards: true})
			from = resume
		}
	}
	_ = walk(pageQuery{From: slices.Concat(prefix, bytes.Repeat([]byte{0xff}, 8)), Backwards: true})
	return nil
}

// beyond is a later key, shorter if its last byte can grow no more. It returns nil
// if that would change the first bytes.
func beyond(key []byte, fixed int) []byte {
	for key = slices.Clone(key); len(key) > fixed; key = key[:len(key)-1] {
		if key[len(key)-1]++; key[len(key)-1] != 0 {
			return key
		}
	}
	return nil
}

// Check reads all of a database, and names what is damaged.
func Check(path string) (inventory Inventory, err error) {
	s, err := openSource(path, &inventory)
	if err != nil {
		return inventory, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if s.bolt != nil {
		s.checkFile()
	}
	for i := range s.entries {
		trials, err := s.trialsOf(&s.entries[i])
		if err != nil {
			return inventory, err
		}
		inventory.Problems, inventory.Trials = inventory.Problems+1, inventory.Trials+len(trials)
	}
	return inventory, nil
}

// checkFile looks at what only a writer needs.
func (s *source) checkFile() {
	_ = s.view(func(tx transaction) error {
		if s.truncated(tx) {
			s.note("the file is truncated")
		}
		return nil
	})
	again := &Store{path: s.path}
	if err := again.connect(bolt.Options{ReadOnly: true, PreLoadFreelist: true}); err == nil {
		_ = again.Close() // it only read
	} else if errors.Is(err, ErrUnusable) {
		s.note("the list of free pages cannot be read")
	}
}
