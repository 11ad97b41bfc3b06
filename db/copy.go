package db

import (
	"cmp"
	"context"
	"encoding/binary"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
)

// Compact copies all that is readable of a database, which may be in use, to a new file.
func Compact(ctx context.Context, from, to string) (Inventory, error) {
	return copyTo(ctx, to, from, true)
}

// Backup is Compact for a database that is sound. It refuses any other.
func Backup(ctx context.Context, from, to string) (Inventory, error) {
	return copyTo(ctx, to, from, false)
}

func copyTo(ctx context.Context, to, from string, salvaging bool) (Inventory, error) {
	if _, err := os.Lstat(to); err == nil {
		return Inventory{}, &fs.PathError{Op: "create", Path: to, Err: fs.ErrExist}
	}
	s, err := openSource(from)
	if err != nil {
		return Inventory{}, err
	}
	defer s.close()
	if err := s.sound(); err != nil && !salvaging {
		return Inventory{}, err
	}
	c := contents{small: s.small, like: from, problems: func(yield func(problem, error) bool) {
		for _, e := range s.entries {
			trials, err := s.trialsOf(&e)
			if !salvaging {
				err = cmp.Or(err, s.sound())
			}
			if !yield(problem{e, trials}, err) {
				return
			}
		}
	}}
	inventory, err := c.write(ctx, to, os.Link)
	inventory.Damage = s.damage
	return inventory, err
}

// problem is an entry with all its trials.
type problem struct {
	entry  Entry
	trials []Trial
}

// contents is what a new database is to have.
type contents struct {
	small    records
	problems iter.Seq2[problem, error]
	// like is a file whose permissions it takes, if that exists.
	like string
}

// write makes the database whole, or not at all.
func (c contents) write(ctx context.Context, path string, place func(from, to string) error) (inventory Inventory, err error) {
	err = create(path, func(out *Store) error {
		if info, err := os.Stat(c.like); err == nil {
			_ = out.file.Chmod(info.Mode().Perm() | 0o600) // some file systems have no permissions
		}
		if err := out.update(c.putSmall); err != nil {
			return err
		}
		// bbolt keeps a transaction in memory.
		const batchTrials = 20_000
		batch, size := []problem(nil), 0
		for p, err := range c.problems {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			inventory.Problems, inventory.Trials = inventory.Problems+1, inventory.Trials+len(p.trials)
			if batch, size = append(batch, p), size+1+len(p.trials); size >= batchTrials {
				if err := out.putProblems(batch); err != nil {
					return err
				}
				batch, size = nil, 0
			}
		}
		return out.putProblems(batch)
	}, place)
	return inventory, err
}

func (c contents) putSmall(tx transaction) error {
	for name, records := range c.small {
		for _, key := range slices.Sorted(maps.Keys(records)) {
			if err := tx.put(name, []byte(key), slices.Clip(records[key])); err != nil {
				return err
			}
		}
	}
	return tx.put(metaBucket, formatKey, binary.AppendUvarint(nil, FormatVersion))
}

func (s *Store) putProblems(problems []problem) error {
	return s.update(func(tx transaction) (err error) {
		for _, p := range problems {
			if p.entry.ID, err = tx.newID(); err != nil {
				return err
			}
			if err := tx.save(&p.entry, p.trials); err != nil {
				return err
			}
		}
		return nil
	})
}
