package crash

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing/synctest"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/vfs"
)

const storeDir = "/data/store"

// A workload makes seeded random calls on a store, and records their history. It must
// run in fake time.
type workload struct {
	history
	rand     *rand.Rand
	opts     siftdb.Options
	uses     features
	coverage *harness.Coverage

	db       *siftdb.DB // nil while closed
	follower *siftdb.DB // nil while closed
	snapshot heldSnapshot
	secret   int // the number of the key that the store has now

	// fault is the failure being injected, or nil. The errors that it causes are expected.
	fault *fault
	// space is the disk of a workload that fills it. Once it has, ENOSPC is expected.
	space           *smalldisk.Disk
	full, hasFilled bool

	// calling is the call on the store that is in progress. The file system may
	// read it from any goroutine.
	calling atomic.Int32
}

// These are the values of workload.calling. They distinguish the calls that
// guarantee a synced log when they return.
const (
	inOtherCall int32 = iota
	inWrite
	inSync
	inClose
)

// during runs fn with w.calling set to call.
func (w *workload) during(call int32, fn func() error) error {
	w.calling.Store(call)
	defer w.calling.Store(inOtherCall)
	return fn()
}

func imitatesWindows(seed uint64) bool { return seed%2 == 0 }

// newDisk returns an empty disk, which for some seeds follows Windows' rules for open files.
func newDisk(seed uint64) *vfs.Mem {
	disk := vfs.NewMem()
	if imitatesWindows(seed) {
		disk.ImitateWindows()
	}
	return disk
}

// newWorkload returns a workload for the store on fsys. past says which states that
// store may be in.
func newWorkload(seed uint64, fsys vfs.FS, past guarantee) *workload {
	return &workload{
		history:  history{guarantee: past},
		coverage: new(harness.Coverage),
		rand:     rand.New(rand.NewPCG(seed, 1)),
		opts:     siftdb.Options{FS: fsys, Durability: siftdb.Durability(seed % 3)},
	}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// run makes count calls, and opens the store whenever it is closed. After each call it
// waits until all background work has finished or is blocked, which makes a seed
// repeatable.
func (w *workload) run(count int) error {
	for i := range count {
		step := w.open
		if w.db != nil {
			step = w.pick()
		}
		if err := w.ignoreExpected(step()); err != nil {
			return fmt.Errorf("step %d: %w", i, err)
		}
		synctest.Wait()
	}
	return nil
}

// ignoreExpected returns nil if err reports the injected failure or the full disk. Otherwise it returns err.
func (w *workload) ignoreExpected(err error) error {
	if w.hasFilled && reportsOnly(err, syscall.ENOSPC) {
		return nil
	}
	return w.fault.ignoreInjected(err)
}

func (w *workload) diskHasFailed() bool { return w.hasFilled || w.fault.hasTriggered() }

func (w *workload) pick() func() error {
	steps := w.featureSteps()
	if i := w.rand.IntN(len(steps) + 12); i < len(steps) {
		return steps[i]
	}
	switch n := w.rand.IntN(100); {
	case n < 45:
		return w.writeOne
	case n < 65:
		return w.writeBatch
	case n < 73:
		return w.transact
	case n < 80:
		return w.sync
	case n < 87:
		return w.idle
	case n < 91:
		return w.read
	case n < 94:
		return w.db.Flush
	case n < 96:
		return w.compact
	case n < 98:
		return w.takeCheckpoint
	default:
		return w.close
	}
}

// open picks new options each time, so that one store has tables of several kinds.
func (w *workload) open() error {
	w.opts.Compression = oneOf(w.rand, siftdb.Snappy, siftdb.Zstd, siftdb.NoCompression)
	w.opts.MemtableSize = oneOf[int64](w.rand, 1<<10, 2<<10, 4<<10)
	w.opts.LargeValueSize = oneOf(w.rand, 0, -1, 200, 1000)
	w.opts.MaxOpenFiles = oneOf(w.rand, 0, 0, 2)
	w.opts.CacheSize = oneOf[int64](w.rand, -1, 64<<10)
	w.opts.MemoryLimit = oneOf(w.rand, 0, 7*w.opts.MemtableSize, 9*w.opts.MemtableSize)
	if w.opts.MemoryLimit > 0 {
		w.opts.CacheSize = min(w.opts.CacheSize, 0)
	}
	w.opts.Filter = oneOf(w.rand, nil, &siftdb.FilterOptions{RangeBitsPerKey: 32},
		&siftdb.FilterOptions{Prefix: siftdb.FixedPrefix(1)}, &siftdb.FilterOptions{RangeBitsPerKey: 16, Prefix: siftdb.PrefixThrough('/', 1)})
	if w.opts.Filter != nil && w.uses.details {
		w.opts.Filter.Kind = oneOf(w.rand, siftdb.Bloom, siftdb.Ribbon)
	}
	if w.uses.watcher {
		w.opts.KeepChanges = 16 << 20
	}
	secret, err := w.secrets.find(w.opts.FS, storeDir)
	if err != nil {
		return err
	}
	w.opts.EncryptionKey, w.opts.Logger = harness.EncryptionKey(secret), w.coverage.Logger()
	db, err := siftdb.Open(storeDir, &w.opts)
	if err != nil {
		return err
	}
	w.change(func() { w.secrets = secrets{secret} })
	w.db, w.secret, w.snapshot = db, secret, heldSnapshot{}
	found, err := w.findState(w.afterKill()...)
	if err != nil {
		return err
	}
	w.propose(found)
	w.accept()
	w.markWritten()
	if w.opts.Filter != nil && w.opts.Filter.Kind == siftdb.Ribbon {
		return w.flushManyKeys()
	}
	return nil
}

// findState returns the candidate state that the store holds. It suspends the injected
// fault while it reads.
func (w *workload) findState(candidates ...state) (state, error) {
	synctest.Wait()
	defer w.fault.suspend()()
	return expect(w.db, candidates...)
}

func (w *workload) close() error {
	if w.db == nil {
		return nil
	}
	db := w.db
	w.db = nil
	w.coverage.AddStats(db.Stats())
	return w.markSyncedIfOK(w.during(inClose, db.Close))
}

func (w *workload) sync() error { return w.markSyncedIfOK(w.during(inSync, w.db.Sync)) }

// markSyncedIfOK records that every write so far is durable if err is nil. It returns err.
func (w *workload) markSyncedIfOK(err error) error {
	if err == nil {
		w.markSynced()
	}
	return err
}

// idle sleeps so that the store's timers fire: always the one that writes a Buffered
// log, and sometimes the one that reclaims space. The extra nanosecond keeps the
// workload from waking at the same instant as a timer.
func (w *workload) idle() error {
	live := len(w.visible().live())
	time.Sleep(oneOf(w.rand, 20*time.Millisecond, 20*time.Millisecond, 1500*time.Millisecond) + 1)
	if len(w.visible().live()) < live {
		w.coverage.Reach(harness.Expiry)
	}
	if !w.diskHasFailed() {
		w.markWritten()
	}
	return nil
}

func (w *workload) read() error {
	_, err := expect(w.db, w.visible())
	return w.fault.checkReadError(err)
}

// compact flushes first and waits. Otherwise the flush inside Compact would start a
// background compaction that races with the manual one.
func (w *workload) compact() error {
	if err := w.db.Flush(); err != nil {
		return err
	}
	synctest.Wait()
	return w.db.Compact(context.Background(), oneOf(w.rand, siftdb.Range{}, siftdb.Prefix([]byte("c/"))))
}

func (w *workload) takeCheckpoint() error {
	c := checkpoint{dir: fmt.Sprintf("/backups/%08x", w.rand.Uint32()), contents: w.visible(), secrets: w.secrets}
	w.change(func() { w.checkpoint = c })
	if err := w.db.Checkpoint(context.Background(), c.dir); err != nil {
		return err
	}
	w.change(func() { w.checkpoint.finished = true })
	return nil
}
