package importer

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

type pairs = map[string]string

func newStore(t *testing.T) *siftdb.DB {
	db, err := siftdb.Open("db", &siftdb.Options{FS: vfs.NewMem(), MemtableSize: 1 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func contents(t *testing.T, db *siftdb.DB) pairs {
	all := pairs{}
	require.NoError(t, db.Scan(siftdb.Range{}, func(key, value []byte) error {
		all[string(key)] = string(value)
		return nil
	}))
	return all
}

func load(db *siftdb.DB, name string, text io.Reader, opts Options) (Summary, error) {
	r, err := NewReader(name, text, opts)
	if err != nil {
		return Summary{}, err
	}
	return r.Load(db)
}

func numberedRows(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "key-%06d,%0100d\n", i, i)
	}
	return text.String()
}

func TestTheLastOfARepeatedKeyWinsAcrossBatches(t *testing.T) {
	db := newStore(t)
	summary, err := load(db, "a.csv", strings.NewReader("k,first\n"+numberedRows(10_000)+"k,last\n"), Options{})
	require.NoError(t, err)
	assert.EqualValues(t, 10_002, summary.Rows)
	all := contents(t, db)
	assert.Len(t, all, 10_001)
	assert.Equal(t, "last", all["k"])
}

func TestEveryRowBeforeAFailureIsStoredAndCounted(t *testing.T) {
	for want, rest := range map[string]io.Reader{
		"a.csv:10001: the key is empty": strings.NewReader(",bad\nafter,1\n"),
		"a.csv:10001: unexpected EOF":   io.MultiReader(strings.NewReader("cut,sho"), iotest.ErrReader(io.ErrUnexpectedEOF)),
		"a.csv: context canceled":       iotest.ErrReader(context.Canceled),
	} {
		db := newStore(t)
		summary, err := load(db, "a.csv", io.MultiReader(strings.NewReader(numberedRows(10_000)), rest), Options{})
		assert.ErrorContains(t, err, want)
		assert.EqualValues(t, 10_000, summary.Rows)
		assert.Len(t, contents(t, db), 10_000)
	}
}

func TestAFailedWriteStopsTheImportAndIsNotCounted(t *testing.T) {
	disk := vfs.NewMem()
	db, err := siftdb.Open("db", &siftdb.Options{FS: disk})
	require.NoError(t, err)
	defer db.Close()
	var writes atomic.Int32
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".wal") && writes.Add(1) > 5 {
			return io.ErrClosedPipe
		}
		return nil
	})
	text := strings.NewReader(numberedRows(100_000))
	summary, err := load(db, "a.csv", text, Options{})
	assert.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Positive(t, summary.Rows)
	assert.Len(t, contents(t, db), int(summary.Rows))
	assert.Positive(t, text.Len(), "the rest of the file is not read")
}

func TestThePrefixAndTheBucketGoBeforeEachKey(t *testing.T) {
	db := newStore(t)
	_, err := load(db, "a.csv", strings.NewReader("long,1\nb,2\n"), Options{Prefix: []byte("p/"), Bucket: "users"})
	require.NoError(t, err)
	start := string(siftdb.BucketRange("users").Start)
	assert.Equal(t, pairs{start + "p/long": "1", start + "p/b": "2"}, contents(t, db))

	summary, err := load(db, "a.csv", strings.NewReader("c,3\n"+strings.Repeat("k", siftdb.MaxKeySize)+",4\n"), Options{Prefix: []byte("p/")})
	assert.ErrorIs(t, err, siftdb.ErrTooLarge)
	assert.ErrorContains(t, err, "a.csv:2: ")
	assert.EqualValues(t, 1, summary.Rows)
}

func TestARowsOwnExpiryOverridesTheTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // The clock starts at midnight on 2000-01-01.
		db := newStore(t)
		require.NoError(t, db.Put([]byte("past"), []byte("older")))
		summary, err := load(db, "a.jsonl", strings.NewReader(`
			{"key":"none","value":"","expires":null}
			{"key":"own","value":"","expires":"2000-01-02T01:00:00+01:00"}
			{"key":"past","value":"","expires":"1960-01-01T00:00:00Z"}`), Options{TTL: time.Hour})
		require.NoError(t, err)
		assert.Equal(t, Summary{Format: JSONL, Rows: 3, Expired: 1}, summary)
		assert.Equal(t, pairs{"none": "", "own": ""}, contents(t, db))
		for key, want := range map[string]time.Duration{"none": time.Hour, "own": 24 * time.Hour} {
			expiry, err := db.Expiry([]byte(key))
			require.NoError(t, err)
			assert.Equal(t, want, time.Until(expiry))
		}
	})
}

func TestAnExpiryMayBeWrittenAsDatabasesWriteIt(t *testing.T) {
	for _, text := range []string{"2030-01-31 12:00:00.5Z", "2030-01-31T13:00:00.5+0100", "2030-01-31 10:00:00.5-02"} {
		r, err := NewReader("a.jsonl", strings.NewReader(`{"key":"a","value":"","expires":"`+text+`"}`), Options{})
		require.NoError(t, err)
		assert.Equal(t, time.Date(2030, 1, 31, 12, 0, 0, 5e8, time.UTC), r.row.expiry.UTC(), text)
	}
}

func TestTheSummaryHasRepeatsShortRowsAndTheDetectedSeparator(t *testing.T) {
	summary, err := load(newStore(t), "a.csv", strings.NewReader("id;name;x\n1;a;\n1;b\n2;c;\n1;d;\n"), idAndName)
	require.NoError(t, err)
	assert.Equal(t, Summary{Format: CSV, Rows: 4, Short: 1, Repeats: Repeats{2, Exact}, Separator: ";"}, summary)
}

func TestARowThatNeedsTooMuchMemoryIsRefusedBeforeItIsAllRead(t *testing.T) {
	const memory = 1 << 20
	for _, test := range []struct{ name, start, repeated, want string }{
		{"a.jsonl", `{"key":"a","value":"`, "x", "a.jsonl:1: the object is longer than the limit of 174762 bytes"},
		{"a.csv", "a,1\nb,\"", "x\n", "a.csv:2: a quote opens here and is not closed within the limit of 131072 bytes"},
		{"a.csv", "a," + strings.Repeat("x", memory/4-2), "\n", "a.csv:1: a value of 262142 bytes is over the limit of 209715"},
	} {
		text := strings.NewReader(test.start + strings.Repeat(test.repeated, 2*memory))
		_, err := load(newStore(t), test.name, text, Options{MaxMemory: memory})
		assert.ErrorIs(t, err, ErrMemory)
		assert.ErrorContains(t, err, test.want)
		assert.Greater(t, text.Len(), memory)
	}
}

func TestRowsThatAreNotDataAreCounted(t *testing.T) {
	summary, err := load(newStore(t), "a.csv", strings.NewReader("Staff\n\nid,n\n1,a\n\ufeffid,n\n2,b\n"), Options{Key: "id"})
	require.NoError(t, err)
	assert.Equal(t, Summary{Format: CSV, Rows: 2, Skipped: 2}, summary)
}
