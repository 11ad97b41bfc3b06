package boltfile

import (
	"bytes"
	"fmt"
	"slices"
)

// Survey is what a walk found.
type Survey struct {
	// Sequences has the last number that each bucket gave out.
	Sequences map[string]uint64
	// Faults has a line for each thing that would mislead bbolt.
	Faults []string
}

type walk struct {
	*File
	Survey
	visit func(bucket string, leaf Leaf, records []Record)
	// entered marks the first page of each that was walked, and claimed all that have a use.
	entered, claimed []bool
	truncated        bool
}

// Walk visits the leaves of each top-level bucket, as of the last transaction whose
// meta page is sound. It goes round whatever is damaged.
func (f *File) Walk(visit func(bucket string, leaf Leaf, records []Record)) Survey {
	w := &walk{File: f, Sequences: map[string]uint64{}, visit: visit}
	var last *meta
	for id, m := range f.metas {
		if m == nil {
			w.fault("meta page %d is damaged, so the last write may be lost", id)
		} else if last == nil || m.transaction > last.transaction {
			last = m
		}
	}
	if last == nil {
		return w.Survey
	}
	present := min(last.pages, uint64(f.size/f.pageSize))
	if w.truncated = present < last.pages; w.truncated {
		w.fault("it is truncated, to %d of its %d pages", present, last.pages)
	}
	w.entered, w.claimed = make([]bool, present), make([]bool, present)
	(&tree{walk: w}).descend(last.root, nil)
	w.checkFreePages(last.freelist)
	return w.Survey
}

func (w *walk) fault(format string, args ...any) {
	w.Faults = append(w.Faults, fmt.Sprintf(format, args...))
}

// enter reads a page of one of some kinds, once.
func (w *walk) enter(id uint64, of string, kinds ...uint16) (p page, ok bool) {
	if id >= uint64(len(w.entered)) && w.truncated {
		return p, false
	}
	if id < 2 || id >= uint64(len(w.entered)) || w.entered[id] {
		w.fault("a link to page %d, in %s, is wrong", id, of)
		return p, false
	}
	if p, ok = w.readPage(id); !ok || p.id() != id || !slices.Contains(kinds, p.kind()) {
		w.fault("page %d, of %s, cannot be read", id, of)
		return p, false
	}
	w.entered[id] = true
	for i := id; i <= id+p.overflow() && w.claim(i); i++ {
	}
	return p, true
}

func (w *walk) claim(id uint64) bool {
	if id < 2 || id >= uint64(len(w.claimed)) || w.claimed[id] {
		if !w.truncated {
			w.fault("page %d is claimed twice, or does not exist", id)
		}
		return false
	}
	w.claimed[id] = true
	return true
}

// checkFreePages looks at what only a writer needs: one that reused a page in use would destroy it.
func (w *walk) checkFreePages(id uint64) {
	const of, longList = "the list of free pages", 0xFFFF
	p, ok := w.enter(id, of, freelistPage)
	if !ok {
		return
	}
	count, list := uint64(p.count()), p.data[headerSize:]
	if count == longList && len(list) >= 8 {
		count, list = native.Uint64(list), list[8:]
	}
	for ; count > 0 && len(list) >= 8 && w.claim(native.Uint64(list)); count-- {
		list = list[8:]
	}
	if w.Faults == nil && (count > 0 || slices.Contains(w.claimed[2:], false)) {
		w.fault("%s is wrong", of)
	}
}

// tree is a bucket, or with no name the list of buckets.
type tree struct {
	*walk
	name    string
	lastKey []byte
}

func (t *tree) String() string {
	if t.name == "" {
		return "the list of buckets"
	}
	return fmt.Sprintf("the bucket %q", t.name)
}

func (t *tree) descend(id uint64, firstKey []byte) {
	if p, ok := t.enter(id, t.String(), branchPage, leafPage); ok {
		t.read(p, firstKey)
	}
}

func (t *tree) read(p page, firstKey []byte) {
	elements, sound := p.elements(p.kind())
	sound = sound && (firstKey == nil || len(elements) > 0 && bytes.Equal(firstKey, elements[0].Key))
	for _, e := range elements {
		if p.kind() == branchPage {
			t.descend(e.child, e.Key)
			continue
		}
		sound = sound && bytes.Compare(t.lastKey, e.Key) < 0 && e.bucket == (t.name == "")
		if t.lastKey = e.Key; t.name == "" {
			sound = t.open(e) && sound
		}
	}
	if !sound {
		t.fault("page %d, of %s, is garbled", p.offset/t.pageSize, t)
	}
	if p.kind() != branchPage && t.name != "" {
		t.visit(t.name, p.leaf(), records(elements))
	}
}

// open walks a bucket, and reports whether its record is sound.
func (w *walk) open(e element) bool {
	if len(e.Value) < bucketSize {
		return false
	}
	t := &tree{walk: w, name: string(e.Key)}
	w.Sequences[t.name] = native.Uint64(e.Value[8:])
	if root := native.Uint64(e.Value); root != 0 {
		t.descend(root, nil)
		return true
	}
	p, ok := e.inline()
	if ok = ok && p.kind() == leafPage && p.id() == 0; ok {
		t.read(p, nil)
	}
	return ok
}
