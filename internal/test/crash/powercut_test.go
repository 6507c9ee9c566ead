package crash

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestPowerCutAtEveryCallLeavesAPrefixOfHistory(t *testing.T) {
	var total crashCounts
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		c := newCrashTest(t, seed, &total)
		require.NoError(t, c.explore(newDisk(seed), emptyStore(), 0, 80))
	})
	t.Logf("%d crash states: %+v", total.powerCuts+total.kills, total)
}

func TestPowerCutWhileValuesAreMovedLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, want := vfs.NewMem(), state{}
		opts := siftdb.Options{FS: disk, MemtableSize: 16 << 10, LargeValueSize: 100}
		db := open(t, opts)
		for i := range keys {
			key := keys[i*37%keyCount]
			value := incompressible(bytes.Repeat(key, 2))
			require.NoError(t, errors.Join(db.Put(key, value), want.Put(key, value)))
		}
		require.NoError(t, errors.Join(db.Flush(), db.Settle(t.Context())))
		var deletions siftdb.Batch
		for i := 0; i < keyCount; i += 2 {
			require.NoError(t, errors.Join(deletions.Delete(keys[i]), want.Delete(keys[i])))
		}
		before := db.Stats().ValueFiles
		require.NoError(t, db.Write(&deletions))

		var mu sync.Mutex
		var images []*vfs.Mem
		disk.Intercept(func(call vfs.Call) error {
			if mu.Lock(); changesDisk(call.Op) {
				images = append(images, disk.AfterKill(), disk.AfterPowerCut(uint64(len(images))), disk.AfterPowerCut(uint64(len(images)+1)))
			}
			mu.Unlock()
			return nil
		})
		require.NoError(t, db.Settle(t.Context()))
		disk.Intercept(nil)
		require.Less(t, db.Stats().ValueFiles.Bytes, before.Bytes*2/3, "values were moved")
		for i, image := range images {
			opts.FS = image
			require.NoError(t, withStore(storeDir, opts, func(db *siftdb.DB) error {
				_, err := expect(db, want)
				err = errors.Join(err, db.Verify(t.Context()), db.Settle(t.Context()))
				if left := db.Stats().ValueFiles; left.Bytes > before.Bytes*2/3 {
					err = errors.Join(err, fmt.Errorf("garbage is left: %+v", left))
				}
				return err
			}), "image %d", i)
		}
	})
}

type crashCounts struct{ powerCuts, kills, afterEarlierCrash int }

// A crash is an image of the disk just before one call, with the guarantee that held
// at that moment.
type crash struct {
	disk      *vfs.Mem
	guarantee guarantee
	before    vfs.Call
	elapsed   time.Duration // on the fake clock
}

// A crashTest runs a workload once, and takes an image of the disk before each call
// that changes the disk. It then recovers from every image in several ways.
type crashTest struct {
	t      *testing.T
	rand   *rand.Rand
	seed   uint64
	counts *crashCounts
	stride int
	depth  int // the number of crashes that came before this workload

	nonces *harness.Nonces // if not nil, it sees the writes of every recovery

	// wrap, if not nil, returns the file system that a workload uses in place of its disk.
	wrap func(*vfs.Mem, *workload) vfs.FS
}

func newCrashTest(t *testing.T, seed uint64, total *crashCounts) crashTest {
	return crashTest{t: t, rand: rand.New(rand.NewPCG(seed, 2)), seed: seed, counts: total, stride: *stride}
}

func (c crashTest) explore(disk *vfs.Mem, past guarantee, elapsed time.Duration, steps int) error {
	crashes, err := c.record(disk, past, elapsed, steps)
	if err != nil {
		return err
	}
	for i := 0; i < len(crashes); i += c.stride {
		if err := c.recoverFrom(crashes[i]); err != nil {
			return fmt.Errorf("crash %d, before %v: %w", i, crashes[i].before, err)
		}
	}
	return nil
}

func changesDisk(op vfs.Op) bool {
	return op != vfs.OpRead && op != vfs.OpOpen && op != vfs.OpStat && op != vfs.OpList
}

func (c crashTest) record(disk *vfs.Mem, past guarantee, elapsed time.Duration, steps int) (crashes []crash, err error) {
	err = inFakeTime(c.t, func() error {
		start := time.Now()
		time.Sleep(elapsed)
		w := newWorkload(c.seed, disk, past)
		if c.wrap != nil {
			w.opts.FS = c.wrap(disk, w)
		}
		w.fault = intermittentDiskFull(c.seed)
		var mu sync.Mutex
		capture := func(call vfs.Call) error {
			if changesDisk(call.Op) {
				mu.Lock()
				defer mu.Unlock()
				crashes = append(crashes, w.crashNow(disk, call, time.Since(start)))
			}
			if call.Op == vfs.OpLink && c.seed%5 < 2 {
				return syscall.EXDEV // This makes checkpoints copy their tables.
			}
			return w.fault.intercept(call)
		}
		disk.Intercept(capture)
		defer disk.Intercept(nil) // Otherwise any remaining reference to the store keeps every image in memory.
		return errors.Join(w.run(steps), w.fault.ignoreInjected(w.close()), capture(vfs.Call{Op: "the end"}))
	})
	return crashes, err
}

// intermittentDiskFull returns, for some seeds, a fault that makes the disk run out of
// space at random. Crashes then also happen during retries, and while several logs are
// waiting to be flushed. For the other seeds it returns nil.
func intermittentDiskFull(seed uint64) *fault {
	if seed%7 < 4 {
		return nil
	}
	r := rand.New(rand.NewPCG(seed, 4))
	sometimes := func(op vfs.Op) bool { return needsSpace(op) && r.IntN(12) == 0 }
	return &fault{failure: failure{"a nearly full disk", errDiskFull, sometimes, sometimes}}
}

// crashNow takes an image of the disk, and is safe to call during writes. The result
// requires the writes that were acknowledged before the image was taken, and allows
// every state that had been proposed by the time it was complete.
func (h *history) crashNow(disk *vfs.Mem, before vfs.Call, elapsed time.Duration) crash {
	c := crash{guarantee: h.now(), before: before, elapsed: elapsed}
	c.disk = disk.AfterKill()
	after := h.now()
	c.guarantee.states = after.states
	c.guarantee.secrets = slices.Concat(c.guarantee.secrets, after.secrets)
	c.guarantee.observers.backups = slices.Concat(after.observers.backups, c.guarantee.observers.backups)
	return c
}

// recoverFrom checks recovery from one kill and two power cuts. Occasionally it runs a
// short workload on the crashed disk instead, and crashes that workload at every call
// too.
func (c crashTest) recoverFrom(crash crash) error {
	for _, kind := range []string{"kill", "power cut", "power cut"} {
		disk, guaranteed, count := crash.disk.AfterKill(), crash.guarantee, &c.counts.kills
		if kind != "kill" {
			disk, guaranteed, count = crash.disk.AfterPowerCut(c.rand.Uint64()), crash.guarantee.withPowerCut(), &c.counts.powerCuts
		}
		*count++
		c.counts.afterEarlierCrash += min(c.depth, 1)

		var err error
		if c.rand.IntN(recrashOneIn[c.depth]) == 1 {
			next := c
			next.depth, next.seed = c.depth+1, c.rand.Uint64()
			err = next.explore(disk, guaranteed, crash.elapsed, 4)
		} else {
			err = inFakeTime(c.t, func() error {
				time.Sleep(crash.elapsed)
				return c.check(disk, guaranteed)
			})
		}
		if err != nil {
			return fmt.Errorf("%s: %w", kind, err)
		}
	}
	return nil
}

// recrashOneIn[depth] is n if one in n crash states at that depth is crashed again.
// The value 1 is special, and means that none is.
var recrashOneIn = [...]int{250, 600, 1}

func (c crashTest) check(disk *vfs.Mem, p guarantee) error {
	opts := smallOptions(disk)
	if c.rand.IntN(500) == 0 {
		opts = siftdb.Options{FS: disk}
	}
	secret, err := p.secrets.find(disk, storeDir)
	if err != nil {
		return err
	}
	opts.EncryptionKey = harness.EncryptionKey(secret)
	if _, err := disk.Stat(storeDir + "/MANIFEST"); err == nil {
		opts.ReadOnly = c.rand.IntN(4) == 0
	}
	thorough, crashed := c.rand.IntN(16) == 0 && !opts.ReadOnly, disk
	if thorough {
		crashed = disk.AfterKill()
	}
	if c.nonces != nil {
		opts.FS = c.nonces.Watch(disk)
	}
	err = withStore(storeDir, opts, func(db *siftdb.DB) error {
		found, err := expect(db, p.afterKill()...)
		if err == nil && !opts.ReadOnly {
			err = checkNoStrayFile(disk, db)
		}
		if err == nil {
			err = p.observers.check(opts, db, found)
		}
		if err == nil && thorough {
			err = checkRepair(crashed, secret, found)
		}
		if err != nil || !thorough {
			return err
		}
		return checkAfterCompaction(db, found, longestTTL)
	})
	if err != nil {
		return err
	}
	if !p.backup.finished || thorough || c.rand.IntN(4) == 0 {
		return checkBackup(disk, p.backup)
	}
	return nil
}

// checkRepair requires Repair to find no damage on a crashed disk, and to copy just what Open has found on it.
func checkRepair(disk vfs.FS, secret int, found state) error {
	if _, err := disk.Stat(storeDir + "/MANIFEST"); err != nil && len(found) == 0 {
		return nil
	}
	report, err := siftdb.Repair(context.Background(), storeDir, repairedDir, new(keyedOptions(disk, secret)))
	if err = errors.Join(err, errors.Join(report.Damage...)); err != nil {
		return fmt.Errorf("repair: %w", err)
	}
	return withStore(repairedDir, keyedOptions(disk, secret), func(db *siftdb.DB) error {
		_, err := expect(db, found)
		return err
	})
}

// checkAfterCompaction verifies a recovered store, waits for entries to expire, and
// compacts it. Neither expiry nor compaction may bring back older data.
func checkAfterCompaction(db *siftdb.DB, found state, wait time.Duration) error {
	ctx := context.Background()
	if err := db.Verify(ctx); err != nil {
		return err
	}
	time.Sleep(wait)
	if err := db.Compact(ctx, siftdb.Range{}); err != nil {
		return err
	}
	_, err := expect(db, found)
	return err
}

// checkBackup requires a finished checkpoint to open with all its data. An unfinished
// one must either do the same or fail to open.
func checkBackup(disk vfs.FS, b backup) error {
	if _, err := disk.Stat(b.dir); err != nil && !b.finished {
		return nil
	}
	secret, err := b.secrets.find(disk, b.dir)
	if err != nil {
		return err
	}
	opened := false
	err = withStore(b.dir, keyedOptions(disk, secret), func(db *siftdb.DB) error {
		opened = true
		_, err := expect(db, b.contents)
		return err
	})
	if err != nil && (opened || b.finished) {
		return fmt.Errorf("checkpoint %s: %w", b.dir, err)
	}
	return nil
}

// smallOptions returns options that make Open cheap. With the defaults, a test that
// opens thousands of stores would spend most of its time allocating memory.
func smallOptions(fsys vfs.FS) siftdb.Options {
	return siftdb.Options{FS: fsys, MemtableSize: 32 << 10, CacheSize: 128 << 10, Compression: siftdb.Snappy}
}

func withStore(dir string, opts siftdb.Options, use func(*siftdb.DB) error) error {
	db, err := siftdb.Open(dir, &opts)
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	return errors.Join(use(db), db.Close())
}
