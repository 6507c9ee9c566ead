package siftdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/vfs"
)

// These tests are inside the package because only from here can a scan's steps be counted.

const queueRounds = 5000

// A stepCounter counts the dead keys that its seeks visit.
type stepCounter struct {
	*DB
	t            testing.TB
	seeks, steps int
}

// countSteps fails if the test's seeks visit more than perSeek dead keys on average.
func countSteps(t *testing.T, perSeek int, test func(*stepCounter)) {
	for _, size := range []int64{32 << 10, 0} {
		t.Run(fmt.Sprint("memtable=", size), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db, err := Open("store", &Options{FS: vfs.NewMem(), MemtableSize: size, Durability: Buffered})
				require.NoError(t, err)
				defer db.Close()
				defer db.Snapshot().Close() // keeps compaction from dropping the tombstones
				c := &stepCounter{DB: db, t: t}
				test(c)
				require.Less(t, c.steps, perSeek*c.seeks)
			})
		})
	}
}

func job(queue, n int) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(make([]byte, 0, 12), uint32(queue)), uint64(n))
}

func (c *stepCounter) check(err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}

// seek checks where move takes a new iterator over span.
func (c *stepCounter) seek(r *reader, span Range, move func(*Iterator) bool, want []byte) {
	it := r.NewIterator(span)
	if move(it); string(it.Key()) != string(want) {
		c.t.Fatalf("at %q, where %q was due", it.Key(), want)
	}
	c.seeks, c.steps = c.seeks+1, c.steps+it.scan.DeadKeys
	c.check(it.Close())
}

func (c *stepCounter) first(r *reader, want []byte) { c.seek(r, Range{}, (*Iterator).First, want) }

func (c *stepCounter) fill(count int) {
	for i := range count {
		c.check(c.Put(job(0, i), nil))
	}
}

func TestAQueueDoesNotStepOverItsFinishedJobs(t *testing.T) {
	for _, backlog := range []int{0, 2 * queueRounds} {
		countSteps(t, 10, func(c *stepCounter) {
			c.fill(backlog)
			for i := range queueRounds {
				c.check(c.Put(job(0, backlog+i), nil))
				c.first(&c.reader, job(0, i))
				c.check(c.Delete(job(0, i)))
			}
		})
	}
}

func TestAStackDoesNotStepOverItsFinishedJobs(t *testing.T) {
	countSteps(t, 15, func(c *stepCounter) {
		c.fill(queueRounds)
		for i := range queueRounds {
			c.check(c.Put(job(0, queueRounds+i), nil))
			for _, top := range [][]byte{job(0, queueRounds+i), job(0, queueRounds-1-i)} {
				c.seek(&c.reader, Range{}, (*Iterator).Last, top)
				c.check(c.Delete(top))
			}
		}
	})
}

func TestManyQueuesEachSkipTheirOwnFinishedJobs(t *testing.T) {
	countSteps(t, 15, func(c *stepCounter) {
		for i := range 100 {
			for queue := range 200 {
				c.check(c.Put(job(queue, i), nil))
				c.seek(&c.reader, Prefix(job(queue, i)[:4]), (*Iterator).First, job(queue, i))
				c.check(c.Delete(job(queue, i)))
			}
		}
	})
}

func TestAPriorityQueueFindsJobsAmongFinishedOnes(t *testing.T) {
	countSteps(t, 20, func(c *stepCounter) {
		random := rand.New(rand.NewPCG(1, 2))
		for range queueRounds {
			urgent, later := job(0, random.IntN(1e9)), job(1, random.IntN(1e9))
			c.check(c.Put(later, nil))
			c.check(c.Put(urgent, nil))
			for _, next := range [][]byte{urgent, later} {
				c.first(&c.reader, next)
				c.check(c.Delete(next))
			}
		}
	})
}

func TestScansDoNotStepOverExpiredKeysAgain(t *testing.T) {
	countSteps(t, 10, func(c *stepCounter) {
		for i := range queueRounds {
			c.check(c.PutTTL(job(0, i), nil, time.Duration(i+1)*time.Millisecond))
		}
		early := c.Snapshot()
		defer early.Close()
		for i := range queueRounds {
			c.first(&c.reader, job(0, i))
			time.Sleep(time.Millisecond)
		}
		c.first(&early.reader, job(0, 0))
	})
}

func TestAnOlderIteratorSeesAValueThatHasSinceExpiredAndBeenDropped(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		for key := 'a'; key <= 'z'; key++ {
			s.put(string(key), time.Second)
		}
		early := s.NewIterator(Range{})
		defer early.Close()
		time.Sleep(time.Minute)
		require.NoError(t, s.Compact(s.t.Context(), Range{}))
		for key := byte('A'); key <= 'Z'; key++ {
			require.NoError(t, s.Delete([]byte{key}))
		}
		s.requireLive(&s.reader, "")
		require.True(t, early.First())
	})
}

func TestScansAgreeWithGetsAboutExpiredKeysAfterTheClockStepsBack(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		s.requireLive(&s.reader, "")
		for key := 'a'; key <= 'm'; key++ { // after the clock's last new reading
			s.put(string(key), -time.Second)
		}
		s.requireLive(&s.reader, "")
		s.step(-time.Minute)
		s.requireLive(&s.reader, "")
		earlier := privateAPI{}.SnapshotAt(s.DB, time.Now().Add(-time.Minute))
		defer earlier.Close()
		s.requireLive(&earlier.reader, "abcdefghijklm")
	})
}

func TestTransactionsShareWhatTheyFindDead(t *testing.T) {
	countSteps(t, 15, func(c *stepCounter) {
		c.fill(queueRounds + 1)
		for i := range queueRounds {
			tx := c.Begin()
			c.check(c.Put(job(1, i), nil))
			c.first(&c.reader, job(0, i)) // finds ranges that are too new for tx
			c.check(tx.Delete(job(0, i)))
			c.first(&tx.reader, job(0, i+1))
			c.check(tx.Commit())
		}
	})
}

func TestATransactionDoesNotStepOverItsOwnDeletionsAgain(t *testing.T) {
	countSteps(t, 10, func(c *stepCounter) {
		c.fill(queueRounds)
		tx := c.Begin()
		defer tx.Discard()
		for i := range queueRounds {
			c.first(&tx.reader, job(0, i))
			c.check(tx.Delete(job(0, i)))
		}
		c.first(&c.reader, job(0, 0))
	})
}

func TestWhatATransactionSkipsOfItsOwnDeletionsStaysLiveForOthers(t *testing.T) {
	withSteppedStore(t, func(s steppedStore) {
		c := &stepCounter{DB: s.DB, t: t}
		for i := range 20 {
			c.check(errors.Join(c.Put(job(0, i), nil), c.Delete(job(1, i))))
		}
		tx := c.Begin()
		defer tx.Discard()
		for i := range 20 {
			c.check(tx.Delete(job(0, i)))
		}
		c.seek(&tx.reader, Range{End: job(1, 0)}, (*Iterator).First, nil)
		c.first(&tx.reader, nil)
		c.first(&c.reader, job(0, 0))
	})
}

func TestARangeDeletionBesideItsKeysIsSkippedAtOnce(t *testing.T) {
	countSteps(t, 3, func(c *stepCounter) {
		c.fill(queueRounds)
		defer c.Snapshot().Close()
		c.check(c.DeleteRange(Range{End: job(0, queueRounds-1)}))
		c.first(&c.reader, job(0, queueRounds-1))
		c.check(c.Put(job(1, 0), nil))
		c.check(c.Flush())
		for range queueRounds {
			c.first(&c.reader, job(0, queueRounds-1))
		}
	})
}

func TestASnapshotStepsOverNewerKeysOnlyOnce(t *testing.T) {
	countSteps(t, 10, func(c *stepCounter) {
		c.check(c.Put(job(1, 0), nil))
		old := c.Snapshot()
		defer old.Close()
		c.fill(queueRounds)
		for i := range queueRounds {
			c.first(&c.reader, job(0, i))
			c.check(c.Delete(job(0, i)))
			c.first(&old.reader, job(1, 0))
		}
	})
}

// One operation is a Put, a First on a new iterator, and a Delete.
func BenchmarkQueue(b *testing.B) {
	for _, shape := range []struct{ queues, backlog int }{{1, 0}, {1, 2_000_000}, {500, 100}} {
		b.Run(fmt.Sprintf("%d with a backlog of %d", shape.queues, shape.backlog), func(b *testing.B) {
			db, err := Open(b.TempDir(), &Options{Durability: Buffered})
			require.NoError(b, err)
			defer db.Close()
			c, value := &stepCounter{DB: db, t: b}, make([]byte, 100)
			for i := range shape.queues * shape.backlog {
				c.check(c.Put(job(i%shape.queues, i/shape.queues), value))
			}
			for i := 0; b.Loop(); i++ {
				head := job(i%shape.queues, i/shape.queues)
				c.check(c.Put(job(i%shape.queues, i/shape.queues+shape.backlog), value))
				c.seek(&c.reader, Prefix(head[:4]), (*Iterator).First, head)
				c.check(c.Delete(head))
			}
			b.ReportMetric(float64(c.steps)/float64(c.seeks), "steps/op")
		})
	}
}
