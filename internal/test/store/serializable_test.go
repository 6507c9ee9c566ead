package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// readSession starts a transaction that reads a session, which expires a second
// later, and writes the cart.
func readSession(t *testing.T, db *siftdb.DB, read func(*siftdb.Tx)) *siftdb.Tx {
	put(t, db, "cart", "old")
	require.NoError(t, db.PutTTL([]byte("session"), []byte("live"), time.Second))
	tx := db.Begin()
	read(tx)
	require.NoError(t, tx.Put([]byte("cart"), []byte("new")))
	return tx
}

func TestAnExpiryThatOthersMayHaveSeenIsAConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, read := range map[string]func(*siftdb.Tx){
			"Get":      func(tx *siftdb.Tx) { requireValue(t, tx, "session", "live") },
			"Scan":     func(tx *siftdb.Tx) { require.Len(t, scanKeys(t, tx, span("s", "t")), 1) },
			"MultiGet": func(tx *siftdb.Tx) { _, _ = tx.MultiGet([][]byte{[]byte("session")}) },
		} {
			db := open(t, siftdb.Options{})
			tx := readSession(t, db, read)
			time.Sleep(time.Second)
			require.NoError(t, db.Update(t.Context(), func(other *siftdb.Tx) error {
				requireAbsent(t, other, "session")
				requireValue(t, other, "cart", "old")
				return other.Put([]byte("abandoned cart"), []byte("old"))
			}))
			require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict, name)

			tx = readSession(t, db, read)
			time.Sleep(time.Second - time.Millisecond)
			requireValue(t, db, "session", "live")
			time.Sleep(time.Minute)
			require.NoError(t, db.PutTTL([]byte("unrelated"), nil, time.Hour))
			requireValue(t, db, "unrelated", "")
			require.NoError(t, tx.Commit(), "%s: nobody saw the expiry, so the commit can count as before it", name)
			requireAbsent(t, db, "session")
		}
	})
}

func TestTheExpiryOfATransactionsOwnWriteIsNoConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{})
		tx := db.Begin()
		require.NoError(t, tx.PutTTL([]byte("own"), []byte("v"), time.Second))
		requireValue(t, tx, "own", "v")
		time.Sleep(time.Minute)
		require.Empty(t, scanKeys(t, db, siftdb.Range{}))
		require.NoError(t, tx.Commit())
	})
}

// commitAcrossExpiry starts the commit of readSession's transaction. It returns
// when the session has just expired, and the commit still waits for its sync.
func commitAcrossExpiry(t *testing.T, syncErr error) (db *siftdb.DB, committed func() error) {
	disk := vfs.NewMem()
	db, err := siftdb.Open(dir, &siftdb.Options{FS: disk})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // fails after syncErr
	tx := readSession(t, db, func(tx *siftdb.Tx) { requireValue(t, tx, "session", "live") })
	disk.Intercept(func(call vfs.Call) error {
		if call.Op != vfs.OpSync {
			return nil
		}
		time.Sleep(2 * time.Second)
		return syncErr
	})
	committed = start(tx.Commit)
	time.Sleep(time.Second - time.Millisecond)
	require.Equal(t, []string{"cart", "session"}, scanKeys(t, db, siftdb.Range{}), "until the expiry, no reader waits")
	time.Sleep(time.Millisecond)
	requireValue(t, db, "cart", "old")
	return db, committed
}

func TestWhoeverSeesAnExpirySeesTheTransactionsThatCommittedBeforeIt(t *testing.T) {
	check := func(t *testing.T, r siftdb.Reader) {
		requireAbsent(t, r, "session")
		requireValue(t, r, "cart", "new")
	}
	for name, read := range map[string]func(*testing.T, *siftdb.DB){
		"Get":      func(t *testing.T, db *siftdb.DB) { check(t, db) },
		"Snapshot": func(t *testing.T, db *siftdb.DB) { check(t, db.Snapshot()) },
		"Begin":    func(t *testing.T, db *siftdb.DB) { check(t, db.Begin()) },
		"Update": func(t *testing.T, db *siftdb.DB) {
			require.NoError(t, db.Update(t.Context(), func(tx *siftdb.Tx) error { check(t, tx); return nil }))
		},
		"MultiGet": func(t *testing.T, db *siftdb.DB) {
			values, err := db.MultiGet([][]byte{[]byte("cart"), []byte("session")})
			require.NoError(t, err)
			require.Equal(t, [][]byte{[]byte("new"), nil}, values)
		},
		"Scan": func(t *testing.T, db *siftdb.DB) {
			require.NoError(t, db.Scan(siftdb.Range{}, func(key, value []byte) error {
				require.Equal(t, "cart=new", fmt.Sprintf("%s=%s", key, value))
				return nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, committed := commitAcrossExpiry(t, nil)
				read(t, db)
				require.NoError(t, committed())
			})
		})
	}
}

func TestAReaderThatWaitsForACommitGoesOnIfItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, committed := commitAcrossExpiry(t, syscall.EIO)
		requireAbsent(t, db, "session")
		requireValue(t, db, "cart", "old")
		require.ErrorIs(t, committed(), siftdb.ErrFailed)
	})
}

const serialKeys = 4

// A serialState is the store in a serial order of transactions. Its time moves
// only when a transaction finds a value expired.
type serialState struct {
	items [serialKeys]item
	now   time.Time
}

// A transaction is what one transaction read, where "" is absent, and what it then wrote.
type transaction struct {
	reads  map[int]string
	writes map[int]item
}

var serialOrder = porcupine.Model{
	Init: func() any { return serialState{} },
	Step: func(state, input, _ any) (bool, any) {
		s, tx := state.(serialState), input.(transaction)
		for k, value := range tx.reads {
			if value == "" && s.items[k].expiry.After(s.now) {
				s.now = s.items[k].expiry
			}
		}
		for k, value := range tx.reads {
			stored := s.items[k]
			if !stored.expiry.IsZero() && !stored.expiry.After(s.now) {
				stored.value = ""
			}
			if value != stored.value {
				return false, nil
			}
		}
		for k, written := range tx.writes {
			s.items[k] = written
		}
		return true, s
	},
}

// runRandom reads some keys, pauses, and usually writes one, with or without an expiry.
func runRandom(db *siftdb.DB, r *rand.Rand) (transaction, error) {
	done, tx := transaction{map[int]string{}, map[int]item{}}, db.Begin()
	for range 1 + r.IntN(2) {
		k := r.IntN(serialKeys)
		value, _ := tx.Get(key(k)) // an error shows as an absent value, which the check refuses
		done.reads[k] = string(value)
	}
	time.Sleep(time.Duration(r.IntN(30)) * time.Millisecond)
	if r.IntN(3) == 0 {
		return done, tx.Commit()
	}
	k, written := r.IntN(serialKeys), item{value: fmt.Sprint(r.Uint64())}
	if k%2 == 0 {
		written.expiry = time.Now().Add(time.Duration(1+r.IntN(40)) * time.Millisecond)
	}
	done.writes[k] = written
	return done, errors.Join(tx.PutUntil(key(k), []byte(written.value), written.expiry), tx.Commit())
}

func TestTransactionsOnExpiringValuesAreSerializable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, siftdb.Options{MemtableSize: 1 << 10})
		var clock, conflicts atomic.Int64
		var clients sync.WaitGroup
		histories := make([][]porcupine.Operation, 3)
		for client := range histories {
			clients.Go(func() {
				r := rand.New(rand.NewPCG(uint64(client), 0))
				for range 1500 {
					began := clock.Add(1)
					if done, err := runRandom(db, r); err == nil {
						histories[client] = append(histories[client], porcupine.Operation{Input: done, Call: began, Return: clock.Add(1)})
					} else if assert.ErrorIs(t, err, siftdb.ErrConflict) {
						conflicts.Add(1)
					}
				}
			})
		}
		clients.Wait()
		require.InDelta(t, 1000, conflicts.Load(), 700, "the test needs both commits and conflicts")
		require.True(t, porcupine.CheckOperations(serialOrder, slices.Concat(histories...)))
	})
}
