package crash

import (
	"bytes"
	"log/slog"
	"maps"
	"math/rand/v2"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

// contents returns the first bytes of each value, which tell its write apart from others.
func contents(t *testing.T, scan func(siftdb.Range, func(key, value []byte) error) error) map[string]string {
	found := map[string]string{}
	require.NoError(t, scan(siftdb.Range{}, func(key, value []byte) error {
		found[string(key)] = string(value[:8])
		return nil
	}))
	return found
}

// The store fills its disk again and again. Deleted keys and ranges are written again, and
// snapshots and reopenings come in between. Every third seed has large values.
func TestAStoreOnADiskThatKeepsFillingAgreesWithAMap(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		synctest.Test(t, func(t *testing.T) {
			const keySpace = 3000
			r, want := rand.New(rand.NewPCG(seed, 7)), map[string]string{}
			s := &fullStore{t: t, opts: siftdb.Options{MemtableSize: 32 << 10, Durability: siftdb.Durability(seed % 2)}}
			log := new(bytes.Buffer)
			s.opts.Logger = slog.New(slog.NewTextHandler(log, nil))
			if seed%3 == 0 {
				s.opts.LargeValueSize = 1000
			}
			s.openOn(smalldisk.New(vfs.NewMem(), 768<<10))
			var snapshot *siftdb.Snapshot
			var snapshotWant map[string]string
			next, refusals, resumptions, refused := 0, 0, 0, false
			for step := range 8000 {
				switch n := r.IntN(1000); {
				case refused && n >= 950:
					for range 100 {
						key := inOrder(r.IntN(keySpace))
						if err := s.db.Delete(key); err != nil {
							require.ErrorIs(t, err, syscall.ENOSPC)
							break
						}
						delete(want, string(key))
					}
				case n < 4 || refused && n < 100:
					next = r.IntN(keySpace) // the next writes go into the deleted range
					span := siftdb.Range{Start: inOrder(next), End: inOrder(next + r.IntN(keySpace/3))}
					if err := s.db.DeleteRange(span); err != nil {
						require.ErrorIs(t, err, syscall.ENOSPC)
						continue
					}
					maps.DeleteFunc(want, func(key, _ string) bool { return key >= string(span.Start) && key < string(span.End) })
				case n < 10 || refused && n < 400:
					time.Sleep(1100 * time.Millisecond)
					require.Equal(t, want, contents(t, s.db.Scan), "step %d", step)
					if snapshot != nil {
						require.Equal(t, snapshotWant, contents(t, snapshot.Scan), "step %d", step)
						require.NoError(t, snapshot.Close())
						snapshot = nil
					} else if r.IntN(3) == 0 {
						snapshot, snapshotWant = s.db.Snapshot(), maps.Clone(want)
					}
				case n == 999 && snapshot == nil:
					require.NoError(t, s.db.Close())
					s.openOn(s.disk)
				default:
					next = (next + 1 + int(seed/2%3)*r.IntN(40)) % keySpace
					value := incompressible(inOrder(step))
					if err := s.db.Put(inOrder(next), value); err != nil {
						require.ErrorIs(t, err, syscall.ENOSPC)
						refusals, refused = refusals+1, true
						continue
					}
					if want[string(inOrder(next))] = string(value[:8]); refused {
						resumptions, refused = resumptions+1, false
					}
				}
				synctest.Wait()
			}
			require.Equal(t, want, contents(t, s.db.Scan))
			require.NoError(t, s.db.Verify(t.Context()))
			require.Positive(t, resumptions, "after %d refusals", refusals)
			require.NoError(t, s.db.Close())
			require.Contains(t, log.String(), `reason="full disk"`)
		})
	})
}
