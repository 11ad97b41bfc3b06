// Package boltfile reads the pages of a bbolt file without trusting them. A file goes
// in; its records and a description of each fault come out. bbolt itself stops at the
// first damaged page, and follows a cycle for ever.
//
// It imports nothing of this module.
package boltfile

import (
	"encoding/binary"
	"hash/fnv"
	"io"
	"iter"
	"os"
)

// bbolt writes its structures as they lie in memory.
var native = binary.NativeEndian

// The sizes of a page's header, of each element after it, and of a bucket's header.
const headerSize, elementSize, bucketSize = 16, 16, 16

// The kinds of page.
const branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10

// File is a file that may be bbolt's.
type File struct {
	reader         io.ReaderAt
	size, pageSize int64
	// metas has the two pages that transactions write in turn, or nil for a damaged one.
	metas [2]*meta
}

type meta struct{ root, freelist, pages, transaction uint64 }

// New reads a file's meta pages.
func New(reader io.ReaderAt, size int64) *File {
	f := &File{reader: reader, size: size, pageSize: int64(os.Getpagesize())}
	f.metas[0] = f.readMeta(0)
	for offset := int64(1 << 10); f.metas[1] == nil && offset <= 64<<10; offset *= 2 {
		f.metas[1] = f.readMeta(offset)
	}
	return f
}

func (f *File) readMeta(offset int64) *meta {
	const magic, summed = 0xED0CDAED, 56
	data, sum := f.read(offset+headerSize, summed+8), fnv.New64a()
	if len(data) < summed+8 {
		return nil
	}
	sum.Write(data[:summed])
	pageSize := int64(native.Uint32(data[8:]))
	if native.Uint32(data) != magic || native.Uint64(data[summed:]) != sum.Sum64() || pageSize < 1<<10 {
		return nil
	}
	f.pageSize = pageSize
	return &meta{native.Uint64(data[16:]), native.Uint64(data[32:]), native.Uint64(data[40:]), native.Uint64(data[48:])}
}

// read gives as much as the file and its disk do.
func (f *File) read(offset, size int64) []byte {
	data := make([]byte, max(min(size, f.size-offset), 0))
	n, _ := f.reader.ReadAt(data, offset)
	return data[:n]
}

// page is a page with those that it overflows into, or a small bucket's page, which
// lies inside a record. It has at least a header.
type page struct {
	offset int64
	data   []byte
}

func (p page) id() uint64       { return native.Uint64(p.data) }
func (p page) kind() uint16     { return native.Uint16(p.data[8:]) }
func (p page) count() int       { return int(native.Uint16(p.data[10:])) }
func (p page) overflow() uint64 { return uint64(native.Uint32(p.data[12:])) }

// readPage believes in an overflow only if the page knows its own number.
func (f *File) readPage(id uint64) (p page, ok bool) {
	if id > uint64(f.size/f.pageSize) {
		return p, false
	}
	p.offset = int64(id) * f.pageSize
	if p.data = f.read(p.offset, f.pageSize); len(p.data) < headerSize {
		return p, false
	}
	if p.id() == id && p.overflow() > 0 {
		p.data = f.read(p.offset, int64(1+p.overflow())*f.pageSize)
	}
	return p, len(p.data) >= headerSize
}

// Record is a key and its value, whose bytes may be damaged.
type Record struct{ Key, Value []byte }

// element is a record of a leaf, or in a branch a key and the page that starts with it.
type element struct {
	Record
	child uint64
	// bucket is set if the value is a bucket, which then lies at offset in the file.
	bucket bool
	offset int64
}

// elements gives those that lie within the page, and reports whether all do.
func (p page) elements(kind uint16) (elements []element, whole bool) {
	elements = make([]element, 0, min(p.count(), len(p.data)/elementSize))
	for i := 0; i < p.count() && headerSize+(i+1)*elementSize <= len(p.data); i++ {
		at := int64(headerSize + i*elementSize)
		word := func(n int64) int64 { return int64(native.Uint32(p.data[at+4*n:])) }
		e, start, keySize, valueSize := element{bucket: word(0)&1 != 0}, at+word(1), word(2), word(3)
		if kind == branchPage {
			e, start, keySize, valueSize = element{child: native.Uint64(p.data[at+8:])}, at+word(0), word(1), 0
		}
		if middle, end := start+keySize, start+keySize+valueSize; keySize > 0 && end <= int64(len(p.data)) {
			e.Record, e.offset = Record{p.data[start:middle:middle], p.data[middle:end:end]}, p.offset+middle
			elements = append(elements, e)
		}
	}
	return elements, len(elements) == p.count()
}

// inline is the page of a bucket that is small enough to lie in its own record.
func (e element) inline() (p page, ok bool) {
	if !e.bucket || len(e.Value) < bucketSize+headerSize || native.Uint64(e.Value) != 0 {
		return p, false
	}
	return page{e.offset + bucketSize, e.Value[bucketSize:]}, true
}

// Leaf is where some records lie, so that they need not be kept in memory.
type Leaf struct{ offset, size int64 }

func (p page) leaf() Leaf { return Leaf{p.offset, int64(len(p.data))} }

func records(elements []element) []Record {
	all := make([]Record, 0, len(elements))
	for _, e := range elements {
		if !e.bucket {
			all = append(all, e.Record)
		}
	}
	return all
}

// Records reads a leaf again.
func (f *File) Records(l Leaf) []Record {
	p := page{l.offset, f.read(l.offset, l.size)}
	if len(p.data) < headerSize {
		return nil
	}
	elements, _ := p.elements(leafPage)
	return records(elements)
}

// Scan yields all that looks like a leaf, whether or not anything leads to it. Freed
// pages are among them, and have records as they once were.
func (f *File) Scan() iter.Seq2[Leaf, []Record] {
	return func(yield func(Leaf, []Record) bool) {
		for id := uint64(2); int64(id)*f.pageSize < f.size; id++ {
			p, ok := f.readPage(id)
			if !ok || p.id() != id && p.kind() != leafPage {
				continue
			}
			elements, _ := p.elements(leafPage)
			if !yield(p.leaf(), records(elements)) {
				return
			}
			for _, e := range elements {
				if p, ok := e.inline(); ok && !yield(p.leaf(), f.Records(p.leaf())) {
					return
				}
			}
		}
	}
}
