package db

import (
	"bytes"
	"cmp"
	"net/rpc"
	"slices"
	"sync"
)

// The process that has a database may lend it to a child, which then reads and
// writes it by calls over net/rpc. Only one may write trials at a time.

// Lend answers a borrower's calls on a server. failed hears of each error, which
// the borrower gets only as text.
func (s *Store) Lend(server *rpc.Server, failed func(error)) error {
	return server.Register(&Lender{s, failed})
}

// Lender is exported for net/rpc.
type Lender struct {
	store  *Store
	failed func(error)
}

// Loan is the argument or the reply of a call to a [Lender].
type Loan struct {
	Query   pageQuery
	Records []record
	Puts    []put
}

type put struct {
	Bucket     bucket
	Key, Value []byte
}

func (l *Lender) heed(err error) error {
	if err != nil {
		l.failed(err)
	}
	return err
}

// Page reads.
func (l *Lender) Page(in Loan, out *Loan) (err error) {
	out.Records, err = l.store.page(in.Query)
	return l.heed(err)
}

// Sequence gives the next number of the query's bucket.
func (l *Lender) Sequence(in Loan, number *uint64) error {
	return l.heed(l.store.update(func(tx transaction) (err error) {
		*number, err = tx.sequence(in.Query.Bucket)
		return err
	}))
}

// Write makes all the puts, or none.
func (l *Lender) Write(in Loan, _ *Loan) error {
	return l.heed(l.store.update(func(tx transaction) error {
		for _, p := range in.Puts {
			if err := tx.put(p.Bucket, p.Key, p.Value); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Borrow opens the database that the other end of a client lends. Closing it leaves the client open.
func Borrow(path string, client *rpc.Client) *Store {
	b := &borrowed{client: client}
	return &Store{path: path, remote: b, borrowed: b}
}

type borrowed struct {
	client *rpc.Client

	writing sync.Mutex
	puts    []put // of the transaction that is writing
}

func (b *borrowed) page(q pageQuery) ([]record, error) {
	var out Loan
	err := b.client.Call("Lender.Page", Loan{Query: q}, &out)
	return out.Records, err
}

func (*borrowed) close() error { return nil }

func (b *borrowed) sequence(name bucket) (number uint64, err error) {
	err = b.client.Call("Lender.Sequence", Loan{Query: pageQuery{Bucket: name}}, &number)
	return number, err
}

func (b *borrowed) update(s *Store, f func(transaction) error) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	var failure error
	b.puts = nil
	if err := f(transaction{store: s, failure: &failure, loan: b}); err != nil || failure != nil {
		return cmp.Or(failure, err)
	}
	return b.client.Call("Lender.Write", Loan{Puts: b.puts}, new(Loan))
}

// pending is what the transaction has put under a key, or nil.
func (b *borrowed) pending(name bucket, key []byte) []byte {
	for _, p := range slices.Backward(b.puts) {
		if p.Bucket == name && bytes.Equal(p.Key, key) {
			return p.Value
		}
	}
	return nil
}
