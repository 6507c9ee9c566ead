package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

// This is the model test with many dead keys in a row, so that most scans use or
// extend the ranges that earlier ones have found dead.
func TestScansOverDeadKeysAgreeWithAMap(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newModelTest(t, uint64(seed)<<32, new(harness.Coverage))
				for range 1000 {
					switch n := m.IntN(100); {
					case n < 8:
						m.killKeys(m.db, m.state)
					case n < 12:
						m.killKeysInATransaction()
					case n < 25:
						m.checkWhole(m.present())
					case n < 30:
						m.openOrCloseAReader()
					case n < 33:
						time.Sleep(time.Duration(m.IntN(100)) * time.Millisecond)
					default:
						m.step()
					}
				}
			})
		})
	}
}

// killKeys deletes most keys of a random range one by one, or makes them expire soon.
func (m *modelTest) killKeys(w siftdb.Writer, s state) {
	expire := m.IntN(3) == 0
	for _, key := range (modelReader{state: s, now: time.Now()}).keys(m.span()) {
		switch ttl := time.Duration(1+m.IntN(200)) * time.Millisecond; {
		case m.IntN(30) == 0:
		case expire:
			expiry := time.Now().Add(ttl + time.Millisecond - 1).Truncate(time.Millisecond)
			if m.accepted(w.PutTTL([]byte(key), nil, ttl)) {
				s[key] = item{"", expiry}
			}
		case m.accepted(w.Delete([]byte(key))):
			delete(s, key)
		}
	}
}

// killKeysInATransaction checks that no one else sees what a discarded transaction found dead.
func (m *modelTest) killKeysInATransaction() {
	tx := m.db.Begin()
	defer tx.Discard()
	own := modelReader{tx, maps.Clone(m.state), time.Now()}
	for range 4 {
		switch r := m.span(); m.IntN(4) {
		case 0:
			m.deleteRange(tx, own.state, r)
		case 1:
			m.write(tx, own.state)
			m.write(m.db, m.state)
		default:
			m.killKeys(tx, own.state)
		}
		m.check(own)
		m.checkWhole(own)
	}
	m.checkWhole(m.present())
}

func TestConcurrentWorkersTakeAQueuesJobsInOrder(t *testing.T) {
	const jobs, workers = 2000, 4
	db := open(t, siftdb.Options{MemtableSize: 16 << 10, Durability: siftdb.Buffered})
	load(t, db, ascending(jobs), 10)
	put(t, db, "taken", "0")
	takeOne := func(tx *siftdb.Tx) error {
		it := tx.NewIterator(siftdb.Range{})
		defer it.Close()
		count, err := tx.Get([]byte("taken"))
		taken, _ := strconv.Atoi(string(count))
		if err != nil || !it.First() || !bytes.Equal(it.Key(), key(taken)) {
			return errors.Join(err, fmt.Errorf("at %q after %d jobs", it.Key(), taken))
		}
		return errors.Join(tx.Delete(it.Key()), tx.Put([]byte("taken"), fmt.Append(nil, taken+1)))
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for range jobs / workers {
				if !assert.NoError(t, db.Update(t.Context(), takeOne)) {
					return
				}
			}
		})
	}
	running.Wait()
	require.Equal(t, []string{"taken"}, scanKeys(t, db, siftdb.Range{}))
}
