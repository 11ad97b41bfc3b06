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

func (v *versions) changed(key fusion.Key) {
	v.of(key).Add(1)
	v.of(key.Fusion).Add(1)
}

// Version is to be read before the answer that is kept with it.
func (s *Store) Version(key fusion.Key) Version {
	all := s.versions.all.Load()
	return Version{all + s.versions.of(key).Load(), all + s.versions.of(key.Fusion).Load()}
}
