package crash

import (
	"bytes"
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// A table's filters and range tombstones are read on first use. Taking a failed
// read of one for an empty one would hide live keys, or bring deleted keys back.
func TestAFailedReadOfAFilterOrOfRangeTombstonesNeverChangesAnAnswer(t *testing.T) {
	all := bytes.Fields([]byte("a1 a2 a3 b1"))
	scan := func(db *siftdb.DB, r siftdb.Range) (live []string, err error) {
		err = db.Scan(r, func(key, _ []byte) error { live = append(live, string(key)); return nil })
		return live, err
	}
	// Each operation returns the keys that it finds, which must be a1 and a3.
	for name, operation := range map[string]func(*testing.T, *siftdb.DB) ([]string, error){
		"Has": func(_ *testing.T, db *siftdb.DB) (live []string, _ error) {
			for _, key := range all[:3] {
				if has, err := db.Has(key); err != nil {
					return nil, err
				} else if has {
					live = append(live, string(key))
				}
			}
			return live, nil
		},
		"MultiGet": func(_ *testing.T, db *siftdb.DB) (live []string, _ error) {
			values, err := db.MultiGet(all[:3])
			for i, value := range values {
				if value != nil {
					live = append(live, string(all[i]))
				}
			}
			return live, err
		},
		"a prefix scan": func(_ *testing.T, db *siftdb.DB) ([]string, error) { return scan(db, siftdb.Prefix([]byte("a"))) },
		"a flush of a deletion": func(_ *testing.T, db *siftdb.DB) ([]string, error) {
			if err := errors.Join(db.Delete(all[3]), db.Flush()); err != nil {
				return nil, err
			}
			return scan(db, siftdb.Range{})
		},
		"a compaction": func(t *testing.T, db *siftdb.DB) ([]string, error) {
			if err := db.Compact(t.Context(), siftdb.Range{}); err != nil {
				return nil, err
			}
			return scan(db, siftdb.Range{End: all[3]})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // the clock stands still, so no background work reads
				original := vfs.NewMem()
				db, err := siftdb.Open("store", &siftdb.Options{FS: original, Filter: &siftdb.FilterOptions{RangeBitsPerKey: 32, Prefix: siftdb.FixedPrefix(1)}})
				require.NoError(t, err)
				for _, key := range all {
					require.NoError(t, db.Put(key, nil))
				}
				require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
				require.NoError(t, errors.Join(db.DeleteRange(siftdb.Prefix(all[1])), db.Flush(), db.Close()))

				for failing := int64(1); ; failing++ {
					disk := original.AfterKill()
					db, err := siftdb.Open("store", &siftdb.Options{FS: disk})
					require.NoError(t, err)
					var reads atomic.Int64
					disk.Intercept(func(call vfs.Call) error {
						if call.Op == vfs.OpRead && reads.Add(1) == failing {
							return syscall.EIO
						}
						return nil
					})
					live, err := operation(t, db)
					if errors.Is(err, syscall.EIO) {
						live, err = operation(t, db)
					}
					require.NoError(t, errors.Join(err, db.Close()))
					require.Equal(t, []string{"a1", "a3"}, live, "read %d failed", failing)
					if reads.Load() < failing {
						require.Greater(t, failing, int64(1), "the operation reads nothing")
						return
					}
				}
			})
		})
	}
}
