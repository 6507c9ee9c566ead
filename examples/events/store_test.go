package main

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

var (
	key                      = bytes.Repeat([]byte{7}, 32)
	orders, order, neighbour = series{1, "orders"}, series{1, "order"}, series{2, "orders"}
	noon, nextDay            = start.Add(day / 2), start.Add(day)
)

// filled returns a store with a few events, and their totals.
func filled(t *testing.T, dir string) *siftdb.DB {
	db, err := open(dir, key)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // the test may have closed it
	require.NoError(t, record(db, []event{{orders, nextDay, 4}, {orders, start, 1}, {orders, noon, 2}, {order, noon, 8}, {neighbour, nextDay, 16}}))
	require.NoError(t, replaceTotals(t.Context(), db))
	return db
}

func rows(t *testing.T, db *siftdb.DB, table string, s series) []event {
	found, err := window(db, table, s, start, end)
	require.NoError(t, err)
	return found
}

func TestAWindowHoldsOnlyItsSeriesAndTimes(t *testing.T) {
	db := filled(t, t.TempDir())
	found, err := window(db, eventTable, orders, start, nextDay)
	require.NoError(t, err)
	assert.Equal(t, []event{{orders, start, 1}, {orders, noon, 2}}, found)

	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	before := db.Stats().RangeSkips
	found, err = window(db, eventTable, orders, start.Add(5*time.Hour), start.Add(6*time.Hour))
	require.NoError(t, err)
	assert.Empty(t, found)
	assert.Greater(t, db.Stats().RangeSkips, before)
}

func TestTheTotalsAreReplacedWholeOrNotAtAll(t *testing.T) {
	db := filled(t, t.TempDir())
	require.NoError(t, db.Delete(orders.key(eventTable, nextDay)))
	require.NoError(t, record(db, []event{{orders, noon.Add(time.Second), 32}}))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, replaceTotals(cancelled, db), context.Canceled)
	assert.Equal(t, []event{{orders, start, 3}, {orders, nextDay, 4}}, rows(t, db, totalTable, orders))

	require.NoError(t, replaceTotals(t.Context(), db))
	assert.Equal(t, []event{{orders, start, 35}}, rows(t, db, totalTable, orders))
	assert.Equal(t, []event{{order, start, 8}}, rows(t, db, totalTable, order))
	assert.Equal(t, []event{{neighbour, nextDay, 16}}, rows(t, db, totalTable, neighbour))
}

func TestErasingATenantLeavesOnlyTheOthersInTheFiles(t *testing.T) {
	db := filled(t, t.TempDir())
	require.NoError(t, erase(t.Context(), db, orders.tenant))
	for _, table := range []string{eventTable, totalTable} {
		assert.Empty(t, rows(t, db, table, orders))
		assert.Empty(t, rows(t, db, table, order))
		assert.Equal(t, []event{{neighbour, nextDay, 16}}, rows(t, db, table, neighbour))
	}
	var stored uint64
	for _, level := range db.Stats().Levels {
		stored += level.Keys
	}
	assert.EqualValues(t, 2, stored)
}

func TestTheStoreOpensOnlyWithItsKey(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, filled(t, dir).Close())
	_, err := open(dir, nil)
	require.ErrorIs(t, err, siftdb.ErrKey)
}
