package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// awkwardNames are in order. They differ only by the bytes that a bucket's prefix itself uses.
var awkwardNames = []string{"\x00", "a", "a\x00", "a\x00\x00", "a\x00\x01", "a\x00\x02", "a\x00\xff", "a\x01", "a\xff", "\xff", "\xff\xffbk:a"}

func TestABucketIsTheKeysWithItsPrefix(t *testing.T) {
	db := open(t, siftdb.Options{})
	require.NoError(t, db.Bucket("a\x00b").Put([]byte("key"), []byte("v")))
	requireValue(t, db, "\xff\xffbk:a\x00\xffb\x00\x01key", "v")
	require.Equal(t, siftdb.Prefix([]byte("\xff\xffbk:a\x00\xffb\x00\x01")), siftdb.BucketRange("a\x00b"))
}

func TestBucketsListsOnlyRealBucketsThatHoldAKey(t *testing.T) {
	db := open(t, siftdb.Options{})
	for _, name := range slices.Backward(awkwardNames) {
		for _, key := range []string{"\x00", "\x00\x01", "\xff"} {
			require.NoError(t, db.Bucket(name).Put([]byte(key), nil))
		}
	}
	require.NoError(t, db.Scan(siftdb.Range{}, func(stored, _ []byte) error {
		name, key, ok := siftdb.SplitBucket(stored)
		require.True(t, ok)
		require.Equal(t, slices.Concat(siftdb.BucketRange(name).Start, key), stored)
		return nil
	}))
	for _, lookalike := range []string{"", "b", "b\x00", "b\x00\x01", "\x00\x01key", "b\x00c\x00\x01key", strings.Repeat("b", 256) + "\x00\x01key"} {
		put(t, db, "\xff\xffbk:"+lookalike, "")
		_, _, ok := siftdb.SplitBucket([]byte("\xff\xffbk:" + lookalike))
		require.False(t, ok, "%q", lookalike)
	}
	require.Empty(t, scanKeys(t, db.Bucket("b"), siftdb.Range{}), "the prefix alone is no key of the bucket")
	require.NoError(t, errors.Join(db.Bucket("gone").Put([]byte("k"), nil), db.Bucket("gone").DeleteAll()))
	names, err := db.Buckets()
	require.NoError(t, err)
	require.Equal(t, awkwardNames, names)
}

func TestEveryCallOfABucketWithABadNameFails(t *testing.T) {
	db, k := open(t, siftdb.Options{}), []byte("k")
	put(t, db, "k", "kept")
	for name, want := range map[string]error{"": siftdb.ErrEmptyKey, strings.Repeat("n", 256): siftdb.ErrTooLarge} {
		var b siftdb.Batch
		tx, snapshot, loader := db.Begin(), db.Snapshot(), db.NewLoader()
		for _, r := range []siftdb.Reader{db.Bucket(name), tx.Bucket(name), snapshot.Bucket(name)} {
			_, getErr := r.Get(k)
			_, hasErr := r.Has(k)
			_, multiErr := r.MultiGet(nil)
			for _, err := range []error{getErr, hasErr, multiErr, r.Scan(siftdb.Range{}, nil), r.NewIterator(siftdb.Range{}).Close()} {
				assert.ErrorIs(t, err, want)
			}
		}
		for _, w := range []siftdb.Writer{db.Bucket(name), tx.Bucket(name), b.Bucket(name), loader.Bucket(name)} {
			for _, err := range []error{w.DeleteAll(), w.Put(k, nil), w.Delete(k), w.DeleteRange(span("a", "z"))} {
				assert.ErrorIs(t, err, want)
			}
		}
		_, addErr := db.Bucket(name).Add(k, 1)
		for _, err := range []error{addErr, db.Write(&b), tx.Commit(), loader.Close()} {
			assert.ErrorIs(t, err, want)
		}
		require.NoError(t, errors.Join(snapshot.Close(), db.DeleteRange(siftdb.BucketRange(name))))
	}
	require.Equal(t, []string{"k"}, scanKeys(t, db, siftdb.Range{}))
	require.NoError(t, db.Bucket(strings.Repeat("\x00", 255)).Put(k, nil))
}

func TestABucketRefusesWhatAStoreDoes(t *testing.T) {
	db := open(t, siftdb.Options{})
	bucket := db.Bucket("b")
	longest := bytes.Repeat([]byte{0xff}, siftdb.MaxKeySize-len(siftdb.BucketRange("b").Start))
	for key, want := range map[string]error{"": siftdb.ErrEmptyKey, string(longest) + "x": siftdb.ErrTooLarge} {
		_, err := bucket.Get([]byte(key))
		require.ErrorIs(t, err, want)
		require.ErrorIs(t, bucket.Put([]byte(key), nil), want)
	}
	require.ErrorIs(t, bucket.DeleteRange(siftdb.Range{}), siftdb.ErrEmptyKey)
	require.NoError(t, bucket.Put(longest, []byte("v")))
	requireValue(t, bucket, string(longest), "v")
	require.NoError(t, bucket.DeleteRange(siftdb.Range{}.After(longest)))
	requireValue(t, bucket, string(longest), "v")
	require.NoError(t, bucket.DeleteRange(siftdb.Prefix(longest)))
	requireAbsent(t, bucket, string(longest))
}

func TestATransactionConflictsOnlyWithItsOwnBuckets(t *testing.T) {
	db, k := open(t, siftdb.Options{}), []byte("k")
	for written, want := range map[string]error{"a": siftdb.ErrConflict, "a\x00": nil, "b": siftdb.ErrConflict, "b\x00": nil} {
		tx := db.Begin()
		_, err := tx.Bucket("a").Has(k)
		require.NoError(t, err)
		scanKeys(t, tx.Bucket("b"), siftdb.Range{})
		require.NoError(t, errors.Join(tx.Bucket("c").Put(k, nil), db.Bucket(written).Put(k, nil)))
		require.ErrorIs(t, tx.Commit(), want, "%q", written)
	}
}

func TestAKeyOnTheStackStaysThereInABucketToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{Durability: siftdb.Buffered})
		bucket, buffer := db.Bucket("b"), make([]byte, 0, 100)
		short, long := []byte("k"), bytes.Repeat([]byte("k"), 1000)
		require.NoError(t, errors.Join(bucket.Put(short, short), bucket.Put(long, short), db.Put(short, short)))
		settle(t, db)
		synctest.Wait() // what background work allocates would count too
		require.Zero(t, testing.AllocsPerRun(100, func() {
			onStack := [1]byte{'k'}
			buffer, _ = db.AppendValue(buffer[:0], onStack[:])
			buffer, _ = bucket.AppendValue(buffer, short)
			buffer, _ = bucket.AppendValue(buffer, long)
		}))
		require.Equal(t, "kkk", string(buffer))
	})
}
