package store

import (
	"flag"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

var modelSeeds = flag.Int("seeds", testsize.Pick(2, 12), "how many seeds the model test runs")

// optionSets are the options from which the model test picks one at random for each Open.
var optionSets = []siftdb.Options{
	{MemtableSize: 4 << 10, LargeValueSize: 4096},
	{MemtableSize: 2 << 10, LargeValueSize: 1, MaxOpenFiles: 3},
	{MemtableSize: 8 << 10, LargeValueSize: 60, CacheSize: 20 << 10, Filter: &siftdb.FilterOptions{RangeBitsPerKey: 64}},
	{MemtableSize: 4 << 10, Durability: siftdb.Buffered, CacheSize: -1, MaxOpenFiles: 2, Compression: siftdb.Zstd},
	{MemtableSize: 1 << 10, Durability: siftdb.Written, CacheSize: 20 << 10, Filter: &siftdb.FilterOptions{Prefix: siftdb.FixedPrefix(2)}},
	{MemtableSize: 8 << 10, LargeValueSize: -1, Compression: siftdb.NoCompression, Filter: &siftdb.FilterOptions{Disabled: true}},
	{MemtableSize: 2 << 10, Compression: siftdb.Snappy, Filter: &siftdb.FilterOptions{BitsPerKey: 2, RangeBitsPerKey: 16, Uniform: true, Prefix: siftdb.PrefixThrough('/', 1)}},
	{MemtableSize: 64 << 10, CacheSize: 40 << 10, Filter: &siftdb.FilterOptions{BitsPerKey: 24, RangeBitsPerKey: 9}},
	{MemtableSize: 64 << 10, Filter: &siftdb.FilterOptions{Kind: siftdb.Ribbon, BitsPerKey: 7, Prefix: siftdb.FixedPrefix(4)}},
	{MemtableSize: 2 << 10, Durability: siftdb.Buffered, Cache: siftdb.NewCache(48 << 10)}, // one cache for all opens and seeds
	{MemtableSize: 2 << 10, MemoryLimit: 14 << 10, LargeValueSize: 60, Filter: &siftdb.FilterOptions{RangeBitsPerKey: 16, Prefix: siftdb.FixedPrefix(2)}},
	{MemoryLimit: 80 << 10, Durability: siftdb.Buffered, Filter: &siftdb.FilterOptions{Kind: siftdb.Ribbon}},
}

// Every third seed moves at random between buckets. The others use the whole store, for which the empty name stands.
func TestStoreAgreesWithAMap(t *testing.T) {
	coverage := new(harness.Coverage)
	coverage.RunSeeds(t, *modelSeeds*3/2, func(t *testing.T, seed uint64) {
		synctest.Test(t, func(t *testing.T) {
			m, buckets := newModelTest(t, seed, coverage), [][]string{awkwardNames, {""}, {""}}[seed%3]
			states := map[string]state{}
			for _, name := range buckets {
				states[name] = state{}
			}
			for i := range testsize.Pick(2000, 3000) {
				if i%20 == 0 {
					m.bucket = buckets[m.IntN(len(buckets))]
					m.state = states[m.bucket]
				}
				m.step()
			}
			m.freeDisk()
			m.reopen()
			for m.bucket, m.state = range states {
				m.checkWhole(m.present())
			}
		})
	})
}

func newModelTest(t *testing.T, seed uint64, coverage *harness.Coverage) *modelTest {
	m := &modelTest{t: t, Rand: rand.New(rand.NewPCG(seed, 0)), coverage: coverage, state: state{}}
	m.disk, m.secret = smalldisk.New(vfs.NewMem(), roomyDiskBytes), int(seed%2)
	m.reopen()
	return m
}

// inBucket returns the view of a bucket of whole, or whole itself if the name is empty.
func inBucket[View comparable](name string, whole View, bucket func(string) View) View {
	if name == "" {
		return whole
	}
	return bucket(name)
}

type item struct {
	value  string
	expiry time.Time
}

type state map[string]item

type modelTest struct {
	*rand.Rand
	t        *testing.T
	coverage *harness.Coverage
	disk     *smalldisk.Disk
	full     bool // another program has taken the disk's free space
	db       *siftdb.DB
	secret   int       // the number of the encryption key
	bucket   string    // in which the next step works
	state    state     // of that bucket
	now      time.Time // if not zero, the time from which write counts a TTL

	// The follower stays open while the writer is reopened, and has a snapshot of an earlier time.
	follower *siftdb.DB
	earlier  modelSnapshot
	// The mirror has taken the commits up to mirrored.
	mirror   *siftdb.DB
	mirrored siftdb.Position
	ingested bool // since then

	snapshots []modelSnapshot
	iterators []*modelIterator
}

type modelSnapshot struct {
	modelReader
	io.Closer
}

func (m *modelTest) view(db *siftdb.DB) siftdb.ReadWriter {
	return inBucket[siftdb.ReadWriter](m.bucket, db, db.Bucket)
}

func (m *modelTest) present() modelReader { return modelReader{m.view(m.db), m.state, time.Now()} }

func (m *modelTest) step() {
	switch n := m.IntN(1000); {
	case n < 340:
		m.write(m.view(m.db), m.state)
	case n < 400:
		m.add(m.present())
	case n < 404:
		m.ingest()
	case n < 424 && !m.full: // a Loader that fails has stored some of its writes
		l := m.db.NewLoader()
		for range m.IntN(60) {
			m.write(inBucket[siftdb.Writer](m.bucket, l, l.Bucket), m.state)
		}
		require.NoError(m.t, l.Close())
	case n < 550:
		m.writeBatch()
	case n < 580:
		m.transact()
	case n < 750:
		m.check(m.present())
	case n < 765:
		m.observe()
	case n < 770:
		m.coverage.LookForEviction(m.db, func() { m.check(m.present()) })
	case n < 860 && len(m.snapshots) > 0:
		m.check(m.snapshots[m.IntN(len(m.snapshots))].modelReader)
	case n < 920 && len(m.iterators) > 0:
		m.iterators[m.IntN(len(m.iterators))].moveRandomly(m)
	case n < 970:
		m.openOrCloseAReader()
	default:
		m.maintain()
	}
	if m.IntN(700) == 0 {
		m.rekey()
	}
	m.changeDisk()
}

func (m *modelTest) openOrCloseAReader() {
	switch n := m.IntN(10); {
	case n < 2:
		s := m.db.Snapshot()
		m.snapshots = append(m.snapshots, modelSnapshot{modelReader{inBucket[siftdb.Reader](m.bucket, s, s.Bucket), maps.Clone(m.state), time.Now()}, s})
	case n < 4:
		m.iterators = append(m.iterators, newModelIterator(modelReader{m.view(m.db), maps.Clone(m.state), time.Now()}, m.span()))
	case n < 7 && len(m.snapshots) > 0:
		i := m.IntN(len(m.snapshots))
		m.checkWhole(m.snapshots[i].modelReader)
		m.coverage.Reach(harness.SnapshotRead)
		require.NoError(m.t, m.snapshots[i].Close())
		m.snapshots = slices.Delete(m.snapshots, i, i+1)
	case len(m.iterators) > 0:
		require.NoError(m.t, m.iterators[0].Close())
		m.iterators = m.iterators[1:]
	}
}

func (m *modelTest) maintain() {
	switch n := m.IntN(20); {
	case n < 8:
		time.Sleep(time.Duration(m.IntN(2000)) * time.Millisecond)
	case n < 11:
		m.accepted(m.db.Flush())
	case n < 14:
		m.accepted(m.db.Settle(m.t.Context()))
		if n == 13 {
			require.NoError(m.t, m.db.Verify(m.t.Context()))
		}
	case n < 15:
		m.accepted(m.db.Compact(m.t.Context(), m.span()))
	case n < 16:
		m.checkpoint()
	default:
		m.reopen()
	}
	m.accepted(m.db.Err())
}

func (m *modelTest) reopen() {
	if m.db != nil {
		m.mustSucceed(m.db.Sync) // or else a full disk may lose Buffered writes
		m.accepted(m.db.Close())
		m.coverage.AddStats(m.db.Stats())
		if m.IntN(3) == 0 && !m.full {
			m.checkRepair()
		}
	}
	opts := m.onDisk(optionSets[m.IntN(len(optionSets))])
	if opts.MemoryLimit == 0 && m.IntN(3) == 0 { // this leaves about a memtable's worth for filters and indexes
		opts.MemoryLimit, opts.CacheSize = 7*opts.MemtableSize, min(opts.CacheSize, 0)
	}
	opts.KeepChanges, opts.Logger = 1<<30, m.coverage.Logger()
	m.db, m.snapshots, m.iterators = nil, nil, nil
	m.mustSucceed(func() (err error) {
		m.db, err = siftdb.Open(dir, &opts)
		return err
	})
	db := m.db
	m.t.Cleanup(func() { _ = db.Close() })
}
