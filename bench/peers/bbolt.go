package main

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"
)

var bboltEngine = engine{
	name:        "bbolt",
	open:        openBbolt,
	onlyWritten: true,
	btree:       true,
	mapped:      true,
	slowPuts:    true,
}

var bboltBucket = []byte("b")

type bboltStore struct {
	*bbolt.DB
	unlevelled
}

func openBbolt(s setup) (store, error) {
	db, err := bbolt.Open(filepath.Join(s.dir, "bolt"), 0o600, &bbolt.Options{
		ReadOnly:        s.readsOnly, // or Open would walk the tree to find the free pages
		NoSync:          s.durability != synced,
		NoGrowSync:      s.durability != synced,
		NoFreelistSync:  true,
		FreelistType:    bbolt.FreelistMapType,
		InitialMmapSize: 1 << 30, // so that a writer need not wait for readers to map the file again
		NoStatistics:    true,
	})
	if err != nil {
		return nil, err
	}
	db.MaxBatchSize = 0
	return bboltStore{DB: db}, nil
}

func (b bboltStore) groupWrites(writers int) { b.MaxBatchSize = writers }

func (b bboltStore) getter() getFunc {
	return func(key []byte, visit func([]byte)) error {
		tx, err := b.Begin(false)
		if err != nil {
			return err
		}
		value := tx.Bucket(bboltBucket).Get(key)
		if value != nil {
			visit(value)
		}
		return tx.Rollback()
	}
}

func (b bboltStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	tx, err := b.Begin(false)
	if err != nil {
		return err
	}
	cursor := tx.Bucket(bboltBucket).Cursor()
	key, value := cursor.Seek(start)
	for key != nil && isBefore(key, end) && visit(key, value) {
		key, value = cursor.Next()
	}
	return tx.Rollback()
}

func (b bboltStore) put(key, value []byte) error { return b.putBatch([][]byte{key}, [][]byte{value}) }

// putBatch puts the keys in order, since a node is not split until the commit.
func (b bboltStore) putBatch(keys, values [][]byte) error {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return bytes.Compare(keys[i], keys[j]) })
	update := b.Update
	if b.MaxBatchSize > 0 {
		update = b.Batch
	}
	return update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(bboltBucket)
		var err error
		if bucket == nil {
			if bucket, err = tx.CreateBucket(bboltBucket); err != nil {
				return err
			}
		}
		for _, i := range order {
			err = errors.Join(err, bucket.Put(keys[i], values[i]))
		}
		return err
	})
}
