package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

var counter = []byte("counter")

func TestAddTakesOnlyCanonicalIntegersAndSumsThatFit(t *testing.T) {
	db := open(t, siftdb.Options{})
	for _, c := range []struct {
		value string
		delta int64
		want  string // empty for ErrNotCounter
	}{
		{"0", 0, "0"}, {"5", -7, "-2"}, {"-1", math.MinInt64 + 1, "-9223372036854775808"}, {"9223372036854775806", 1, "9223372036854775807"},
		{"9223372036854775807", 1, ""}, {"-1", math.MinInt64, ""}, {"9223372036854775808", -1, ""},
		{"", 1, ""}, {"+1", 1, ""}, {"01", 1, ""}, {"-0", 1, ""}, {" 1", 1, ""}, {"1\n", 1, ""}, {"1.0", 1, ""}, {"1_000", 1, ""},
	} {
		put(t, db, string(counter), c.value)
		if sum, err := db.Add(counter, c.delta); c.want == "" {
			require.ErrorIs(t, err, siftdb.ErrNotCounter, "%q", c.value)
			requireValue(t, db, string(counter), c.value)
		} else {
			require.NoError(t, err)
			require.Equal(t, c.want, fmt.Sprint(sum))
			requireValue(t, db, string(counter), c.want)
		}
	}
}

func TestATransactionOutlivesErrNotCounterButNoOtherErrorOfAdd(t *testing.T) {
	db := open(t, siftdb.Options{})
	put(t, db, "text", "text")
	for key, want := range map[string]error{"text": nil, "": siftdb.ErrEmptyKey} {
		require.ErrorIs(t, db.Update(t.Context(), func(tx *siftdb.Tx) error {
			_, err := tx.Add([]byte(key), 1)
			require.Error(t, err)
			_, _ = tx.Add(counter, 1)
			return nil
		}), want)
	}
	requireValue(t, db, string(counter), "1")
}

func TestAddCountsAsARead(t *testing.T) {
	db := open(t, siftdb.Options{})
	tx := db.Begin()
	_, txErr := tx.Add(counter, 1)
	_, dbErr := db.Add(counter, 10)
	require.NoError(t, errors.Join(txErr, dbErr))
	require.ErrorIs(t, tx.Commit(), siftdb.ErrConflict)
}

func TestWritersOfOneCounterShareSyncs(t *testing.T) {
	const writers, each = 32, 50
	for name, increment := range map[string]func(*siftdb.DB) (int64, error){
		"Add": func(db *siftdb.DB) (int64, error) { return db.Add(counter, 1) },
		"Update": func(db *siftdb.DB) (sum int64, _ error) {
			err := db.Update(context.Background(), func(tx *siftdb.Tx) error {
				text, _ := tx.Get(counter)
				sum, _ = strconv.ParseInt("0"+string(text), 10, 64)
				sum++
				return tx.Put(counter, strconv.AppendInt(nil, sum, 10))
			})
			return sum, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, disk := openWithSlowSyncs(t, siftdb.Synced)
				var all sync.WaitGroup
				var sums sync.Map
				for range writers {
					all.Go(func() {
						for range each {
							sum, err := increment(db)
							_, repeated := sums.LoadOrStore(sum, true)
							assert.True(t, err == nil && !repeated, "%d, %v", sum, err)
						}
					})
				}
				all.Wait()
				requireValue(t, db, string(counter), fmt.Sprint(writers*each))
				require.LessOrEqual(t, disk.Syncs.Load(), int64(writers*each/10))
			})
		})
	}
}

// The commits overlap, so at the expiry some that read the counter are still waiting for their sync.
func TestABusyCounterStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _ := openWithSlowSyncs(t, siftdb.Synced)
		expiry := time.Now().Add(20 * syncTime)
		require.NoError(t, db.PutUntil(counter, []byte("1000000"), expiry))
		var all sync.WaitGroup
		for i := range 4 {
			all.Go(func() {
				time.Sleep(time.Duration(i) * syncTime / 3)
				for time.Now().Before(expiry.Add(20 * syncTime)) {
					late := !time.Now().Before(expiry)
					sum, err := db.Add(counter, 1)
					assert.NoError(t, err)
					assert.False(t, late && sum > 1000000, "%v after the expiry", time.Since(expiry))
				}
			})
		}
		all.Wait()
	})
}
