package db

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/autotune-dev/autotune/db/boltfile"
)

// Inventory is what a database has that can be read.
type Inventory struct {
	Problems int `json:"problems"`
	Trials   int `json:"trials"`
	// Damage has a line for each thing that could not be read, up to maxDamage.
	Damage []string `json:"damage"`
}

const maxDamage = 100

// Check reads all of a database, and names what is damaged. Of one that is being
// written, it sees the records and not the pages that they lie in.
func Check(ctx context.Context, path string) (inventory Inventory, err error) {
	s, err := openSource(path)
	if err != nil {
		return inventory, err
	}
	defer s.close()
	for _, e := range s.entries {
		trials, err := s.trialsOf(&e)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return inventory, err
		}
		inventory.Problems, inventory.Trials = inventory.Problems+1, inventory.Trials+len(trials)
	}
	inventory.Damage = s.damage
	return inventory, nil
}

// records has the values of some buckets, by key.
type records map[bucket]map[string][]byte

func (r records) set(name bucket, key, value []byte) {
	if r[name] == nil {
		r[name] = map[string][]byte{}
	}
	r[name][string(key)] = value
}

// source is a database that is being read for all that it has: from the pages of its
// file, or from the process that is writing to it.
type source struct {
	*Store
	damage []string
	// small has the records that are copied as they are.
	small      records
	toolchains map[uint64]string
	entries    []Entry

	pages *boltfile.File
	// leaves has where each entry's trials lie, and strays where else they were seen.
	leaves, strays map[uint32][]boltfile.Leaf
}

func (s *source) note(format string, args ...any) {
	if len(s.damage) < maxDamage {
		s.damage = append(s.damage, fmt.Sprintf(format, args...))
	}
}

// sound refuses a source in which damage has been seen.
func (s *source) sound() error {
	if s.damage != nil {
		return s.damaged(s.damage[0])
	}
	return nil
}

func (s *source) close() {
	if _ = s.Close(); s.file != nil { // it was only read
		_ = s.file.Close()
	}
}

// lock opens a file with the lock that bbolt would take, but neither maps nor writes it.
func lock(path string, exclusive bool) (*Store, error) {
	s, flag, how := &Store{path: path}, os.O_RDONLY, syscall.LOCK_SH
	if exclusive {
		flag, how = os.O_RDWR, syscall.LOCK_EX
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, s.unusable("it is not a file")
	}
	if s.file, err = os.OpenFile(path, flag, 0); err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(s.file.Fd()), how|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) || err == nil && s.replaced() {
		err = errLocked
	}
	if err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

func openSource(path string) (*source, error) {
	store, err := openShared(path, func(path string) (*Store, error) { return lock(path, false) })
	if err != nil {
		return nil, err
	}
	s := &source{Store: store}
	if err := s.load(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// load reads all but the trials.
func (s *source) load() (err error) {
	s.small, s.toolchains = records{}, map[uint64]string{}
	if s.remote != nil {
		err = s.loadRemote()
	} else {
		err = s.loadFile()
	}
	for name, number := range s.small[toolchainsBucket] {
		id, _ := binary.Uvarint(number)
		s.toolchains[id] = name
	}
	for _, key := range slices.Sorted(maps.Keys(s.small[entriesBucket])) {
		s.loadEntry(s.small[entriesBucket][key])
	}
	slices.SortFunc(s.entries, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
	for key, data := range s.small[rangesBucket] {
		if r := new(Range); json.Unmarshal(data, r) != nil || !s.has(r.Device, r.Fusion[:], r.Definition[:]) {
			s.note("the range %s on %s has lost its fusion or its device", r.Label, r.Device)
			delete(s.small[rangesBucket], key)
		}
	}
	delete(s.small, entriesBucket)
	delete(s.small, toolchainsBucket)
	return err
}

func (s *source) has(device string, fusions ...[]byte) bool {
	return s.small[devicesBucket][device] != nil && !slices.ContainsFunc(fusions, func(hash []byte) bool { return s.small[fusionsBucket][string(hash)] == nil })
}

func (s *source) loadEntry(data []byte) {
	var e Entry
	if json.Unmarshal(data, &e) != nil || !s.has(e.Device, e.Fusion[:]) {
		s.note("%s on %s has lost its fusion or its device", e.Label, e.Device)
		return
	}
	if !s.has(e.Device, e.Definition[:]) {
		clear(e.Definition[:]) // the next tune stores it again
	}
	s.entries = append(s.entries, e)
}

// verify returns nil for a record that fails its checksum.
func (s *source) verify(name bucket, key, sealed []byte) []byte {
	value, ok := unsealed(key, sealed)
	if !ok {
		s.note("the record %.64x in %s fails its checksum", key, name)
	}
	return value
}

// loadRemote reads while the writer goes on, so it takes each bucket before those that
// its records refer to. A job and its order refer to each other, so the queue is read
// until no job has come or gone meanwhile.
func (s *source) loadRemote() error {
	read := func(names ...bucket) error {
		for _, name := range names {
			delete(s.small, name)
			if err := s.fetch(name, nil, func(key, value []byte) { s.small.set(name, key, value) }); err != nil {
				return err
			}
		}
		return nil
	}
	turnover := func() []string {
		return slices.Concat(slices.Sorted(maps.Keys(s.small[ordersBucket])), []string{""}, slices.Sorted(maps.Keys(s.small[resultsBucket])))
	}
	const attempts = 20
	err := read(ordersBucket, resultsBucket)
	for i := 0; i < attempts && err == nil; i++ {
		before := turnover()
		if err = read(jobsBucket, ordersBucket, resultsBucket); slices.Equal(before, turnover()) {
			break
		}
	}
	if err != nil {
		return err
	}
	return read(wantedBucket, rangesBucket, entriesBucket, toolchainsBucket, fusionsBucket, devicesBucket, metaBucket)
}

// fetch visits the sound records that have a prefix, through the writer.
func (s *source) fetch(name bucket, prefix []byte, visit func(key, value []byte)) error {
	err := s.view(func(tx transaction) error {
		c := tx.cursor(name, prefix)
		for key, sealed := c.Seek(prefix); key != nil; key, sealed = c.Next() {
			if value := s.verify(name, key, sealed); value != nil {
				visit(key, value)
			}
		}
		return nil
	})
	if errors.Is(err, ErrUnusable) {
		s.note("a page of %s cannot be read; more can be saved once nothing writes to the file", name)
		return nil
	}
	return err
}

// trialsOf reads what remains of an entry's trials. If that is not what the entry
// expects, it numbers them afresh, and has the next tune choose the winner again.
func (s *source) trialsOf(e *Entry) (trials []Trial, err error) {
	decode := func(key, value []byte) Trial {
		t := Trial{Number: int(binary.BigEndian.Uint32(key[len(key)-4:]))}
		t.decode(value, s.toolchains)
		return t
	}
	found := map[int]Trial{}
	keep := func(key, value []byte) {
		if t := decode(key, value); t.Number <= e.Trials { // later ones came after the entry was read
			found[t.Number] = t
		}
	}
	if s.remote != nil {
		err = s.fetch(trialsBucket, e.trialPrefix(), keep)
	}
	s.readLeaves(s.strays[e.ID], e, func(key, value []byte) {
		t := decode(key, value)
		if old, seen := found[t.Number]; !seen || compareTakes(t, old) > 0 {
			found[t.Number] = t
		}
	})
	s.readLeaves(s.leaves[e.ID], e, keep)

	trials = slices.SortedFunc(maps.Values(found), func(a, b Trial) int { return a.Number - b.Number })
	if e.Winner != nil && s.damage != nil { // it has the name of its toolchain, in case that is lost
		for i := range trials {
			if trials[i].Toolchain == found[e.Winner.Trial].Toolchain {
				trials[i].Toolchain = e.Winner.Toolchain
			}
		}
	}
	expected, _ := slices.BinarySearchFunc(trials, e.Trials+1, func(t Trial, number int) int { return t.Number - number })
	if expected < e.Trials && err == nil {
		s.note("%s on %s has lost %d of its %d trials", e.Label, e.Device, e.Trials-expected, e.Trials)
	}
	if len(trials) > expected { // the entry is an old copy
		e.Winner = nil
	}
	if expected < e.Trials || len(trials) > expected {
		e.adopt(trials)
	}
	return trials, err
}
