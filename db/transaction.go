package db

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// transaction reads and writes records. bbolt would serve a value with a
// changed byte, so each ends in a checksum of its key and itself.
type transaction struct {
	*bolt.Tx // nil if the store is remote
	store    *Store
	failure  *error    // of a remote cursor
	loan     *borrowed // if it writes to a remote store
}

// cursor walks a bucket's keys.
type cursor interface {
	Seek(key []byte) (_, sealed []byte)
	Next() (key, sealed []byte)
	Prev() (key, sealed []byte)
}

// cursor may end where the keys that have a prefix do.
func (tx transaction) cursor(name bucket, prefix []byte) cursor {
	if tx.Tx == nil {
		return &remoteCursor{tx: tx, Bucket: name, Prefix: prefix}
	}
	return tx.Bucket([]byte(name)).Cursor()
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func (tx transaction) put(name bucket, key, value []byte) error {
	if tx.loan != nil {
		tx.loan.puts = append(tx.loan.puts, put{name, key, value})
		return nil
	}
	b := tx.Bucket([]byte(name))
	if tx.noteVersion(name, key); name == trialsBucket {
		b.FillPercent = 1 // they are appended, so a page needs no room to grow
	}
	return b.Put(key, binary.BigEndian.AppendUint32(value, checksum(key, value)))
}

func (tx transaction) sequence(name bucket) (uint64, error) {
	if tx.loan != nil {
		return tx.loan.sequence(name)
	}
	return tx.Bucket([]byte(name)).NextSequence()
}

func unsealed(key, sealed []byte) (value []byte, ok bool) {
	if n := len(sealed) - crc32.Size; n >= 0 && binary.BigEndian.Uint32(sealed[n:]) == checksum(key, sealed[:n]) {
		return sealed[:n], true
	}
	return nil, false
}

func (tx transaction) unseal(name bucket, key, sealed []byte) ([]byte, error) {
	if value, ok := unsealed(key, sealed); ok {
		return value, nil
	}
	return nil, tx.store.damaged(fmt.Sprintf("the record %x in %s fails its checksum", key, name))
}

// lacks reports whether a bucket that a sound file may be without is missing.
func (tx transaction) lacks(name bucket) bool {
	return tx.Tx != nil && tx.Bucket([]byte(name)) == nil && slices.Index(buckets, name) >= slices.Index(buckets, rangesBucket)
}

// get returns nil if there is no such record.
func (tx transaction) get(name bucket, key []byte) ([]byte, error) {
	if tx.lacks(name) {
		return nil, nil
	} else if tx.loan != nil && tx.loan.pending(name, key) != nil {
		return tx.loan.pending(name, key), nil
	}
	if found, sealed := tx.cursor(name, key).Seek(key); bytes.Equal(found, key) {
		return tx.unseal(name, key, sealed)
	}
	return nil, nil
}

// scan visits the records whose keys have a prefix, in order.
func (tx transaction) scan(name bucket, prefix []byte, visit func(key, value []byte) error) error {
	if tx.lacks(name) {
		return nil
	}
	cursor := tx.cursor(name, prefix)
	for key, sealed := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, sealed = cursor.Next() {
		value, err := tx.unseal(name, key, sealed)
		if err == nil {
			err = visit(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const foreign = "it is another program's bbolt file"

func (tx transaction) checkFormat() error {
	if tx.Bucket([]byte(metaBucket)) == nil {
		return tx.store.unusable(foreign)
	}
	value, err := tx.get(metaBucket, formatKey)
	if err != nil {
		return err
	}
	return tx.store.checkVersion(value)
}

func (s *Store) checkVersion(format []byte) error {
	if version, _ := binary.Uvarint(format); version < 1 || version > FormatVersion {
		return s.unusable(fmt.Sprintf("its format is version %d and this release reads up to version %d, so upgrade autotune", version, FormatVersion))
	}
	return nil
}
