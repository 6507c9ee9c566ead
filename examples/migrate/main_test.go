package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/siftdb/siftdb"
)

func TestMain(m *testing.M) {
	exitIfChild()
	m.Run()
}

func paths(t *testing.T) (from, to string) {
	dir := t.TempDir()
	return filepath.Join(dir, "old"), filepath.Join(dir, "new")
}

func migrate(t *testing.T, args ...string) (status int, output string) {
	var out strings.Builder
	return run(t.Context(), args, &out, &out), out.String()
}

// sample returns records in key order, with binary keys and with empty and large values.
func sample(kind string) (records []record) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 2000 {
		r := record{key: fmt.Appendf(nil, "\x00%04d\xff", i), value: make([]byte, []int{0, 10, 200, 5000}[i%4])}
		_, _ = random.Read(r.value) // never fails
		if kind == "bbolt" {
			r.bucket = []string{"a", "a\x00"}[i/1000]
		}
		if kind == "badger" && i%3 == 0 {
			r.expiry = time.Unix(1<<33+int64(i), 0)
		}
		records = append(records, r)
	}
	return records
}

func describe(records ...record) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s %x %v", r, sha256.Sum256(r.value), r.expiry.UTC()))
	}
	return lines
}

func contents(t *testing.T, dir string) (lines []string) {
	require.NoError(t, withStore(dir, &siftdb.Options{ReadOnly: true}, func(db *siftdb.DB) error {
		it := db.NewIterator(siftdb.Range{})
		for it.Next() {
			r := record{key: it.Key(), value: it.Value(), expiry: it.Expiry()}
			if bucket, key, ok := siftdb.SplitBucket(r.key); ok {
				r.bucket, r.key = bucket, key
			}
			lines = append(lines, describe(r)...)
		}
		return it.Close()
	}))
	return lines
}

// files returns a hash of each file at or below path.
func files(t *testing.T, path string) map[string][32]byte {
	sums := map[string][32]byte{}
	require.NoError(t, filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(name)
		sums[name] = sha256.Sum256(data)
		return err
	}))
	return sums
}

func assertFails(t *testing.T, kind, from, to, cause string) {
	t.Helper()
	status, output := migrate(t, kind, from, to)
	assert.Equal(t, 2, status, output)
	assert.Contains(t, output, cause)
	assert.NoDirExists(t, to)
	assert.NoDirExists(t, to+".partial")
}

func TestEachKindOfStoreIsCopiedAndLeftUnchanged(t *testing.T) {
	for kind, write := range writers {
		t.Run(kind, func(t *testing.T) {
			from, to := paths(t)
			old := write(t, from, sample(kind))
			assertFails(t, kind, from, to, "") // It is still open.
			require.NoError(t, old.Close())
			_ = os.Remove(filepath.Join(from, "LOCK")) // Backups often lack it.
			before := files(t, from)

			for other := range writers {
				if other != kind {
					assertFails(t, other, from, to, "")
				}
			}
			status, output := migrate(t, kind, from, to)
			require.Equal(t, 0, status, output)
			assert.Contains(t, output, "Copied and verified 2,000 keys")
			assert.Equal(t, describe(sample(kind)...), contents(t, to))
			assert.Equal(t, before, files(t, from))
		})
	}
}

func TestADamagedStoreLeavesNoCopy(t *testing.T) {
	for _, test := range []struct{ kind, files string }{{"badger", "*.vlog"}, {"badger", "*.sst"}, {"pebble", "*.sst"}, {"goleveldb", "*.ldb"}} {
		t.Run(test.kind+test.files[1:], func(t *testing.T) {
			from, to := paths(t)
			require.NoError(t, writers[test.kind](t, from, sample(test.kind)).Close())
			names, err := filepath.Glob(filepath.Join(from, test.files))
			require.NoError(t, err)
			require.NotEmpty(t, names)
			for _, name := range names {
				data, err := os.ReadFile(name)
				require.NoError(t, err)
				data[len(data)/2] ^= 1
				require.NoError(t, os.WriteFile(name, data, 0o600))
			}
			assertFails(t, test.kind, from, to, "checksum")
		})
	}
}

func TestWhatPebbleHasAndSiftdbCannotHoldIsNamed(t *testing.T) {
	from, to := paths(t)
	kept := record{key: []byte("b"), value: []byte("1")}
	old := writePebble(t, from, []record{{value: []byte("0")}, kept, {key: make([]byte, siftdb.MaxKeySize+1)}, {key: []byte("gone")}}).(*pebble.DB)
	require.NoError(t, errors.Join(old.Delete([]byte("gone"), nil), old.RangeKeySet([]byte("a"), []byte("c"), nil, nil, nil), old.Close()))
	status, output := migrate(t, "pebble", from, to)
	assert.Equal(t, 1, status)
	for _, want := range []string{`the key "", because it is empty`, "longer than 64 KiB", `the range key from "a" to "c"`, "Not copied: 3,"} {
		assert.Equal(t, 1, strings.Count(output, want), "%s in %s", want, output)
	}
	assert.Equal(t, describe(kept), contents(t, to))
}

func TestBadgersExpiriesAreKeptAndItsUserMetaIsNamed(t *testing.T) {
	from, to := paths(t)
	old := writeBadger(t, from, []record{{key: []byte("past"), expiry: time.Unix(1, 0)}}).(*badger.DB)
	require.NoError(t, old.Update(func(txn *badger.Txn) error {
		return txn.SetEntry(&badger.Entry{Key: []byte("far"), ExpiresAt: math.MaxUint64, UserMeta: 7})
	}))
	crashed := filepath.Join(t.TempDir(), "crashed")
	require.NoError(t, errors.Join(os.CopyFS(crashed, os.DirFS(from)), old.Close()))
	assertFails(t, "badger", crashed, to, "was not closed")

	status, output := migrate(t, "badger", from, to)
	assert.Equal(t, 1, status)
	assert.Contains(t, output, `the UserMeta byte 7 of the key "far"`)
	assert.Equal(t, describe(record{key: []byte("far"), expiry: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}), contents(t, to))
}

func TestNestedBucketsGetJoinedNames(t *testing.T) {
	from, to := paths(t)
	key := []byte("k")
	old := writeBbolt(t, from, []record{{bucket: "a", key: key}, {bucket: "a/b", key: key}, {bucket: strings.Repeat("n", 256), key: key}}).(*bbolt.DB)
	require.NoError(t, old.Update(func(tx *bbolt.Tx) error {
		inner, err := tx.Bucket([]byte("a")).CreateBucket([]byte("b"))
		require.NoError(t, err)
		return errors.Join(inner.Put(key, []byte("inner")), inner.SetSequence(9))
	}))
	require.NoError(t, old.Close())
	status, output := migrate(t, "bbolt", from, to)
	assert.Equal(t, 1, status)
	for _, want := range []string{`the sequence 9 of the bucket "a/b"`, "has taken its name", "longer than 255 bytes"} {
		assert.Contains(t, output, want)
	}
	assert.Equal(t, describe(record{bucket: "a", key: key}, record{bucket: "a/b", key: key, value: []byte("inner")}), contents(t, to))
}

func TestTheCopyNeedsANewFolderOutsideTheOldStore(t *testing.T) {
	from, to := paths(t)
	assertFails(t, "goleveldb", from, to, "no such file")
	require.NoError(t, writeLevelDB(t, from, nil).Close())
	assertFails(t, "goleveldb", from, filepath.Join(from, "new"), "inside the old store")
	assertFails(t, "sqlite", from, to, "usage")
	status, output := migrate(t, "goleveldb", from, from)
	assert.Equal(t, 2, status)
	assert.Contains(t, output, "exists already")
}

// changing returns a source that has one list of records when it is copied, and another when it is verified.
func changing(passes ...[]record) source {
	return func(_ string, put func(record) error, _ func(string)) (err error) {
		for _, r := range passes[0] {
			err = errors.Join(err, put(r))
		}
		passes = passes[1:]
		return err
	}
}

func TestVerifyFindsEachKindOfDifference(t *testing.T) {
	a, later := record{key: []byte("a")}, time.Now().Add(time.Hour)
	for _, test := range []struct {
		second []record
		want   string
	}{
		{[]record{{key: a.key, value: []byte("other")}}, `the key "a" differs`},
		{[]record{{key: a.key, expiry: later}}, `the key "a" differs`},
		{[]record{a, {key: []byte("b"), expiry: later}}, `reading the key "b"`},
		{nil, "keys that the old store lacks"},
	} {
		_, to := paths(t)
		m := migration{read: changing([]record{a}, test.second), from: t.TempDir(), to: to, log: io.Discard}
		assert.ErrorContains(t, m.run(t.Context()), test.want)
		assert.NoDirExists(t, to)
	}
}

func TestProgressIsPrintedAndAnInterruptLeavesNoCopy(t *testing.T) {
	_, to := paths(t)
	ticks := make(chan time.Time, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var log strings.Builder
	m := migration{from: t.TempDir(), to: to, log: &log, progress: ticks}
	m.read = func(_ string, put func(record) error, _ func(string)) error {
		require.NoError(t, put(record{key: []byte("a"), value: []byte("12")}))
		ticks <- time.Time{}
		require.NoError(t, put(record{key: []byte("b")}))
		cancel()
		return put(record{key: []byte("c")})
	}
	assert.ErrorIs(t, m.run(ctx), context.Canceled)
	assert.Equal(t, "copied 1 keys (3 B)\n", log.String())
	assert.NoDirExists(t, to)
}
