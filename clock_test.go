package siftdb

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/vfs"
)

// These tests are inside the package because only from here can the store's clock be stepped.

type steppedStore struct {
	*DB
	t *testing.T
}

func withSteppedStore(t *testing.T, test func(steppedStore)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := Open("store", &Options{FS: vfs.NewMem(), MemtableSize: 4 << 10})
		require.NoError(t, err)
		defer db.Close()
		test(steppedStore{db, t})
	})
}

// reopenOn opens the store that a disk holds, with the clock stepped.
func (s steppedStore) reopenOn(disk vfs.FS, dir string, opts Options, step time.Duration) steppedStore {
	var now atomic.Int64
	now.Store(time.Now().Add(step).UnixMilli())
	opts.FS = disk
	db, err := openWithClock(dir, &opts, &now)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	db.tree.Snapshots.Clock.Skew.Store(step.Milliseconds()) // for put
	return steppedStore{db, s.t}
}

func (s steppedStore) step(by time.Duration) { s.tree.Snapshots.Clock.Skew.Add(by.Milliseconds()) }

// put is PutTTL by the stepped clock.
func (s steppedStore) put(key string, ttl time.Duration) {
	skew := time.Duration(s.tree.Snapshots.Clock.Skew.Load()) * time.Millisecond
	require.NoError(s.t, s.PutUntil([]byte(key), nil, time.Now().Add(skew+ttl)))
}

// requireLive checks that Has, MultiGet and Scan all find just these of the keys a to z.
func (s steppedStore) requireLive(r *reader, want string) {
	s.t.Helper()
	var has, multi, scanned []byte
	for key := byte('a'); key <= 'z'; key++ {
		found, err := r.Has([]byte{key})
		values, multiErr := r.MultiGet([][]byte{{key}})
		require.NoError(s.t, errors.Join(err, multiErr))
		if found {
			has = append(has, key)
		}
		if values[0] != nil {
			multi = append(multi, key)
		}
	}
	require.NoError(s.t, r.Scan(Range{}, func(key, _ []byte) error { scanned = append(scanned, key...); return nil }))
	require.Equal(s.t, []string{want, want, want}, []string{string(has), string(multi), string(scanned)})
}

func TestAfterTheClockStepsBackOldValuesStayExpiredAndNewOnesLive(t *testing.T) {
	for _, step := range []time.Duration{5 * time.Second, 5 * time.Hour} {
		withSteppedStore(t, func(s steppedStore) {
			s.put("a", time.Second)
			s.put("b", time.Minute)
			before := s.Snapshot()
			time.Sleep(2 * time.Second)
			s.requireLive(&s.reader, "b")

			s.step(-step)
			s.put("c", time.Second)
			after := s.Snapshot()
			s.requireLive(&s.reader, "bc")
			require.NoError(s.t, s.Compact(s.t.Context(), Range{}))
			time.Sleep(time.Second - time.Millisecond)
			s.requireLive(&s.reader, "bc")
			time.Sleep(time.Millisecond)
			s.requireLive(&s.reader, "b")

			s.step(step + time.Minute)
			s.requireLive(&s.reader, "")
			s.requireLive(&before.reader, "ab")
			s.requireLive(&after.reader, "bc")
		})
	}
}

func TestValuesThatCompactionHasNotReachedStayExpiredWithThoseItDropped(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.put("a", time.Hour)
		require.NoError(s.t, s.Compact(s.t.Context(), Range{}))
		s.put("z", time.Hour)
		require.NoError(s.t, s.Flush())
		s.step(2 * time.Hour)
		require.NoError(s.t, s.Compact(s.t.Context(), Prefix([]byte("a"))))
		s.step(-2 * time.Hour)
		s.requireLive(&s.reader, "")
	})
}

func TestATimeThatWasCorrectedCausesNoConflicts(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.step(time.Hour)
		s.requireLive(&s.reader, "")
		s.step(-time.Hour)
		s.put("a", time.Minute)
		tx := s.Begin()
		s.requireLive(&tx.reader, "a")
		require.NoError(s.t, errors.Join(tx.Put([]byte("b"), nil), tx.Commit()))
	})
}

func TestAValueThatWasSeenToExpireStaysExpiredAfterAReopeningWithTheClockBack(t *testing.T) {
	ends := map[string]func(steppedStore, *vfs.Mem) *vfs.Mem{
		"close": func(s steppedStore, disk *vfs.Mem) *vfs.Mem {
			require.NoError(s.t, s.Close())
			return disk.AfterPowerCut(1)
		},
		"power cut": func(_ steppedStore, disk *vfs.Mem) *vfs.Mem {
			time.Sleep(time.Second)
			return disk.AfterPowerCut(1)
		},
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			withSteppedStore(t, func(s steppedStore) {
				s.put("a", time.Minute)
				s.put("b", 24*time.Hour)
				require.NoError(s.t, s.Flush())
				s.put("c", time.Minute)
				time.Sleep(2 * time.Minute)
				s.requireLive(&s.reader, "b")
				disk := end(s, s.fs.(*vfs.Mem))

				for _, opts := range []Options{{Follow: true}, {ReadOnly: true}, {}, {}} {
					again := s.reopenOn(disk, "store", opts, -time.Hour)
					again.requireLive(&again.reader, "b")
					_, err := again.Backup(s.t.Context(), "backup")
					require.NoError(s.t, errors.Join(err, again.Close()))
					backup := s.reopenOn(disk, "backup", Options{ReadOnly: true}, -time.Hour)
					backup.requireLive(&backup.reader, "b")
					require.NoError(s.t, backup.Close())
				}
			})
		})
	}
}

func TestAClockThatWasFarAheadDoesNotShortenTheTTLsOfALaterOpening(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.put("a", time.Minute)
		s.step(1000 * time.Hour)
		s.requireLive(&s.reader, "")
		time.Sleep(time.Second)
		disk := s.fs.(*vfs.Mem).AfterKill()
		for _, name := range []string{"b", "c"} {
			again := s.reopenOn(disk, "store", Options{}, 0)
			again.put(name, time.Minute)
			require.NoError(s.t, again.Close())
		}
		again := s.reopenOn(disk, "store", Options{}, 0)
		again.requireLive(&again.reader, "bc")
	})
}

func TestAReadingDoesNotApplyToWritesThatTakeTheNumbersOfLostOnes(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		disk := vfs.NewMem()
		ahead := s.reopenOn(disk, "store", Options{Durability: Written}, 1000*time.Hour)
		ahead.put("a", -time.Minute)
		ahead.requireLive(&ahead.reader, "")
		time.Sleep(time.Second)
		lost := 0
		for seed := range uint64(10) {
			again := s.reopenOn(disk.AfterPowerCut(seed), "store", Options{}, 0)
			if again.Position() == (Position{}) {
				lost++
			}
			again.put("b", time.Minute)
			again.requireLive(&again.reader, "b")
		}
		require.Positive(s.t, lost)
	})
}

// The clock is read, and within that millisecond a value is written that has already expired.
func TestAValueThatExpiredBeforeItWasWrittenStaysExpired(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		require.NoError(s.t, s.Snapshot().Close())
		s.put("a", -time.Minute)
		s.requireLive(&s.reader, "")
		s.step(-time.Hour)
		s.requireLive(&s.reader, "")
		time.Sleep(time.Second)
		again := s.reopenOn(s.fs.(*vfs.Mem).AfterPowerCut(1), "store", Options{}, -time.Hour)
		again.requireLive(&again.reader, "")
	})
}

func TestRepairDoesNotReviveAValueThatWasSeenToExpire(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.put("a", time.Minute)
		s.put("b", 24*time.Hour)
		s.step(time.Hour)
		s.requireLive(&s.reader, "b")
		time.Sleep(time.Second)
		killed := s.fs.(*vfs.Mem).AfterKill()
		require.NoError(s.t, s.Close())
		for _, disk := range []vfs.FS{killed, s.fs} {
			_, err := Repair(s.t.Context(), "store", "repaired", &Options{FS: disk})
			require.NoError(s.t, err)
			repaired := s.reopenOn(disk, "repaired", Options{}, 0)
			repaired.requireLive(&repaired.reader, "b")
		}
	})
}

// The mark may have a reading of the clock, which is not synced, before any reader has seen an expiry by it.
func TestAnExpiryIsSavedThoughTheClockWasReadBeforeAnyoneSawIt(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.put("a", time.Minute)
		time.Sleep(2 * time.Minute)
		require.NoError(s.t, s.Snapshot().Close())
		var unsynced Batch
		unsynced.SetDurability(Written)
		require.NoError(s.t, errors.Join(unsynced.Delete([]byte("b")), s.Write(&unsynced)))
		time.Sleep(time.Second)
		s.requireLive(&s.reader, "")
		time.Sleep(time.Second)
		for seed := range uint64(10) {
			again := s.reopenOn(s.fs.(*vfs.Mem).AfterPowerCut(seed), "store", Options{}, -time.Hour)
			again.requireLive(&again.reader, "")
		}
	})
}

func TestCompactErasesAValueThatExpiredBeforeTheClockSteppedBack(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.put("a", time.Minute)
		before := s.Snapshot()
		s.step(time.Hour)
		s.requireLive(&s.reader, "")
		s.step(-time.Hour)
		after := s.Snapshot()
		defer after.Close()

		require.NoError(s.t, s.Compact(s.t.Context(), Range{}))
		s.requireLive(&before.reader, "a")
		require.NoError(s.t, errors.Join(before.Close(), s.Compact(s.t.Context(), Range{})))
		require.Empty(s.t, s.Stats().Levels)
	})
}
