package main

import (
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"
	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/util"
	"go.etcd.io/bbolt"
)

// A writer makes a store with the library itself, and returns it still open.
type writer func(t *testing.T, path string, records []record) io.Closer

var writers = map[string]writer{"bbolt": writeBbolt, "badger": writeBadger, "pebble": writePebble, "goleveldb": writeLevelDB}

func writeBbolt(t *testing.T, path string, records []record) io.Closer {
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		for _, r := range records {
			bucket, err := tx.CreateBucketIfNotExists([]byte(r.bucket))
			require.NoError(t, err)
			require.NoError(t, bucket.Put(r.key, r.value))
		}
		return nil
	}))
	return db
}

func writeBadger(t *testing.T, path string, records []record) io.Closer {
	db, err := badger.Open(badger.DefaultOptions(path).WithLogger(nil).WithValueThreshold(1 << 10).WithValueLogFileSize(1 << 20).WithMemTableSize(4 << 20))
	require.NoError(t, err)
	batch := db.NewWriteBatch()
	for _, r := range records {
		entry := badger.NewEntry(r.key, r.value)
		if !r.expiry.IsZero() {
			entry.ExpiresAt = uint64(r.expiry.Unix())
		}
		require.NoError(t, batch.SetEntry(entry))
	}
	require.NoError(t, batch.Flush())
	return db
}

// writePebble leaves half of the records in a table, and half in the log.
func writePebble(t *testing.T, path string, records []record) io.Closer {
	db, err := pebble.Open(path, &pebble.Options{Logger: quietLog{pebble.DefaultLogger}})
	require.NoError(t, err)
	for i, r := range records {
		require.NoError(t, db.Set(r.key, r.value, pebble.NoSync))
		if i == len(records)/2 {
			require.NoError(t, db.Flush())
		}
	}
	return db
}

// writeLevelDB does as writePebble does.
func writeLevelDB(t *testing.T, path string, records []record) io.Closer {
	db, err := leveldb.OpenFile(path, nil)
	require.NoError(t, err)
	for i, r := range records {
		require.NoError(t, db.Put(r.key, r.value, nil))
		if i == len(records)/2 {
			require.NoError(t, db.CompactRange(util.Range{}))
		}
	}
	return db
}
