package format

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// Both times are later than the start of synctest's clock, so neither has passed while
// the store is written. On the real clock, past has.
var past, future = time.UnixMilli(1e12), time.UnixMilli(1e13)

var longestKey = "fruit/150" + strings.Repeat("x", siftdb.MaxKeySize-len("fruit/150"))

func fruit(i int) []byte { return fmt.Appendf(nil, "fruit/%03d", i) }

// writeStores writes a store into the folder closed. Just before the last Close it
// copies the files to the folder killed, as a killed process would leave them. The
// store has a log and a table of each codec. The uncompressed table has every section,
// and both it and the log have every kind of entry. The fake clock does not advance,
// so no background compaction runs. If the data written here changes, contentsOf must
// still return the old contents for the old stores.
func writeStores(t *testing.T, closed, killed string, key []byte) {
	synctest.Test(t, func(t *testing.T) {
		session := func(o siftdb.Options, work func(*siftdb.DB, *siftdb.Batch) error) {
			if key != nil { // so that there is a value file too
				o.EncryptionKey, o.LargeValueSize = key, len(text("snappy"))
			}
			db, err := siftdb.Open(closed, &o)
			require.NoError(t, err)
			require.NoError(t, errors.Join(work(db, new(siftdb.Batch)), db.Close()))
		}
		session(siftdb.Options{Compression: siftdb.Zstd}, func(db *siftdb.DB, b *siftdb.Batch) error {
			putFruit(b, 1, "zstd")
			return errors.Join(b.Put([]byte(longestKey), nil), db.Write(b), db.Compact(t.Context(), siftdb.Range{}))
		})
		filter := &siftdb.FilterOptions{Prefix: siftdb.FixedPrefix(7)}
		session(siftdb.Options{Compression: siftdb.Snappy, Filter: filter}, func(db *siftdb.DB, b *siftdb.Batch) error {
			putFruit(b, 2, "snappy")
			return errors.Join(db.Write(b), db.Flush())
		})
		filter = &siftdb.FilterOptions{BitsPerKey: 20, RangeBitsPerKey: 24, Uniform: true, Prefix: siftdb.PrefixThrough('/', 1)}
		session(siftdb.Options{Compression: siftdb.NoCompression, Filter: filter}, func(db *siftdb.DB, b *siftdb.Batch) error {
			putFruit(b, 3, "plain")
			err := db.Write(b)
			snapshot := db.Snapshot() // An open snapshot makes the table keep older versions.
			defer snapshot.Close()
			return errors.Join(err, db.Write(everyKind(0)), db.Flush(), db.Write(everyKind(100)),
				db.DeleteRange(siftdb.Range{Start: fruit(290)}), os.CopyFS(killed, os.DirFS(closed)))
		})
	})
}

func text(codec string) string { return strings.Repeat(codec, 8) }

func putFruit(b *siftdb.Batch, step int, codec string) {
	for i := 0; i < 300; i += step {
		_ = b.Put(fruit(i), []byte(text(codec)))
	}
}

func everyKind(from int) *siftdb.Batch {
	var b siftdb.Batch
	_ = b.Put(fruit(from), nil)
	_ = b.PutUntil(fruit(from+3), []byte("expires"), future)
	_ = b.PutUntil(fruit(from+6), []byte("expired"), past)
	_ = b.Delete(fruit(from + 9))
	_ = b.DeleteRange(siftdb.Range{Start: fruit(from + 10), End: fruit(from + 20)})
	return &b
}
