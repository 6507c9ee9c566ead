package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

func add(tx *siftdb.Tx, account []byte, amount int) error {
	text, err := tx.Get(account)
	if err != nil && !errors.Is(err, siftdb.ErrNotFound) {
		return err
	}
	balance, _ := strconv.Atoi(string(text))
	runtime.Gosched()
	return tx.Put(account, strconv.AppendInt(nil, int64(balance+amount), 10))
}

func TestTransfersKeepTheTotalAndAllFinish(t *testing.T) {
	for _, durability := range []siftdb.Durability{siftdb.Synced, siftdb.Buffered} {
		db := open(t, siftdb.Options{MemtableSize: 4 << 10, Durability: durability})
		var movers sync.WaitGroup
		for range 32 {
			movers.Go(func() {
				for range 50 {
					assert.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
						amount := rand.IntN(100)
						return errors.Join(add(tx, key(rand.IntN(4)), amount), add(tx, key(rand.IntN(4)), -amount), add(tx, []byte("count"), 1))
					}))
				}
			})
		}
		movers.Wait()
		total := 0
		require.NoError(t, db.Scan(siftdb.Prefix([]byte("key")), func(_, value []byte) error {
			balance, err := strconv.Atoi(string(value))
			total += balance
			return err
		}))
		require.Zero(t, total)
		requireValue(t, db, "count", "1600")
	}
}

func TestAnUpdateThatHasItsTurnMayRunAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, tries := open(t, siftdb.Options{}), 0
		require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
			if tries++; tries < 4 {
				return errors.Join(add(tx, key(0), 1), db.Put(key(0), nil))
			}
			return db.Update(t.Context(), func(inner *siftdb.Tx) error { return add(inner, []byte("inner"), 1) })
		}))
		requireValue(t, db, "inner", "1")
	})
}

func TestWhatConflicts(t *testing.T) {
	get := func(key string) func(*siftdb.Tx) { return func(tx *siftdb.Tx) { _, _ = tx.Has([]byte(key)) } }
	scan := func(tx *siftdb.Tx) { scanKeys(t, tx, span("b", "f")) }
	first := func(tx *siftdb.Tx) {
		it := tx.NewIterator(span("b", "f"))
		require.True(t, it.First())
		require.NoError(t, it.Close())
	}
	set := func(key string) func(*siftdb.DB) error {
		return func(db *siftdb.DB) error { return db.Put([]byte(key), nil) }
	}
	deleteRange := func(r siftdb.Range) func(*siftdb.DB) error {
		return func(db *siftdb.DB) error { return db.DeleteRange(r) }
	}
	cases := map[string]struct {
		read      func(*siftdb.Tx)
		write     func(*siftdb.DB) error
		conflicts bool
	}{
		"a key that was read":          {get("c"), set("c"), true},
		"a key that was absent":        {get("d"), set("d"), true},
		"a deletion":                   {get("c"), func(db *siftdb.DB) error { return db.Delete([]byte("c")) }, true},
		"a range over a key":           {get("c"), deleteRange(span("a", "d")), true},
		"a new key in a scan":          {scan, set("e"), true},
		"a range within a scan":        {scan, deleteRange(span("c", "d")), true},
		"a key before the first":       {first, set("b"), true},
		"another key":                  {get("c"), set("c\x00"), false},
		"a range beside a key":         {get("c"), deleteRange(span("a", "c")), false},
		"the end of a scan":            {scan, set("f"), false},
		"where an iterator never went": {first, set("d"), false},
		"a key that was only written":  {get("c"), set("out"), false},
	}
	for name, c := range cases {
		for _, then := range []string{"nothing", "other writes", "a compaction"} {
			db, name := open(t, siftdb.Options{}), name+", and then "+then
			put(t, db, "c", "")
			tx := db.Begin()
			c.read(tx)
			require.NoError(t, errors.Join(tx.Put([]byte("out"), []byte("mine")), c.write(db)))
			switch then {
			case "other writes": // so many that it is shorter to look the reads up
				for i := range 10 {
					put(t, db, string(key(i)), "")
				}
			case "a compaction":
				require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
			}
			if err := tx.Commit(); c.conflicts {
				require.ErrorIs(t, err, siftdb.ErrConflict, name)
				requireAbsent(t, db, "out")
			} else {
				require.NoError(t, err, name)
				requireValue(t, db, "out", "mine")
			}
			require.ErrorIs(t, tx.Commit(), siftdb.ErrClosed)
		}
	}
}

func TestUpdateDiscardsUnlessAllGoesWell(t *testing.T) {
	db := open(t, siftdb.Options{})
	update := func(ctx context.Context, then func(*siftdb.Tx) error) error {
		return db.Update(ctx, func(tx *siftdb.Tx) error {
			require.NoError(t, tx.Put([]byte("k"), nil))
			return then(tx)
		})
	}
	refusal := errors.New("no")
	require.Equal(t, refusal, update(t.Context(), func(*siftdb.Tx) error { return refusal }))
	require.Panics(t, func() { _ = update(t.Context(), func(*siftdb.Tx) error { panic("no") }) })
	require.ErrorIs(t, update(t.Context(), func(tx *siftdb.Tx) error { _ = tx.Put(nil, nil); return nil }), siftdb.ErrEmptyKey)

	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, update(ctx, func(tx *siftdb.Tx) error {
		cancel()
		requireAbsent(t, tx, "other")
		return db.Delete([]byte("other"))
	}), context.Canceled)
	requireAbsent(t, db, "k")
	require.Zero(t, db.Stats().OpenSnapshots)
}

func TestAnIteratorOfATransactionIgnoresItsLaterWrites(t *testing.T) {
	db := open(t, siftdb.Options{})
	put(t, db, "a", "")
	require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
		require.NoError(t, tx.Put([]byte("b"), nil))
		return tx.Scan(siftdb.Range{}, func(key, _ []byte) error { return tx.Put(append(key, '+'), nil) })
	}))
	require.Equal(t, []string{"a", "a+", "b", "b+"}, scanKeys(t, db, siftdb.Range{}))
}
