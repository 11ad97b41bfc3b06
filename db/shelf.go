package db

import "encoding/json/v2"

// Shelf is a bucket of the daemon's, whose records are values of T in JSON.
type Shelf[T any] struct {
	store *Store
	name  bucket
}

// Jobs is the queue, and the latest jobs that have ended.
func (s *Store) Jobs[T any]() Shelf[T] { return Shelf[T]{s, jobsBucket} }

// Orders is what each job that has not ended is to do.
func (s *Store) Orders[T any]() Shelf[T] { return Shelf[T]{s, ordersBucket} }

// Results is what each job that has ended came to.
func (s *Store) Results[T any]() Shelf[T] { return Shelf[T]{s, resultsBucket} }

// Wanted is the problems that were asked for, and are not tuned.
func (s *Store) Wanted[T any]() Shelf[T] { return Shelf[T]{s, wantedBucket} }

// All lists the records, in the order of their keys.
func (s Shelf[T]) All() ([]T, error) { return s.store.scanJSON[T](s.name, nil) }

// Get returns nil if there is no such record.
func (s Shelf[T]) Get(key []byte) (value *T, err error) {
	err = s.store.view(func(tx transaction) error {
		value, err = tx.getJSON[T](s.name, key)
		return err
	})
	return value, err
}

// Change is a write to a shelf.
type Change func(transaction) error

// Put sets a record.
func (s Shelf[T]) Put(key []byte, value T) Change {
	data, err := json.Marshal(value)
	return func(tx transaction) error {
		if err != nil {
			return err
		}
		return tx.put(s.name, key, data)
	}
}

// Delete removes a record, if it is there.
func (s Shelf[T]) Delete(key []byte) Change {
	return func(tx transaction) error { return tx.Bucket([]byte(s.name)).Delete(key) }
}

// Apply makes all the changes, or none.
func (s *Store) Apply(changes ...Change) error {
	return s.update(func(tx transaction) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		return nil
	})
}
