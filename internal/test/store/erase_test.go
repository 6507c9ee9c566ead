package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// holders returns the files of the store and of its backup that have the bytes.
func holders(t *testing.T, fs vfs.FS, wanted []byte) (paths []string) {
	t.Helper()
	for _, folder := range []string{dir, backupDir} {
		for path, data := range filesOf(t, fs, folder) {
			if bytes.Contains(data, wanted) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func TestCompactErasesADeadValueFromTheStoreAndFromItsBackup(t *testing.T) {
	name := []byte("key000000100:alice@example.com")
	for how, kill := range map[string]func(*siftdb.DB) error{
		"Delete":      func(db *siftdb.DB) error { return db.Delete(name) },
		"DeleteRange": func(db *siftdb.DB) error { return db.DeleteRange(siftdb.Prefix(name)) },
		"expiry":      func(*siftdb.DB) error { time.Sleep(time.Hour); return nil },
		"Put":         func(db *siftdb.DB) error { return db.Put(name, nil) },
	} {
		for _, size := range []int{100, 5000} {
			t.Run(fmt.Sprint(how, "/", size), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					fs, secret := vfs.NewMem(), value(1000, size)
					db := open(t, siftdb.Options{FS: fs, Compression: siftdb.NoCompression})
					require.NoError(t, db.PutTTL(name, secret, time.Minute))
					load(t, db, ascending(200), size)
					require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
					require.NoError(t, kill(db))
					backUp(t, db, backupDir) // no commit follows this
					require.Len(t, holders(t, fs, secret), 2)

					require.NoError(t, db.Compact(t.Context(), siftdb.Prefix(name)))
					backUp(t, db, backupDir)
					require.Empty(t, holders(t, fs, secret))
					if how != "Put" {
						require.Empty(t, holders(t, fs, []byte("alice")))
					}
				})
			})
		}
	}
}

func TestCompactErasesAKeyThatBoundsATableAndAValueFile(t *testing.T) {
	fs := vfs.NewMem()
	db := open(t, siftdb.Options{FS: fs, Compression: siftdb.NoCompression})
	for _, name := range []string{"alice", "zoe@example"} {
		put(t, db, name, string(value(1, 5000)))
	}
	load(t, db, ascending(200), 5000)
	for _, name := range []string{"alice", "zoe@example"} {
		backUp(t, db, backupDir)
		require.NoError(t, db.Delete([]byte(name)))
		require.NoError(t, db.Compact(t.Context(), siftdb.Prefix([]byte(name))))
		backUp(t, db, backupDir)
		require.Empty(t, holders(t, fs, []byte(name)))
	}
}

func TestCompactLeavesTheValueFilesOfOtherRangesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 1 << 20})
		load(t, db, ascending(600), 5000)
		require.NoError(t, errors.Join(db.Delete(key(10)), db.Delete(key(590))))
		before, _, _ := harness.FileWith(t, fs, value(11, 5000))
		require.NoError(t, db.Compact(t.Context(), siftdb.Prefix(key(10))))
		after, _, _ := harness.FileWith(t, fs, value(11, 5000))
		require.NotEqual(t, before, after)
		harness.FileWith(t, fs, value(590, 5000))
	})
}

func TestCompactErasesWhatAReaderHeldOnceThatIsClosed(t *testing.T) {
	fs, secret := vfs.NewMem(), value(7, 5000)
	db := open(t, siftdb.Options{FS: fs})
	load(t, db, ascending(200), 5000)
	snapshot := db.Snapshot()
	require.NoError(t, errors.Join(db.Delete(key(7)), db.Compact(t.Context(), siftdb.Range{})))
	requireValue(t, snapshot, string(key(7)), string(secret))
	require.NoError(t, errors.Join(snapshot.Close(), db.Compact(t.Context(), siftdb.Prefix(key(7)))))
	backUp(t, db, backupDir)
	require.Empty(t, holders(t, fs, secret))
}

func TestCompactFailsIfItCannotRemoveAFile(t *testing.T) {
	fs, refused := vfs.NewMem(), errors.New("refused")
	db := open(t, siftdb.Options{FS: fs})
	load(t, db, ascending(10), 5000)
	require.NoError(t, db.Delete(key(7)))
	fs.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpRemove {
			return refused
		}
		return nil
	})
	require.ErrorIs(t, db.Compact(t.Context(), siftdb.Range{}), refused)
	fs.Intercept(nil)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	backUp(t, db, backupDir)
	require.Empty(t, holders(t, fs, value(7, 5000)))
}

func TestCompactWaitsForAVerifyThatHasALogOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		fs.ImitateWindows()
		db := open(t, siftdb.Options{FS: fs})
		load(t, db, ascending(10), 100)
		require.NoError(t, errors.Join(db.Delete(key(7)), db.Sync()))
		mayRead := make(chan struct{})
		fs.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRead && strings.HasSuffix(call.Path, ".wal") {
				<-mayRead
			}
			return nil
		})
		verified := make(chan error, 1)
		go func() { verified <- db.Verify(t.Context()) }()
		synctest.Wait()
		time.AfterFunc(time.Minute, func() { close(mayRead) })
		compacted := db.Compact(t.Context(), siftdb.Range{})
		require.NoError(t, errors.Join(compacted, <-verified))
		backUp(t, db, backupDir)
		require.Empty(t, holders(t, fs, value(7, 100)))
	})
}

// Each value starts with a mark and its number, so one pass over the files finds all that they hold.
func TestNoDeadValueOfARangeOutlastsItsCompaction(t *testing.T) {
	const keys, mark = 150, "<value "
	type write struct {
		key    int
		expiry time.Time
	}
	for seed := range uint64(4) {
		synctest.Test(t, func(t *testing.T) {
			fs, random := vfs.NewMem(), rand.New(rand.NewPCG(seed, 0))
			db := open(t, siftdb.Options{FS: fs, MemtableSize: 8 << 10, LargeValueSize: 100, Compression: siftdb.NoCompression})
			var writes []write
			latest := map[int]int{} // by key, the number of its live value
			for range 15 {
				snapshot := db.Snapshot()
				for range 150 {
					i := random.IntN(keys)
					data := fmt.Appendf(nil, "%s%d>%s", mark, len(writes), value(i, random.IntN(300)))
					switch n := random.IntN(100); {
					case n < 70:
						require.NoError(t, db.Put(key(i), data))
						latest[i], writes = len(writes), append(writes, write{key: i})
					case n < 85:
						latest[i], writes = len(writes), append(writes, write{i, time.Now().Add(time.Second)})
						require.NoError(t, db.PutTTL(key(i), data, time.Second))
					case n < 98:
						require.NoError(t, db.Delete(key(i)))
						delete(latest, i)
					default:
						require.NoError(t, db.DeleteRange(siftdb.Range{Start: key(i), End: key(i + 10)}))
						for j := range 10 {
							delete(latest, i+j)
						}
					}
				}
				require.NoError(t, snapshot.Close())
				time.Sleep(time.Duration(random.IntN(3)) * 700 * time.Millisecond)
				from := random.IntN(keys)
				to, began := from+1+random.IntN(40), time.Now()
				require.NoError(t, db.Compact(t.Context(), siftdb.Range{Start: key(from), End: key(to)}))
				found := 0
				for path, data := range filesOf(t, fs, dir) {
					for _, rest := range bytes.Split(data, []byte(mark))[1:] {
						var number int
						_, err := fmt.Sscanf(string(rest[:min(len(rest), 8)]), "%d>", &number)
						require.NoError(t, err)
						w := writes[number]
						newest, present := latest[w.key]
						live := present && newest == number && (w.expiry.IsZero() || w.expiry.After(began.Add(-time.Millisecond)))
						require.True(t, live || w.key < from || w.key >= to, "seed %d: %s has value %d of key %d", seed, path, number, w.key)
						found++
					}
				}
				require.Positive(t, found)
			}
		})
	}
}

func TestABackupThatWasMadeDuringCompactIsErasedByItsNextUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, secret := vfs.NewMem(), value(7, 5000)
		db := open(t, siftdb.Options{FS: fs})
		load(t, db, ascending(200), 5000)
		require.NoError(t, errors.Join(db.Delete(key(7)), db.Flush()))
		resume := make(chan struct{})
		fs.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpCreate && filepath.Dir(call.Path) == dir && filepath.Ext(call.Path) == ".values" {
				<-resume
			}
			return nil
		})
		compacted := start(func() error { return db.Compact(t.Context(), siftdb.Range{}) })
		put(t, db, "unflushed", "1")
		backUp(t, db, backupDir)
		require.Len(t, holders(t, fs, secret), 2)
		close(resume)
		require.NoError(t, compacted())

		backUp(t, db, backupDir)
		require.Empty(t, holders(t, fs, secret))
	})
}

func TestABackupLosesAnExpiredValueThatOnlyTheMemtableHad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs, secret := vfs.NewMem(), value(7, 100)
		db := open(t, siftdb.Options{FS: fs, Compression: siftdb.NoCompression})
		require.NoError(t, db.PutUntil(key(7), secret, time.Now().Add(time.Millisecond)))
		backUp(t, db, backupDir)
		time.Sleep(2 * time.Millisecond)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		backUp(t, db, backupDir)
		require.Empty(t, holders(t, fs, secret))
	})
}

func TestAFailedRemovalIsTriedAgainWhileFlushesGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		db := open(t, siftdb.Options{FS: fs, MemtableSize: 16 << 10})
		var refused atomic.Pointer[string]
		fs.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpRemove && strings.HasSuffix(call.Path, ".table") && refused.CompareAndSwap(nil, &call.Path) {
				return errors.New("refused")
			}
			return nil
		})
		for range 30 {
			load(t, db, ascending(20), 1000)
			time.Sleep(50 * time.Millisecond)
		}
		_, err := fs.Stat(*refused.Load())
		require.ErrorIs(t, err, os.ErrNotExist)
	})
}
