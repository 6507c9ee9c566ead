package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/siftdb/siftdb"
)

// An ingester is a store with a way to take many unsorted pairs at once. They are durable when it returns.
type ingester interface {
	ingest(pairs iter.Seq2[[]byte, []byte]) error
}

// ingest gives an empty store every key, and waits for compaction.
func (t *trial) ingest() error {
	in, ok := t.store.(ingester)
	if !ok {
		return errUnsupported
	}
	c := t.client(0)
	pairs := func(yield func(key, value []byte) bool) {
		for n := range t.Keys {
			i := t.data.loaded(n)
			t.data.setKey(c.key, i)
			t.data.setValue(c.value, i, 0)
			if !yield(c.key, c.value) {
				return
			}
		}
	}
	err := t.measure("ingested", 1, func() (uint64, error) { return t.Keys, errors.Join(in.ingest(pairs), t.store.settle()) })
	return errors.Join(err, t.recordMemory("memory"), t.recordBytes(), c.scanAll())
}

func putEach(w siftdb.Writer, pairs iter.Seq2[[]byte, []byte]) error {
	for key, value := range pairs {
		if err := w.Put(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (s siftdbStore) ingest(pairs iter.Seq2[[]byte, []byte]) error {
	return s.Ingest(context.Background(), func(in *siftdb.Ingestion) error { return putEach(in, pairs) })
}

// A siftdbLoader takes the pairs through a Loader instead.
type siftdbLoader struct{ siftdbStore }

func (s siftdbLoader) ingest(pairs iter.Seq2[[]byte, []byte]) error {
	loader := s.NewLoader()
	return errors.Join(putEach(loader, pairs), loader.Close())
}

// A heldPair is a pair in memory. Most comparisons need only the head of its key.
type heldPair struct {
	head uint64
	at   int // in the arena, where the key is followed by the value
}

// ingest sorts all pairs in memory, which is the fastest way to give Pebble the sorted tables that it needs.
func (p pebbleStore) ingest(pairs iter.Seq2[[]byte, []byte]) error {
	data := p.setup.data
	held, arena := make([]heldPair, 0, data.Keys), make([]byte, 0, data.rawBytes())
	for key, value := range pairs {
		held = append(held, heldPair{binary.BigEndian.Uint64(key), len(arena)})
		arena = append(append(arena, key...), value...)
	}
	keySize := len(data.newKey())
	slices.SortFunc(held, func(a, b heldPair) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return bytes.Compare(arena[a.at:][:keySize], arena[b.at:][:keySize])
	})
	const tableBytes = 128 << 20 // before compression
	var paths []string
	for part := range slices.Chunk(held, int(tableBytes/data.entryBytes())) {
		path := filepath.Join(p.setup.dir, fmt.Sprint("sorted-", len(paths)))
		w, err := p.createTable(path)
		if err != nil {
			return err
		}
		for _, pair := range part {
			err = cmp.Or(err, w.Set(arena[pair.at:][:keySize], arena[pair.at+keySize:][:data.ValueSize]))
		}
		if err := errors.Join(err, w.Close()); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	return p.Ingest(context.Background(), paths)
}

func (p pebbleStore) createTable(path string) (*sstable.Writer, error) {
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	const lastLevel = 6
	return sstable.NewWriter(objstorageprovider.NewFileWritable(file), p.opts.MakeWriterOptions(lastLevel, p.TableFormat())), nil
}
