package crash

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

var diskMegabytes = flag.Int64("disk", 40, "the megabytes of the disk that a store with the default sizes fills")

// A death is a way in which half of a store's keys die. Each key lies in one of ten buckets.
type death struct {
	name    string
	expires bool
	dies    func(i int) bool
	kill    func(s *bucketStore) error
}

func even(i int) bool { return i%2 == 0 }

var deaths = []death{
	{"half expire", true, func(i int) bool { return even(i / buckets) }, nil},
	{"all expire", true, func(int) bool { return true }, nil},
	{"single deletions", false, func(i int) bool { return even(i / buckets) }, func(s *bucketStore) error {
		for i := range s.count {
			if !s.dies(i) {
				continue
			}
			if err := s.bucket(i).Delete(s.keyOf(i)); err != nil {
				return fmt.Errorf("key %d of %d: %w", i, s.count, err)
			}
		}
		return nil
	}},
	{"dropped buckets", false, even, func(s *bucketStore) error {
		for i := 0; i < buckets; i += 2 {
			if err := s.bucket(i).DeleteAll(); err != nil {
				return err
			}
		}
		return nil
	}},
}

const buckets = 10

// A bucketStore has the default sizes, and keys in ten buckets.
type bucketStore struct {
	death
	db         *siftdb.DB
	keyOf      func(int) []byte
	valueBytes int
	count      int // of the keys that it accepted before they died
}

func (s *bucketStore) bucket(i int) siftdb.ReadWriter { return s.db.Bucket(fmt.Sprint(i % buckets)) }

func (s *bucketStore) value(i int) []byte {
	value := make([]byte, s.valueBytes)
	_, _ = rand.NewChaCha8([32]byte(bytes.Repeat(inOrder(i), 4))).Read(value)
	return value
}

// fill writes until a write is refused, or there are this many keys.
func (s *bucketStore) fill(t *testing.T, limit int) {
	for ; s.count < limit; s.count++ {
		i, err := s.count, error(nil)
		if s.expires && s.dies(i) {
			err = s.bucket(i).PutTTL(s.keyOf(i), s.value(i), time.Hour)
		} else {
			err = s.bucket(i).Put(s.keyOf(i), s.value(i))
		}
		if err != nil {
			require.ErrorIs(t, err, syscall.ENOSPC)
			return
		}
	}
}

func TestAFullDiskRecoversHoweverItsDataDies(t *testing.T) {
	run := 0
	for _, d := range deaths {
		for _, valueBytes := range []int{200, 1000, 64 << 10} {
			for order, keyOf := range []func(int) []byte{inOrder, scattered} {
				for _, byAnother := range []bool{false, true} {
					if run++; run%*stride != 0 {
						continue
					}
					name := fmt.Sprintf("%s, values of %d, scattered %t, filled by another %t", d.name, valueBytes, order == 1, byAnother)
					t.Run(name, func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) {
							requireRecoveryFrom(t, &bucketStore{death: d, keyOf: keyOf, valueBytes: valueBytes}, byAnother)
						})
					})
				}
			}
		}
	}
}

func requireRecoveryFrom(t *testing.T, s *bucketStore, filledByAnother bool) {
	diskBytes := *diskMegabytes * 1e6
	disk, fitting := smalldisk.New(vfs.NewMem(), diskBytes), int(diskBytes)/(s.valueBytes+20)
	s.db = open(t, siftdb.Options{FS: disk, Durability: siftdb.Written})
	if filledByAnother { // with a sealed memtable's worth in tables, and nearly as much in the log
		disk.Grow(100 * diskBytes)
		s.fill(t, fitting*3/4)
		synctest.Wait()
		disk.TakeTheRest()
	} else {
		s.fill(t, 2*fitting)
		require.Greater(t, s.count, fitting*8/10, "the store must be able to use most of its disk")
	}
	full := disk.Used()

	if s.expires {
		time.Sleep(time.Hour)
	} else {
		require.NoError(t, s.kill(s))
	}
	time.Sleep(retryWait)
	synctest.Wait()
	require.Less(t, disk.Used(), full*7/10, "the space returns with no further call")

	for i := range s.count {
		value, err := s.bucket(i).Get(s.keyOf(i))
		if s.dies(i) {
			require.ErrorIs(t, err, siftdb.ErrNotFound)
		} else if err != nil || !bytes.Equal(s.value(i), value) {
			t.Fatalf("key %d has a wrong value, or the error %v", i, err)
		}
	}
	wanted := s.count + s.count/3
	s.fill(t, wanted)
	require.Equal(t, wanted, s.count, "writes resume")
	require.NoError(t, s.db.Verify(t.Context()))
}
