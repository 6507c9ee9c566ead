package diskbloom

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

func TestAnUnknownVersionIsRefusedAndNothingIsDeleted(t *testing.T) {
	db := openStore(t)
	fill(t, db, "f", Params{FirstCapacity: 10, Rate: 0.01, Tightening: 0.5}, 5)
	header := open(t, db, "f").encode(nil)
	header[len(magic)]++
	require.NoError(t, db.Put(appendHeaderKey(nil, []byte("f")), header))
	before := dump(t, db)
	assert.ErrorIs(t, new(GarbageCollector).Load(db), siftdb.ErrVersion)
	assert.Equal(t, before, dump(t, db))
}

func TestTwoFiltersWithTheSamePagesAreRefused(t *testing.T) {
	db := openStore(t)
	fill(t, db, "f", Params{FirstCapacity: 10, Rate: 0.01, Tightening: 0.5}, 5)
	require.NoError(t, db.Put(appendHeaderKey(nil, []byte("g")), open(t, db, "f").encode(nil)))
	assert.ErrorContains(t, new(GarbageCollector).Load(db), `"f" and "g" have the same pages`)
}

func TestOnlyOrphanedPagesAreDeleted(t *testing.T) {
	db, want := openStore(t), openStore(t)
	p := Params{FirstCapacity: 1000, Rate: 0.01, Tightening: 0.5}
	for i, kept := range []bool{false, false, true, false, true, true, false} {
		name := fmt.Sprint("f", i)
		fill(t, db, name, p, 10+i)
		if kept {
			fill(t, want, name, p, 10+i)
		} else {
			require.NoError(t, db.Delete(appendHeaderKey(nil, []byte(name))))
		}
	}
	collect(t, db, load(t, db))
	assert.Equal(t, dump(t, want), dump(t, db))
}

func expireIn(t *testing.T, v *View, name string, ttl time.Duration) {
	f, err := v.Open([]byte(name))
	require.NoError(t, err)
	require.NoError(t, f.SetExpiry(time.Now().Add(ttl)))
}

func TestAnExpiryOrARenameThatNeverCommittedDeletesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openStore(t)
		fill(t, db, "f", Params{FirstCapacity: 10, Rate: 0.01, Tightening: 0.5}, 5)
		before, gc, v := dump(t, db), load(t, db), viewOf(db)
		expireIn(t, v, "f", time.Second)
		require.NoError(t, v.current.Rename([]byte("g")))
		v.store.Close()

		time.Sleep(time.Hour)
		collect(t, db, gc)
		assert.Equal(t, before, dump(t, db))
	})
}

func TestACollectedFilterDoesNotComeBackIfTheClockStepsBack(t *testing.T) {
	for _, restart := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			db, began := openStore(t), time.Now()
			fill(t, db, "f", Params{FirstCapacity: 10, Rate: 0.01, Tightening: 0.5}, 5)
			gc := load(t, db)
			change(t, db, gc, func(v *View) { expireIn(t, v, "f", time.Second) })
			time.Sleep(time.Hour)
			if restart {
				gc = load(t, db)
			}
			collect(t, db, gc)
			earlier := private.API.SnapshotAt(db, began)
			defer earlier.Close()
			require.NoError(t, earlier.Scan(siftdb.Range{}, func(key, _ []byte) error { return fmt.Errorf("%q is left", key) }))
			assert.Zero(t, gc.Len())
		})
	}
}

func TestAnExpiredStringDoesNotComeBackBesideAFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, began := openStore(t), time.Now()
		require.NoError(t, db.PutTTL([]byte("f"), nil, time.Second))
		time.Sleep(time.Hour)
		fill(t, db, "f", Params{FirstCapacity: 10, Rate: 0.01, Tightening: 0.5}, 5)
		earlier := private.API.SnapshotAt(db, began)
		defer earlier.Close()
		_, err := earlier.Get([]byte("f"))
		assert.ErrorIs(t, err, siftdb.ErrNotFound)
	})
}
