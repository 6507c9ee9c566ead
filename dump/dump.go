// Package dump writes keys as JSON Lines and reads them back, in constant memory.
// The format is that of kvcli export and kvcli import:
//
//	{"key":"greeting","value":"hello"}
//	{"key":"session","value_base64":"/w==","expires":"2030-01-31T12:00:00Z"}
//
// A key or a value that is not UTF-8 is in base64. A dump of a whole store includes its
// buckets. A dump of one bucket has the keys as that bucket has them, so it can be read into any other.
package dump

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/text/escape"
	"github.com/siftdb/siftdb/internal/text/jsonl"
)

// Write writes the keys in r to w, in order and as they were when Write began, and returns
// how many there were. If it is cancelled or cannot read a key, what it wrote ends with a whole line.
func Write(ctx context.Context, w io.Writer, from siftdb.Reader, r siftdb.Range) (int, error) {
	out := bufio.NewWriterSize(w, 64<<10)
	it := from.NewIterator(r)
	var line []byte
	keys, err := 0, ctx.Err()
	for err == nil && it.Next() {
		line = jsonl.AppendRow(line[:0], jsonl.Row{Key: it.Key(), Value: it.Value(), Expiry: it.Expiry()})
		if _, err = out.Write(line); err == nil {
			keys++
			err = ctx.Err()
		}
	}
	return keys, cmp.Or(it.Close(), out.Flush(), err)
}

// Read puts the key of each object in r, and returns how many it put. For speed, give it a
// *siftdb.Loader. To put all of the keys or none, give it a *siftdb.Ingestion, whose memory is
// bounded, or a *siftdb.Batch or a *siftdb.Tx, which hold them all in memory.
//
// The objects may have any layout, be in an array, and follow a UTF-8 byte-order mark. A key whose expiry
// has passed is put too, which deletes it. At a bad object Read stops, and its error has the line's number
// and the cause. It checks ctx between objects, so it cannot interrupt a read of r.
func Read(ctx context.Context, r io.Reader, into siftdb.Writer) (keys int, _ error) {
	decoder := jsonl.NewDecoder(r, jsonl.MaxObject)
	for ; ctx.Err() == nil; keys++ {
		object, err := decoder.Next()
		if err == io.EOF { //nolint:errorlint // an error that wraps it is a failure
			return keys, nil
		}
		if err == nil {
			err = put(into, object)
		}
		if err != nil {
			return keys, &lineError{decoder.Line(), err}
		}
	}
	return keys, ctx.Err()
}

func put(into siftdb.Writer, object *jsonl.Object) error {
	row, err := object.Row()
	if err != nil {
		return err
	}
	return into.PutUntil(row.Key, row.Value, row.Expiry)
}

// A lineError escapes its cause, which may quote the input, so that it is safe to print or log.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string {
	return fmt.Sprintf("dump: line %d: %s", e.line, escape.Line(e.cause.Error()))
}

func (e *lineError) Unwrap() error { return e.cause }
