package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// Every Update of a crowd has read its keys before the first one commits.
func TestACrowdOfUpdatesTakesTwoAttemptsEachAndSharesItsSyncs(t *testing.T) {
	const size = 2000
	for name, work := range map[string]func(tx *siftdb.Tx, i int) error{
		"on one key":      func(tx *siftdb.Tx, _ int) error { return add(tx, key(0), 1) },
		"on their own":    func(tx *siftdb.Tx, i int) error { return add(tx, key(i), 1) },
		"eight to a key":  func(tx *siftdb.Tx, i int) error { return add(tx, key(i/8), 1) },
		"half on one key": func(tx *siftdb.Tx, i int) error { return add(tx, key(i*(i%2)), 1) },
		"on one range": func(tx *siftdb.Tx, i int) error {
			it := tx.NewIterator(siftdb.Prefix([]byte("key")))
			it.Last()
			return errors.Join(it.Close(), add(tx, key(size+i), 1), tx.Put([]byte("key~"), []byte("0")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, disk := openWithSlowSyncs(t, siftdb.Synced)
				var attempts atomic.Int64
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				inCrowd(t, size, func(i int) error {
					pause := time.Second
					return db.Update(t.Context(), func(tx *siftdb.Tx) error {
						attempts.Add(1)
						defer time.Sleep(pause)
						pause = 0
						return work(tx, i)
					})
				})
				runtime.ReadMemStats(&after)
				assert.LessOrEqual(t, attempts.Load(), int64(2*size))
				assert.EqualValues(t, attempts.Load()-size, db.Stats().Conflicts)
				assert.LessOrEqual(t, disk.Syncs.Load(), int64(2))
				assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/size, uint64(12<<10), "bytes for each Update")
				total := 0
				require.NoError(t, db.Scan(siftdb.Range{}, func(_, value []byte) error {
					var count int
					_, err := fmt.Sscan(string(value), &count)
					total += count
					return err
				}))
				require.Equal(t, size, total)
			})
		})
	}
}

func TestUpdatesThatLostOnAKeyWhichTheyOnlyReadRunAgainTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, began := open(t, siftdb.Options{}), time.Now()
		time.AfterFunc(time.Millisecond, func() { put(t, db, "settings", "new") })
		inCrowd(t, 50, func(i int) error {
			return db.Update(t.Context(), func(tx *siftdb.Tx) error {
				_, err := tx.Has([]byte("settings"))
				return errors.Join(err, addSlowly(key(i), time.Second)(tx))
			})
		})
		require.Equal(t, 2*time.Second, time.Since(began))
	})
}

func TestAnUpdateThatWaitsForItsTurnEndsWithItsContextAndHoldsNoOtherUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, began := open(t, siftdb.Options{}), time.Now()
		slow := start(func() error {
			return loseThen(t.Context(), db, key(0), 1, func() error { time.Sleep(time.Second / 2); return nil })
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		impatient := start(func() error { return db.Update(ctx, addSlowly(key(0), 0)) })
		patient := start(func() error { return db.Update(t.Context(), addSlowly(key(0), 0)) })
		require.ErrorIs(t, impatient(), context.DeadlineExceeded)
		require.Equal(t, time.Millisecond, time.Since(began))
		require.NoError(t, errors.Join(slow(), patient()))
		require.Equal(t, time.Second/2, time.Since(began))
		requireValue(t, db, string(key(0)), "2")
	})
}

func TestUpdateFailsExactlyIfItCommitsNothing(t *testing.T) {
	refusal := errors.New("no")
	for name, c := range map[string]struct {
		end     func(tx *siftdb.Tx, cancel func()) error
		commits bool
	}{
		"Commit, whose error is returned":  {func(tx *siftdb.Tx, _ func()) error { return tx.Commit() }, false},
		"Commit, and then a failure":       {func(tx *siftdb.Tx, _ func()) error { _ = tx.Commit(); return refusal }, false},
		"Commit, whose error is ignored":   {func(tx *siftdb.Tx, _ func()) error { _ = tx.Commit(); return nil }, true},
		"Discard":                          {func(tx *siftdb.Tx, _ func()) error { tx.Discard(); return nil }, false},
		"the context ends in the function": {func(_ *siftdb.Tx, cancel func()) error { cancel(); return nil }, true},
		"the context ends in the sync": {func(_ *siftdb.Tx, cancel func()) error {
			time.AfterFunc(syncTime/2, cancel)
			return nil
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, _ := openWithSlowSyncs(t, siftdb.Synced)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				err := db.Update(ctx, func(tx *siftdb.Tx) error { return errors.Join(tx.Put(key(0), nil), c.end(tx, cancel)) })
				assert.Equal(t, c.commits, err == nil, "%v", err)
				assert.Equal(t, c.commits, len(scanKeys(t, db, siftdb.Range{})) > 0)
			})
		})
	}
}
