package snapshot

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

func newList() *List { return &List{Clock: Clock{Source: new(atomic.Int64)}} }

// takeAt takes s once the write seq is committed and the clock shows now.
func takeAt(l *List, seq uint64, now int64, s *Snapshot) *Snapshot {
	l.Committed.Store(seq)
	l.Clock.Source.Store(now)
	l.Acquire(s)
	return s
}

func expiring(seq uint64, expiry int64) *entry.Version {
	return &entry.Version{Kind: entry.Expiring, Seq: seq, Expiry: expiry}
}

func TestAValueHasExpiredIfAnyReadingSinceItsWriteReachedItsExpiry(t *testing.T) {
	const steps, times = 50, 1000
	l, random := newList(), rand.New(rand.NewPCG(1, 2))
	var latest []int64 // for each write, the latest time that was read after it
	for range steps {
		l.Committed.Add(1)
		now := 1 + random.Int64N(times)
		l.Clock.Source.Store(now)
		latest = append(latest, 0)
		reading := l.Now()
		for i := range latest {
			latest[i] = max(latest[i], now)
			require.True(t, reading.Expired(expiring(uint64(i+1), latest[i])))
			require.False(t, reading.Expired(expiring(uint64(i+1), latest[i]+1)))
		}
	}
	l.Clock.Source.Store(times + 1)
	l.Now()
	require.Equal(t, []manifest.Reading{{Seq: steps, Time: times + 1}}, l.Clock.Readings())
}

func TestRestoredReadingsApplyToNoWriteAfterTheLastOne(t *testing.T) {
	l := newList()
	l.Clock.Restore([]manifest.Reading{{Seq: 9, Time: 100}}, 5)
	require.True(t, l.Clock.Tentative().Expired(expiring(5, 100)))
	require.False(t, l.Clock.Tentative().Expired(expiring(6, 100)))
}

func TestReadersAreInOrderThoughAnEarlierSnapshotIsAhead(t *testing.T) {
	l := newList()
	l.Ordered.Store(8)
	ahead := takeAt(l, 3, 10, &Snapshot{Ahead: true, Transaction: true})
	takeAt(l, 5, 20, new(Snapshot))
	readers := l.Readers()
	require.Equal(t, []uint64{5, 8}, readers.Snapshots())
	require.EqualValues(t, 8, readers.OldestTransaction())
	before, after := readers.Around(6)
	require.Equal(t, []uint64{5, 8}, []uint64{before, after})
	require.False(t, readers.AllSeeExpired(expiring(4, 15)))

	l.Release(ahead)
	readers = l.Readers()
	require.True(t, readers.AllSeeExpired(expiring(4, 15)))
}

func TestAReaderThatSeesAnExpiryWaitsForEarlierCommitsAndRefusesLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newList()
		tx := takeAt(l, 1, 10, &Snapshot{Transaction: true})
		done, err := l.Clock.CommitBefore(tx.SeqBeforeTime, 20)
		require.NoError(t, err)
		require.EqualValues(t, 1, takeAt(l, 1, 19, new(Snapshot)).Seq)

		late := make(chan *Snapshot)
		go func() { late <- takeAt(l, 1, 20, new(Snapshot)) }()
		synctest.Wait()
		l.Committed.Store(2)
		done()
		require.EqualValues(t, 2, (<-late).Seq)

		_, err = l.Clock.CommitBefore(tx.SeqBeforeTime, 20)
		require.ErrorIs(t, err, base.ErrConflict)
	})
}
