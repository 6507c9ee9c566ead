package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

const (
	entriesPerTerm = 8       // after the load
	documentStride = 1 << 12 // a term's entry e is for one of this many documents, from e*documentStride on
	maxEntries     = 256
)

// An invertedIndex has a key for each term of each document: the term's path, a slash, and the
// document's path. Each path is a prefixed key.
type invertedIndex struct {
	store            store
	terms, documents *dataset
	entries          []uint8 // for each term, how many it has
	key, value       []byte
	prefix, end      []byte // the bounds of a term
}

// index adds an entry for one term, and scans the entries of another.
func (t *trial) index() error {
	x := &invertedIndex{
		terms:     newDataset(dataSpec{Keys: t.Keys / entriesPerTerm, ValueSize: 16, Shape: shapePrefixed, Order: orderRandom}),
		documents: newDataset(dataSpec{Keys: maxEntries * documentStride, ValueSize: 16, Shape: shapePrefixed}),
	}
	x.entries = make([]uint8, x.terms.Keys)
	x.prefix = append(x.terms.newKey(), '/')
	x.key, x.value = slices.Concat(x.prefix, x.documents.newKey()), x.documents.newValue()
	c, err := t.open(usualData(2*t.Keys, orderRandom), setup{}) // this data only sizes the filters and indexes
	if err != nil {
		return err
	}
	x.store = c.store
	err = putInBatches(x.store, entriesPerTerm*x.terms.Keys, batchSize, func(n uint64) (key, value []byte) {
		return x.add(x.terms.loaded(n % x.terms.Keys))
	})
	if err := errors.Join(err, x.store.settle()); err != nil {
		return err
	}
	run := t.repeating(t.Keys, func(uint64) error {
		if err := x.store.put(x.add(c.draw(x.terms.Keys))); err != nil {
			return err
		}
		return x.scan(c.draw(x.terms.Keys))
	})
	return t.runWorkload(run, func() (err error) {
		for term := uint64(0); term < x.terms.Keys && err == nil; term++ {
			err = x.scan(term)
		}
		return err
	})
}

// add returns a new entry of the term.
func (x *invertedIndex) add(term uint64) (key, value []byte) {
	x.terms.setKey(x.key[:len(x.prefix)-1], term)
	x.setDocument(term, x.entries[term])
	x.entries[term]++
	return x.key, x.value
}

func (x *invertedIndex) setDocument(term uint64, entry uint8) {
	document := uint64(entry)*documentStride + scale(mix(term*maxEntries+uint64(entry)), documentStride)
	x.documents.setKey(x.key[len(x.prefix):], document)
	x.documents.setValue(x.value, term, entry)
}

func (x *invertedIndex) scan(term uint64) error {
	x.terms.setKey(x.prefix[:len(x.prefix)-1], term)
	copy(x.key, x.prefix)
	x.end = append(x.end[:0], x.prefix...)
	x.end[len(x.end)-1]++
	seen, correct := uint8(0), true
	err := x.store.scan(x.prefix, x.end, func(key, value []byte) bool {
		x.setDocument(term, seen)
		seen++
		correct = bytes.Equal(key, x.key) && bytes.Equal(value, x.value)
		return correct
	})
	if err == nil && (!correct || seen != x.entries[term]) {
		return fmt.Errorf("%w: the scan of term %d went wrong at entry %d", errWrongAnswer, term, seen)
	}
	return err
}
