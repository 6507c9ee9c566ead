package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// pop takes the first key, so each attempt reads another key than the one before.
func pop(tx *siftdb.Tx, delay time.Duration) error {
	time.Sleep(delay)
	it := tx.NewIterator(siftdb.Prefix([]byte("key")))
	it.First()
	return errors.Join(tx.Delete(it.Key()), it.Close())
}

// triesAgainst returns how many attempts an Update of slow needs, while Updates of
// quick run one after another.
func triesAgainst(t *testing.T, db *siftdb.DB, quick, slow func(*siftdb.Tx) error) (tries int) {
	var done atomic.Bool
	var others sync.WaitGroup
	others.Go(func() {
		for !done.Load() {
			assert.NoError(t, db.Update(t.Context(), quick))
		}
	})
	defer others.Wait()
	defer done.Store(true)
	require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
		if tries++; tries > 20 {
			return errors.New("the Update starves")
		}
		put(t, db, "plain", "writes do not wait")
		return slow(tx)
	}))
	return tries
}

// addSlowly returns an Update's function that adds 1 to a key, and takes delay.
func addSlowly(key []byte, delay time.Duration) func(*siftdb.Tx) error {
	return func(tx *siftdb.Tx) error {
		defer time.Sleep(delay)
		return add(tx, key, 1)
	}
}

func TestASlowUpdateIsNotStarvedByFastOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		load(t, db, ascending(1000), 1)
		require.Equal(t, 2, triesAgainst(t, db, // the second in its turn
			func(tx *siftdb.Tx) error { return pop(tx, time.Millisecond) },
			func(tx *siftdb.Tx) error { return pop(tx, 50*time.Millisecond) }))
		require.Equal(t, 2, triesAgainst(t, db, addSlowly([]byte("n"), 100*time.Millisecond), addSlowly([]byte("n"), 20*time.Second)))
	})
}

func TestAnUpdateThatBecomesSlowStillFinishesSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, delay := open(t, siftdb.Options{}), []time.Duration{time.Second / 4, time.Minute}
		require.Equal(t, 3, triesAgainst(t, db, addSlowly(key(0), 100*time.Millisecond), func(tx *siftdb.Tx) error {
			defer func() { delay = delay[min(1, len(delay)-1):] }()
			return addSlowly(key(0), delay[0])(tx)
		}))
	})
}

func TestAnUpdateThatReadsOtherKeysEachTimeStillFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		var wanted atomic.Int32
		require.Equal(t, 3, triesAgainst(t, db, func(tx *siftdb.Tx) error {
			time.Sleep(time.Millisecond)
			return tx.Put(key(int(wanted.Load())), nil)
		}, func(tx *siftdb.Tx) error {
			// No attempt starts at the same instant as a quick Update, which could then go either first or second.
			return addSlowly(key(int(wanted.Add(1))), 50*time.Millisecond+time.Microsecond)(tx)
		}))
	})
}

func TestAnUpdateThatKeepsLosingHoldsNoOtherUp(t *testing.T) {
	for name, keyOf := range map[string]func(try int) []byte{
		"on one key":             func(int) []byte { return key(0) },
		"on a new key each time": key,
	} {
		synctest.Test(t, func(t *testing.T) {
			db := open(t, siftdb.Options{})
			ctx, giveUp := context.WithCancel(t.Context())
			readShared := func(tx *siftdb.Tx) error { _, err := tx.Has([]byte("read by all")); return err }
			var loser sync.WaitGroup
			loser.Go(func() {
				try := 0
				assert.ErrorIs(t, db.Update(ctx, func(tx *siftdb.Tx) error {
					try++
					return errors.Join(readShared(tx), addSlowly(keyOf(try), 200*time.Millisecond)(tx), db.Put(keyOf(try), nil))
				}), context.Canceled)
			})
			time.Sleep(time.Second + time.Millisecond)
			start := time.Now()
			for range 50 {
				require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
					return errors.Join(readShared(tx), addSlowly([]byte("count"), 10*time.Millisecond)(tx))
				}))
			}
			assert.Equal(t, 50*10*time.Millisecond, time.Since(start), name)
			giveUp()
			loser.Wait()
			requireValue(t, db, "count", "50")
		})
	}
}

// loseThen runs an Update that adds 1 to key. Its first attempts lose to plain
// writes, and those after them also call then.
func loseThen(ctx context.Context, db *siftdb.DB, key []byte, losses int, then func() error) error {
	lost := append([]byte("lost/"), key...)
	return db.Update(ctx, func(tx *siftdb.Tx) error {
		if _, err := tx.Has(lost); err != nil {
			return err
		}
		if losses--; losses >= 0 {
			return errors.Join(add(tx, key, 1), db.Put(lost, nil))
		}
		return errors.Join(add(tx, key, 1), then())
	})
}

func TestAnUpdateThatLostMayRunAnotherThatLoses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, start := open(t, siftdb.Options{}), time.Now()
		require.NoError(t, loseThen(t.Context(), db, []byte("outer"), 5, func() error {
			return loseThen(t.Context(), db, []byte("inner"), 5, func() error { return nil })
		}))
		requireValue(t, db, "inner", "1")
		requireValue(t, db, "outer", "1")
		require.Zero(t, time.Since(start), "they do not contend, so neither waits")
	})
}

func TestWaitingForItsOwnNestedUpdateDoesNotLengthenAnUpdatesTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, start, tries := open(t, siftdb.Options{}), time.Now(), 0
		require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
			if tries++; tries > 11 {
				return add(tx, key(0), 1)
			}
			return errors.Join(add(tx, key(0), 1), db.Update(t.Context(), addSlowly(key(0), 0)))
		}))
		requireValue(t, db, string(key(0)), "12")
		require.Equal(t, 10*time.Second, time.Since(start), "one second for each of ten attempts in its turn")
	})
}

// Each depth has its own keys, or an Update would conflict with its own nested one for ever.
func TestRandomlyNestedUpdatesAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const depths, keysPerDepth = 3, 2
		db := open(t, siftdb.Options{MemtableSize: 4 << 10})
		var commits [depths * keysPerDepth]atomic.Int64
		var run func(r *rand.Rand, depth int) error
		run = func(r *rand.Rand, depth int) error {
			k := depth*keysPerDepth + r.IntN(keysPerDepth)
			defer commits[k].Add(1)
			return loseThen(t.Context(), db, key(k), r.IntN(6), func() error {
				time.Sleep(time.Duration(r.IntN(700)) * time.Millisecond)
				if depth+1 < depths && r.IntN(2) == 0 {
					return run(r, depth+1)
				}
				return nil
			})
		}
		var clients sync.WaitGroup
		for seed := range uint64(8) {
			clients.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				for range 20 {
					assert.NoError(t, run(r, r.IntN(depths)))
				}
			})
		}
		clients.Wait()
		for k := range commits {
			requireValue(t, db, string(key(k)), strconv.FormatInt(commits[k].Load(), 10))
		}
	})
}

func TestValuesExpireOnTimeWhileAnUpdateKeepsLosingToTheirExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const values = 300
		db, began := open(t, siftdb.Options{}), time.Now()
		for i := range values {
			require.NoError(t, db.PutTTL(key(i), nil, time.Duration(1+i)*time.Millisecond))
		}
		updated := start(func() error {
			return db.Update(t.Context(), func(tx *siftdb.Tx) error {
				defer time.Sleep(20 * time.Millisecond)
				return tx.Put([]byte("count"), []byte(strconv.Itoa(len(scanKeys(t, tx, siftdb.Prefix([]byte("key")))))))
			})
		})
		for i := range values {
			time.Sleep(time.Millisecond)
			requireAbsent(t, db, string(key(i)))
			require.Len(t, scanKeys(t, db, siftdb.Prefix([]byte("key"))), values-1-i, "after %v", time.Since(began))
		}
		require.NoError(t, updated())
	})
}
