package dump_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/dump"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

const lineA, lineB = `{"key":"a","value":"1"}` + "\n", `{"key":"b","value":"2"}` + "\n"

func newStore(t *testing.T) *siftdb.DB {
	db, err := siftdb.Open("db", &siftdb.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func text(t *testing.T, from siftdb.Reader, r siftdb.Range) string {
	var out strings.Builder
	keys, err := dump.Write(t.Context(), &out, from, r)
	require.NoError(t, err)
	assert.Equal(t, strings.Count(out.String(), "\n"), keys)
	return out.String()
}

func read(t *testing.T, lines string, into siftdb.Writer) int {
	keys, err := dump.Read(t.Context(), strings.NewReader(lines), into)
	require.NoError(t, err)
	return keys
}

func TestWriteUsesTheDocumentedFormat(t *testing.T) {
	db := newStore(t)
	require.NoError(t, db.Put([]byte("a"), nil))
	require.NoError(t, db.PutUntil([]byte("b"), []byte("<é\"\x1b\u009b"), time.Date(2999, 1, 2, 3, 4, 5, 6e6, time.FixedZone("", 3600))))
	require.NoError(t, db.PutUntil([]byte("c"), []byte{0xff}, time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC)))
	require.NoError(t, db.Put([]byte{0xff}, []byte("007")))

	assert.Equal(t, `{"key":"a","value":""}
{"key":"b","value":"<é\"\u001b\u009b","expires":"2999-01-02T02:04:05.006Z"}
{"key":"c","value_base64":"/w==","expires":"9999-12-31T23:59:59.999Z"}
{"key_base64":"/w==","value":"007"}
`, text(t, db, siftdb.Range{}))
}

func TestBucketsAreDumpedAloneOrWithTheStore(t *testing.T) {
	db, restored := newStore(t), newStore(t)
	assert.Equal(t, 2, read(t, lineA+lineB, db.Bucket("x")))
	assert.Equal(t, lineA+lineB, text(t, db.Bucket("x"), siftdb.Range{}))
	assert.Equal(t, lineB, text(t, db.Bucket("x"), siftdb.Range{Start: []byte("b")}))

	assert.Equal(t, 2, read(t, text(t, db, siftdb.Range{}), restored))
	assert.Equal(t, lineA+lineB, text(t, restored.Bucket("x"), siftdb.Range{}))
}

func TestReadAcceptsLinesAsEditorsSaveThem(t *testing.T) {
	for name, lines := range map[string]string{
		"byte-order mark":  "\ufeff" + lineA + lineB,
		"CRLF":             strings.ReplaceAll(lineA+lineB, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(lineA+lineB, "\n", "\r"),
		"blank lines":      "\n" + lineA + " \t\n" + lineB + "\n",
		"no final newline": lineA + strings.TrimSpace(lineB),
		"array":            "[\n" + lineA + "," + lineB + "]",
		"other order":      ` { "value": "1", "key": "\u0061" }` + "\n" + lineB,
	} {
		db := newStore(t)
		assert.Equal(t, 2, read(t, lines, db), name)
		assert.Equal(t, lineA+lineB, text(t, db, siftdb.Range{}), name)
	}
}

func TestABadLineIsNamedWithItsCauseAndStopsRead(t *testing.T) {
	for line, cause := range map[string]string{
		`key,value`:                                 "is not a JSON object",
		`{"key":"c","value":"3"`:                    "on line 4: invalid character",
		`{"key":"c"}`:                               "one key, one value",
		`{"key":"c","value":"3","\u001b":1}`:        `unknown field`,
		`{"key":"c","value_base64":"*"}`:            "base64",
		`{"key":"c","value":"3","expires":"today"}`: "RFC 3339",
		`{"key":"","value":"3"}`:                    "empty",
		"{\"key\":\"c\",\"value\":\"\xe9\"}":        "UTF-8",
	} {
		db := newStore(t)
		keys, err := dump.Read(t.Context(), strings.NewReader(lineA+"\n"+line+"\n"+lineB), db)
		require.ErrorContains(t, err, "dump: line 3: ", line)
		assert.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "\x1b")
		assert.Equal(t, 1, keys)
		assert.Equal(t, lineA, text(t, db, siftdb.Range{}))
	}
}

func TestReadDoesNotTakeAFailedInputForItsEnd(t *testing.T) {
	keys, err := dump.Read(t.Context(), io.MultiReader(strings.NewReader(lineA), iotest.ErrReader(io.ErrClosedPipe)), newStore(t))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Equal(t, 1, keys)
}

func TestWriteReportsAFailedOutput(t *testing.T) {
	db := newStore(t)
	read(t, lineA, db)
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	_, err := dump.Write(t.Context(), w, db, siftdb.Range{})
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

// A cancellingWriter cancels a context when it is first written to.
type cancellingWriter struct {
	strings.Builder
	cancel context.CancelFunc
}

func (w *cancellingWriter) Write(p []byte) (int, error) {
	w.cancel()
	return w.Builder.Write(p)
}

func TestCancellingStopsBetweenLines(t *testing.T) {
	db := newStore(t)
	for i := range 1000 {
		require.NoError(t, db.Put(fmt.Append(nil, i), make([]byte, 100)))
	}
	ctx, cancel := context.WithCancel(t.Context())
	out := cancellingWriter{cancel: cancel}
	keys, err := dump.Write(ctx, &out, db, siftdb.Range{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Less(t, keys, 1000)
	assert.Equal(t, keys, read(t, out.String(), newStore(t)))

	keys, err = dump.Read(ctx, strings.NewReader(lineA), db)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Zero(t, keys)
}

func TestMemoryDoesNotGrowWithTheDump(t *testing.T) {
	testsize.SkipUnlessFull(t)
	const keys, valueSize = 30_000, 1000
	open := func() *siftdb.DB {
		db, err := siftdb.Open(t.TempDir(), &siftdb.Options{MemtableSize: 1 << 20, CacheSize: 1 << 20})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, db.Close()) })
		return db
	}
	from, to := open(), open()
	loader := from.NewLoader()
	for i := range keys {
		require.NoError(t, loader.Put(fmt.Appendf(nil, "%08d", i), fmt.Appendf(nil, "%0*d", valueSize, i)))
	}
	require.NoError(t, loader.Close())

	r, w := io.Pipe()
	defer w.Close()
	go func() {
		_, err := dump.Write(t.Context(), w, from, siftdb.Range{})
		w.CloseWithError(err)
	}()
	before := liveHeap()
	var late uint64
	loader = to.NewLoader()
	n, err := dump.Read(t.Context(), io.MultiReader(io.LimitReader(r, keys*valueSize), probe(func() { late = liveHeap() }), r), loader)
	require.NoError(t, err)
	require.NoError(t, loader.Close())
	assert.Equal(t, keys, n)
	assert.Positive(t, late)
	assert.Less(t, late, before+keys*valueSize/3)
}

// A probe is an empty input that calls a function when it is reached.
type probe func()

func (p probe) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
