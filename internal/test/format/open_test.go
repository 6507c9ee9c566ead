package format

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

func TestEveryGoldenStoreOpensWithAllItsData(t *testing.T) {
	for _, dir := range glob(t, "testdata/*") {
		name := filepath.Base(dir)
		t.Run(name, func(t *testing.T) { checkStore(t, dir, contentsOf(name)) })
	}
}

// The store has a key of its own for each file, so no two runs write the same bytes.
func TestTheEncryptedGoldenStoreNeedsItsKey(t *testing.T) {
	dir := filepath.Join("testdata", encryptedStore)
	if _, err := os.Stat(dir); *add && err != nil {
		writeStores(t, t.TempDir(), dir, keyOf(dir))
	}
	_, err := siftdb.Open(dir, &siftdb.Options{Follow: true})
	require.ErrorIs(t, err, siftdb.ErrKey)
}

func TestNewlyWrittenStoresOpenWithAllTheirData(t *testing.T) {
	closed, killed := t.TempDir(), t.TempDir()
	writeStores(t, closed, killed, nil)
	require.NotEqual(t, readManifest(t, closed).Logs, readManifest(t, killed).Logs, "only Close records the log's length")
	checkStore(t, closed, fruitContents())
	checkStore(t, killed, fruitContents())
}

// checkStore checks a copy of the store: first read-only, then writable, and
// then after a full compaction.
func checkStore(t *testing.T, original string, want contents) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(original)))

	db, err := siftdb.Open(dir, &siftdb.Options{ReadOnly: true, EncryptionKey: keyOf(original)})
	require.NoError(t, err)
	checkContents(t, db, want)
	require.NoError(t, db.Close())
	require.Equal(t, readFolder(t, original), readFolder(t, dir), "a read-only Open must change nothing")

	db, err = siftdb.Open(dir, &siftdb.Options{EncryptionKey: keyOf(original)})
	require.NoError(t, err)
	checkContents(t, db, want)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	checkContents(t, db, want)
	require.NoError(t, db.Close())
}

func readFolder(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, e := range entries {
		files[e.Name()] = readFile(t, dir, e.Name())
	}
	return files
}

// checkContents reads the store by a full scan, by prefix scans and by lookups,
// because each of them uses different filters.
func checkContents(t *testing.T, db *siftdb.DB, want contents) {
	require.NoError(t, db.Verify(t.Context()))
	require.Equal(t, want.pairs, scan(t, db, siftdb.Range{}))
	for _, prefix := range want.prefixes {
		subset := maps.Clone(want.pairs)
		maps.DeleteFunc(subset, func(key string, _ pair) bool { return !strings.HasPrefix(key, prefix) })
		require.Equal(t, subset, scan(t, db, siftdb.Prefix([]byte(prefix))), prefix)
	}
	for _, key := range want.keys {
		value, err := db.Get([]byte(key))
		if _, present := want.pairs[key]; !present {
			require.ErrorIs(t, err, siftdb.ErrNotFound, key)
			continue
		}
		require.NoError(t, err, key)
		expiry, err := db.Expiry([]byte(key))
		require.NoError(t, err, key)
		require.Equal(t, want.pairs[key], newPair(value, expiry), key)
	}
}

func scan(t *testing.T, db *siftdb.DB, r siftdb.Range) map[string]pair {
	pairs := map[string]pair{}
	it := db.NewIterator(r)
	for key, value := range it.All() {
		pairs[string(key)] = newPair(value, it.Expiry())
	}
	require.NoError(t, it.Close())
	return pairs
}

func newPair(value []byte, expiry time.Time) pair {
	if expiry.IsZero() {
		return pair{value: string(value)}
	}
	return pair{string(value), expiry.UnixMilli()}
}
