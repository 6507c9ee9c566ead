package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/siftdb/siftdb"
)

// An ingester is a store with a way to take a client's whole load at once. It is durable when the call returns.
type ingester interface{ ingest(c *client) error }

// ingest gives an empty store every key, and waits for compaction.
func (t *trial) ingest() error {
	in, ok := t.store.(ingester)
	if !ok {
		return errUnsupported
	}
	c := t.client(0)
	err := t.measure("ingested", 1, func() (uint64, error) { return t.Keys, errors.Join(in.ingest(c), t.store.settle()) })
	return errors.Join(err, t.recordMemory("memory"), t.recordBytes(), c.scanAll())
}

func putEach(w siftdb.Writer, c *client) error {
	for n := range c.data.Keys {
		if err := w.Put(c.loadedPair(n)); err != nil {
			return err
		}
	}
	return nil
}

func (s siftdbStore) ingest(c *client) error {
	return s.Ingest(context.Background(), func(in *siftdb.Ingestion) error { return putEach(in, c) })
}

// A siftdbLoader takes the pairs through a Loader instead.
type siftdbLoader struct{ siftdbStore }

func (s siftdbLoader) ingest(c *client) error {
	loader := s.NewLoader()
	return errors.Join(putEach(loader, c), loader.Close())
}

// A heldPair is a pair in memory. Most comparisons need only the head of its key.
type heldPair struct {
	head uint64
	at   int // in the arena, where the key is followed by the value
}

// ingest sorts all pairs in memory, which is the fastest way to give Pebble the sorted tables that it needs.
func (p pebbleStore) ingest(c *client) error {
	data := c.data
	held, arena := make([]heldPair, 0, data.Keys), make([]byte, 0, data.rawBytes())
	for n := range data.Keys {
		key, value := c.loadedPair(n)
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
		path := filepath.Join(p.dir, fmt.Sprint("sorted-", len(paths)))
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
