package store

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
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

func TestStoreAgreesWithAMap(t *testing.T) { runModel(t, *modelSeeds, "") }

func TestEachBucketAgreesWithAMapOfItsOwn(t *testing.T) { runModel(t, *modelSeeds/2, awkwardNames...) }

// runModel moves at random between the named buckets. The empty name stands for the whole store.
func runModel(t *testing.T, seeds int, buckets ...string) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, states := &modelTest{t: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), fs: vfs.NewMem()}, map[string]state{}
				for _, name := range buckets {
					states[name] = state{}
				}
				m.secret = seed % 2
				m.reopen()
				for i := range 3000 {
					if i%20 == 0 {
						m.bucket = buckets[m.IntN(len(buckets))]
						m.state = states[m.bucket]
					}
					m.step()
				}
				m.reopen()
				for m.bucket, m.state = range states {
					m.checkWhole(m.present())
				}
			})
		})
	}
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

// A modelReader is a reader of the store, with the state and the time that it must see.
type modelReader struct {
	siftdb.Reader
	state state
	now   time.Time
}

func (m modelReader) get(key string) (string, bool) {
	it, ok := m.state[key]
	return it.value, ok && (it.expiry.IsZero() || m.now.Before(it.expiry))
}

func (m modelReader) keys(r siftdb.Range) (live []string) {
	for key := range m.state {
		if _, ok := m.get(key); ok && within(key, r) {
			live = append(live, key)
		}
	}
	slices.Sort(live)
	return live
}

type modelTest struct {
	*rand.Rand
	t      *testing.T
	fs     vfs.FS
	db     *siftdb.DB
	secret int       // the number of the encryption key
	bucket string    // in which the next step works
	state  state     // of that bucket
	now    time.Time // if not zero, the time from which write counts a TTL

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

func (m *modelTest) key() []byte {
	const alphabet = "\x00/abc\xff"
	key := make([]byte, 1+min(m.IntN(8), 3))
	for i := range key {
		key[i] = alphabet[m.IntN(len(alphabet))]
	}
	if m.IntN(8) == 0 { // long keys with a long common prefix
		key = fmt.Appendf(key[:1], "%s%d", strings.Repeat("-", 20), m.IntN(100))
	}
	return key
}

func (m *modelTest) span() siftdb.Range {
	switch m.IntN(6) {
	case 0:
		return siftdb.Range{Start: m.key()}
	case 1:
		return siftdb.Range{End: m.key()}
	case 2, 3:
		key := m.key()
		return siftdb.Prefix(key[:min(len(key), 1+m.IntN(3))])
	}
	return siftdb.Range{Start: m.key(), End: m.key()}
}

// write makes one random change to both w and s.
func (m *modelTest) write(w siftdb.Writer, s state) {
	key, data := m.key(), strings.Repeat(fmt.Sprint(m.Uint32()), m.IntN(12))
	if m.IntN(200) == 0 {
		data = strings.Repeat(data, 100)
	}
	switch n := m.IntN(1000); {
	case n < 680:
		require.NoError(m.t, w.Put(key, []byte(data)))
		s[string(key)] = item{value: data}
	case n < 800:
		ttl := time.Duration(1+m.IntN(20000)) * time.Millisecond
		// The clock moves while a write is delayed. A TTL counts from the call, and is rounded up to the millisecond.
		s[string(key)] = item{data, cmp.Or(m.now, time.Now()).Add(ttl + time.Millisecond - 1).Truncate(time.Millisecond)}
		require.NoError(m.t, w.PutTTL(key, []byte(data), ttl))
	case n < 980:
		require.NoError(m.t, w.Delete(key))
		delete(s, string(key))
	case n < 999 || m.IntN(4) > 0:
		r := siftdb.Prefix(key[:min(len(key), 2)])
		if m.IntN(20) == 0 {
			r = m.span()
		}
		require.NoError(m.t, w.DeleteRange(r))
		maps.DeleteFunc(s, func(key string, _ item) bool { return within(key, r) })
	default:
		require.NoError(m.t, w.DeleteAll())
		clear(s)
	}
}

func (m *modelTest) step() {
	switch n := m.IntN(1000); {
	case n < 340:
		m.write(m.view(m.db), m.state)
	case n < 400:
		m.add(m.present())
	case n < 420:
		l := m.db.NewLoader()
		for range m.IntN(60) {
			m.write(inBucket[siftdb.Writer](m.bucket, l, l.Bucket), m.state)
		}
		require.NoError(m.t, l.Close())
	case n < 424:
		m.ingest()
	case n < 550:
		var b siftdb.Batch
		for range m.IntN(30) {
			m.write(inBucket[siftdb.Writer](m.bucket, &b, b.Bucket), m.state)
		}
		if m.IntN(2) == 0 {
			b.SetDurability(siftdb.Durability(m.IntN(3)))
		}
		require.NoError(m.t, m.db.Write(&b))
	case n < 580:
		m.transact()
	case n < 750:
		m.check(m.present())
	case n < 850 && len(m.snapshots) > 0:
		m.check(m.snapshots[m.IntN(len(m.snapshots))].modelReader)
	case n < 920 && len(m.iterators) > 0:
		m.iterators[m.IntN(len(m.iterators))].moveRandomly(m)
	case n < 925:
		m.observe()
	case n < 970:
		m.openOrCloseAReader()
	default:
		m.maintain()
	}
	if m.IntN(1500) == 0 {
		m.rekey()
	}
}

// add adds to a random key, which may hold a counter.
func (m *modelTest) add(at modelReader) {
	key, delta := m.key(), m.Int64N(200)-100
	old := at.state[string(key)]
	if _, ok := at.get(string(key)); !ok {
		old = item{value: "0"}
	}
	sum, err := at.Reader.(siftdb.ReadWriter).Add(key, delta)
	if n, parseErr := strconv.ParseInt(old.value, 10, 64); parseErr != nil {
		require.ErrorIs(m.t, err, siftdb.ErrNotCounter)
	} else {
		require.NoError(m.t, err)
		require.Equal(m.t, n+delta, sum)
		at.state[string(key)] = item{fmt.Sprint(sum), old.expiry}
	}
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
		require.NoError(m.t, m.snapshots[i].Close())
		m.snapshots = slices.Delete(m.snapshots, i, i+1)
	case len(m.iterators) > 0:
		require.NoError(m.t, m.iterators[0].Close())
		m.iterators = m.iterators[1:]
	}
}

func (m *modelTest) maintain() {
	switch n := m.IntN(20); {
	case n < 10:
		time.Sleep(time.Duration(m.IntN(2000)) * time.Millisecond)
	case n < 13:
		require.NoError(m.t, m.db.Flush())
	case n < 16:
		require.NoError(m.t, m.db.Settle(m.t.Context()))
		if n == 15 {
			require.NoError(m.t, m.db.Verify(m.t.Context()))
		}
	case n < 17:
		require.NoError(m.t, m.db.Compact(m.t.Context(), m.span()))
	case n < 18:
		copyDir := fmt.Sprint("copy", m.Uint64())
		require.NoError(m.t, m.db.Checkpoint(m.t.Context(), copyDir))
		copied := openAt(m.t, copyDir, m.onDisk(siftdb.Options{ReadOnly: true}))
		m.checkWhole(modelReader{m.view(copied), m.state, time.Now()})
		require.NoError(m.t, copied.Close())
	default:
		m.reopen()
	}
	require.NoError(m.t, m.db.Err())
}

// observe checks the follower, and through it or the writer, brings the mirror and a backup up to date.
func (m *modelTest) observe() {
	if m.follower == nil {
		m.follower = open(m.t, m.onDisk(siftdb.Options{Follow: true}))
	}
	if m.mirror == nil {
		m.mirror = open(m.t, siftdb.Options{MemtableSize: 64 << 10})
	}
	backupDir := fmt.Sprint(backupDir, m.secret)
	require.NoError(m.t, m.db.Sync())
	refresh(m.t, m.follower)
	m.check(modelReader{m.view(m.follower), m.state, time.Now()})
	if m.earlier.Closer != nil {
		m.check(m.earlier.modelReader)
		m.checkWhole(m.earlier.modelReader)
		require.NoError(m.t, m.earlier.Close())
	}
	s := m.follower.Snapshot()
	m.earlier = modelSnapshot{modelReader{inBucket[siftdb.Reader](m.bucket, s, s.Bucket), maps.Clone(m.state), time.Now()}, s}

	source := []*siftdb.DB{m.db, m.follower}[m.IntN(2)]
	m.updateMirror(source)
	m.mirrored = backUp(m.t, source, backupDir).Position
	require.Equal(m.t, s.Position(), m.mirrored)
	backup := openAt(m.t, backupDir, m.onDisk(siftdb.Options{ReadOnly: m.IntN(2) == 0, MemtableSize: 4 << 10}))
	for _, db := range []*siftdb.DB{m.follower, m.mirror, backup} {
		m.checkWhole(modelReader{m.view(db), m.state, time.Now()})
	}
	require.NoError(m.t, backup.Close())
}

// checkRepair requires Repair to make an exact copy of the closed store.
func (m *modelTest) checkRepair() {
	opts, to := optionSets[m.IntN(len(optionSets))], fmt.Sprint("repaired", m.Uint64())
	opts = m.onDisk(opts)
	report, err := siftdb.Repair(m.t.Context(), dir, to, &opts)
	require.NoError(m.t, err)
	require.Equal(m.t, siftdb.RepairReport{Keys: report.Keys}, report)
	repaired := openAt(m.t, to, opts)
	m.checkWhole(modelReader{m.view(repaired), m.state, time.Now()})
	require.NoError(m.t, errors.Join(repaired.Verify(m.t.Context()), repaired.Close()))
}

func (m *modelTest) reopen() {
	if m.db != nil {
		require.NoError(m.t, m.db.Close())
		if m.IntN(3) == 0 {
			m.checkRepair()
		}
	}
	opts := optionSets[m.IntN(len(optionSets))]
	opts.KeepChanges = 1 << 30
	m.db, m.snapshots, m.iterators = open(m.t, m.onDisk(opts)), nil, nil
}

// transact runs a transaction while other writes commit. If it commits, what
// it read must be unchanged. If nothing else was written and no time has passed, it must commit.
func (m *modelTest) transact() {
	tx, before := m.db.Begin(), modelReader{state: maps.Clone(m.state), now: time.Now()}
	r, view := m.span(), inBucket[siftdb.ReadWriter](m.bucket, tx, tx.Bucket)
	require.Equal(m.t, before.keys(r), scanKeys(m.t, view, r))
	own, seed, count := modelReader{view, maps.Clone(m.state), before.now}, m.Uint64(), 1+m.IntN(20)
	script := &modelTest{t: m.t, Rand: rand.New(rand.NewPCG(seed, 0))}
	for range count {
		if script.write(view, own.state); m.IntN(8) == 0 {
			m.check(own)
		}
	}
	others := m.IntN(3)
	for range others {
		if m.IntN(10) == 0 {
			m.ingest()
		} else if m.write(m.view(m.db), m.state); m.IntN(2) == 0 {
			require.NoError(m.t, m.db.Flush())
		}
	}
	after := modelReader{state: m.state, now: before.now}
	if m.IntN(4) == 0 { // another reader sees what has expired meanwhile
		time.Sleep(time.Duration(m.IntN(3000)) * time.Millisecond)
		m.check(m.present())
		after.now = time.Now()
	}
	if err := tx.Commit(); err != nil {
		require.ErrorIs(m.t, err, siftdb.ErrConflict)
		require.True(m.t, others > 0 || after.now.After(before.now))
		return
	}
	require.Equal(m.t, before.keys(r), after.keys(r))
	for _, key := range before.keys(r) {
		require.Equal(m.t, before.state[key], after.state[key])
	}
	script.Rand = rand.New(rand.NewPCG(seed, 0))
	script.now = before.now
	for range count {
		script.write(new(siftdb.Batch), m.state)
	}
}

func (m *modelTest) check(at modelReader) {
	keys := make([][]byte, 1+m.IntN(20))
	for i := range keys {
		keys[i] = m.key()
	}
	values, err := at.MultiGet(keys)
	require.NoError(m.t, err)
	for i, key := range keys {
		if want, ok := at.get(string(key)); ok {
			requireValue(m.t, at, string(key), want)
			require.Equal(m.t, []byte(want), values[i])
		} else {
			requireAbsent(m.t, at, string(key))
			require.Nil(m.t, values[i])
		}
	}
	w := newModelIterator(at, m.span())
	w.moveRandomly(m)
	require.NoError(m.t, w.Close())
}

func (m *modelTest) checkWhole(at modelReader) {
	want := at.keys(siftdb.Range{})
	require.Equal(m.t, want, scanKeys(m.t, at, siftdb.Range{}))
	require.NoError(m.t, at.ScanBackward(siftdb.Range{}, func(key, value []byte) error {
		if last := want[len(want)-1]; last != string(key) || at.state[last].value != string(value) {
			return fmt.Errorf("got %q=%.20q, want %q=%.20q", key, value, last, at.state[last].value)
		}
		want = want[:len(want)-1]
		return nil
	}))
	require.Empty(m.t, want)
}

// A modelIterator is an iterator, with the position in the model's keys that it must have.
type modelIterator struct {
	*siftdb.Iterator
	state state
	keys  []string
	at    int
}

func newModelIterator(at modelReader, r siftdb.Range) *modelIterator {
	return &modelIterator{at.NewIterator(r), at.state, at.keys(r), -1}
}

func (w *modelIterator) moveRandomly(m *modelTest) {
	for n := range 30 {
		var on bool
		if n == 20 {
			w.LazyValues()
		}
		switch target, move := m.key(), m.IntN(20); {
		case move == 0:
			on, w.at = w.First(), 0
		case move == 1:
			on, w.at = w.Last(), len(w.keys)-1
		case move == 2:
			on = w.SeekLT(target)
			w.at, _ = slices.BinarySearch(w.keys, string(target))
			w.at--
		case move == 3 || n == 0:
			on = w.SeekGE(target)
			w.at, _ = slices.BinarySearch(w.keys, string(target))
		case move < 12:
			on, w.at = w.Next(), min(w.at+1, len(w.keys))
		default:
			on, w.at = w.Prev(), max(w.at-1, -1)
		}
		require.NoError(m.t, w.Err())
		require.Equal(m.t, w.at >= 0 && w.at < len(w.keys), on)
		if on {
			want := w.state[w.keys[w.at]]
			require.Len(m.t, want.value, w.ValueSize())
			require.Equal(m.t, w.keys[w.at]+want.value, string(w.Key())+string(w.Value()))
			require.WithinDuration(m.t, want.expiry, w.Expiry(), 0, "%q=%.20q", w.Key(), w.Value())
		}
	}
}
