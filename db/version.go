package db

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/autotune-dev/autotune/fusion"
)

// Version tells a cache when this process has written something.
type Version struct {
	// Own changes with whatever bears on a problem's exact answer, and Family with
	// whatever bears on a prediction. Either may change for another cause too.
	Own, Family uint64
}

// versions counts writes in a fixed space: keys that collide share a counter.
type versions struct {
	all    atomic.Uint64
	hashed [4096]atomic.Uint64
}

var versionSeed = maphash.MakeSeed()

func (v *versions) of[K comparable](key K) *atomic.Uint64 {
	return &v.hashed[maphash.Comparable(versionSeed, key)%uint64(len(v.hashed))]
}

// noteVersion comes before a put.
func (tx transaction) noteVersion(name bucket, key []byte) {
	switch v := &tx.store.versions; {
	case name == entriesBucket:
		problem := problemOf(key)
		tx.OnCommit(func() { v.of(problem).Add(1); v.of(problem.Fusion).Add(1) })
	// A range's faces are other fusions, and a new device may be the one that readers now mean.
	case name == metaBucket, name == rangesBucket, name == devicesBucket && tx.Bucket([]byte(name)).Get(key) == nil:
		tx.OnCommit(func() { v.all.Add(1) })
	}
}

// Version is to be read before the answer that is kept with it.
func (s *Store) Version(key fusion.Key) Version {
	all := s.versions.all.Load()
	return Version{all + s.versions.of(key).Load(), all + s.versions.of(key.Fusion).Load()}
}
