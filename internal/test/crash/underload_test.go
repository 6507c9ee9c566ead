package crash

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// A counter is a writer whose number of commits can be read from the store. Commit n
// writes key n modulo ringSize, and also stores n under the counter's head key.
type counter int

const counters, ringSize = 4, 50

func (c counter) key(slot int) []byte { return fmt.Appendf(nil, "%d/%d", c, slot) }
func (c counter) headKey() []byte     { return fmt.Appendf(nil, "%d/head", c) }

func (c counter) fill(w writer, n int) error {
	value := strconv.Itoa(n)
	return errors.Join(w.Put(c.key(n%ringSize), []byte(strings.Repeat(value+" ", 30))), w.Put(c.headKey(), []byte(value)))
}

func (c counter) commit(db *siftdb.DB, n int) error {
	var batch siftdb.Batch
	return errors.Join(c.fill(&batch, n), db.Write(&batch))
}

// reached returns how many of the counter's commits db holds. It checks that db holds
// exactly those commits, and each of them in full.
func (c counter) reached(db siftdb.Reader) (int, error) {
	got, want := state{}, state{}
	if err := scan(db, siftdb.Prefix(fmt.Appendf(nil, "%d/", c)), got); err != nil {
		return 0, err
	}
	head, _ := strconv.Atoi(got[string(c.headKey())].value) // An absent key means no commits.
	for n := max(1, head-ringSize+1); n <= head; n++ {
		if err := c.fill(want, n); err != nil {
			return 0, err
		}
	}
	return head, want.requireEqual(got)
}

// progress is a number of commits for each counter.
type progress [counters]int

// requireAtLeast returns how many commits of each counter the store holds. It fails
// the test if any counter has fewer than were acknowledged.
func requireAtLeast(t *testing.T, dir string, fsys vfs.FS, acknowledged progress) (reached progress) {
	t.Helper()
	require.NoError(t, withStore(dir, keyedOptions(fsys, presentSecret(fsys, dir)), func(db *siftdb.DB) (err error) {
		for c := range counter(counters) {
			if reached[c], err = c.reached(db); err != nil {
				return err
			}
			if reached[c] < acknowledged[c] {
				return fmt.Errorf("writer %d has %d commits of %d", c, reached[c], acknowledged[c])
			}
		}
		return nil
	}))
	return reached
}

// A load runs all the counters concurrently, and tracks how many commits of each have
// returned and how many are synced.
type load struct {
	sync.WaitGroup
	returned, synced [counters]atomic.Int64
}

// retryWhileFull repeats the call for as long as it fails because the disk is full.
func retryWhileFull(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
}

// start makes each counter commit, and call Sync after every syncEvery commits. If
// syncEvery is 1, Sync is not called, because the store must sync each commit itself.
func (l *load) start(t *testing.T, db *siftdb.DB, commits, syncEvery int) {
	for c := range counter(counters) {
		l.Go(func() {
			for n := 1; n <= commits && assert.NoError(t, retryWhileFull(func() error { return c.commit(db, n) })); n++ {
				l.returned[c].Store(int64(n))
				if syncEvery == 1 || n%syncEvery == 0 && assert.NoError(t, retryWhileFull(db.Sync)) {
					l.synced[c].Store(int64(n))
				}
			}
		})
	}
}

func loadAll(counts *[counters]atomic.Int64) (p progress) {
	for c := range p {
		p[c] = int(counts[c].Load())
	}
	return p
}

// In this test the writers share syncs and write faster than the store flushes, so
// several logs are live at once. For some seeds the disk keeps running out of space,
// which leaves a group commit partly written.
func TestPowerCutUnderConcurrentWritersKeepsEveryAcknowledgedWrite(t *testing.T) {
	total := 0
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		db, disk := openBusy(t, seed)
		diskFull := intermittentDiskFull(seed)
		var l load
		var mu sync.Mutex
		images := map[*vfs.Mem]progress{}
		disk.Intercept(func(call vfs.Call) error {
			runtime.Gosched()
			if changesDisk(call.Op) {
				mu.Lock()
				defer mu.Unlock()
				acknowledged := loadAll(&l.synced)
				images[disk.AfterPowerCut(seed<<32+uint64(len(images)))] = acknowledged
			}
			return diskFull.intercept(call)
		})
		syncEvery := 25
		if siftdb.Durability(seed%3) == siftdb.Synced {
			syncEvery = 1
		}
		l.start(t, db, 75, syncEvery)
		l.Wait()
		require.NoError(t, diskFull.ignoreInjected(db.Close()))
		for image, acknowledged := range images {
			requireAtLeast(t, storeDir, image, acknowledged)
		}
		total += len(images)
	})
	t.Logf("%d crash states", total)
}

func TestCheckpointUnderLoadHoldsEveryEarlierWrite(t *testing.T) {
	const commits = 400
	forSeeds(t, 3, func(t *testing.T, seed uint64) {
		db, disk := openBusy(t, seed)
		var l load
		l.start(t, db, commits, commits)
		defer l.Wait()
		for i, earlier := 0, (progress{}); earlier[0] < commits && !t.Failed(); i++ {
			dir := fmt.Sprint("/backups/", i)
			earlier = loadAll(&l.returned)
			require.NoError(t, db.Checkpoint(context.Background(), dir))
			requireAtLeast(t, dir, disk.AfterPowerCut(seed), earlier)
		}
	})
}
