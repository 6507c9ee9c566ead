package crash

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

var (
	runStates = flag.Int64("states", 0, "have the power-cut test go on from -seed, on every processor, until it has seen this many crash states")
	runTime   = flag.Duration("time", 0, "as -states, but for this long")
)

func TestPowerCutAtEveryCallOfAStoreThatUsesEveryFeature(t *testing.T) {
	totals := new(crashTotals)
	nonces := &harness.Nonces{T: t} // the seeds share their keys
	run := func(seedT *testing.T, seed uint64) {
		require.NoError(seedT, exploreEveryFeature(seedT, seed, totals, nonces), replayCommand(t, seed))
	}
	switch {
	case *runStates > 0 || *runTime > 0:
		exploreAtLength(t, totals)
	case *onlySeed != 0:
		run(t, *onlySeed)
	default:
		totals.coverage.RunSeeds(t, testsize.Pick(8, 10)**scale, run)
		require.Greater(t, nonces.Count(), 1000)
		t.Logf("%v; %d nonces", totals, nonces.Count())
	}
}

func exploreEveryFeature(t *testing.T, seed uint64, totals *crashTotals, nonces *harness.Nonces) error {
	c, past := newCrashTest(t, seed, totals), emptyStore()
	c.uses, c.nonces = randomFeatures(seed), nonces
	past.secrets = secrets{int(seed / 2 % 2)}
	if c.uses.watcher {
		past.mirror.state = state{}
	}
	return c.explore(newDisk(seed), past, 0, 50)
}

// exploreAtLength takes one seed after another until -states or -time is reached. It goes on after a seed that fails.
// For a long run, start one process for each core, each with -cpu 1 and its own -seed. On two cores that is twice as fast as one process.
func exploreAtLength(t *testing.T, totals *crashTotals) {
	start, first := time.Now(), max(*onlySeed, 1)
	done := func() bool {
		return *runStates > 0 && totals.states.Load() >= *runStates || *runTime > 0 && time.Since(start) >= *runTime
	}
	var taken atomic.Uint64
	report := func() {
		elapsed := time.Since(start)
		t.Logf("seeds %d to %d in %v: %v; %.0f a second", first, first+taken.Load()-1, elapsed.Round(time.Second), totals, float64(totals.states.Load())/elapsed.Seconds())
	}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for !done() {
				seed := first + taken.Add(1) - 1
				assert.NoError(t, exploreEveryFeature(t, seed, totals, &harness.Nonces{T: t}), replayCommand(t, seed))
				if seed%100 == 0 {
					report()
				}
			}
		})
	}
	workers.Wait()
	t.Log(&totals.coverage)
	report()
}

// crashTotals is what the seeds of a test have done together.
type crashTotals struct {
	states, afterEarlierCrash atomic.Int64
	recovered                 atomic.Int64 // leaves out the states that repeat an earlier trial
	coverage                  harness.Coverage
}

func (c *crashTotals) String() string {
	return fmt.Sprintf("%d crash states (%d distinct, %d after an earlier crash)", c.states.Load(), c.recovered.Load(), c.afterEarlierCrash.Load())
}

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
	totals *crashTotals
	stride int
	depth  int // the number of crashes that came before this workload
	uses   features
	nonces *harness.Nonces // sees the writes of the workload and of every recovery
	passed map[trial]bool

	// wrap, if not nil, returns the file system that a workload uses in place of its disk.
	wrap func(*vfs.Mem, *workload) vfs.FS
}

func newCrashTest(t *testing.T, seed uint64, totals *crashTotals) crashTest {
	return crashTest{t: t, rand: rand.New(rand.NewPCG(seed, 2)), seed: seed, totals: totals, stride: *stride, nonces: &harness.Nonces{T: t}, passed: map[trial]bool{}}
}

func (c crashTest) explore(disk *vfs.Mem, past guarantee, elapsed time.Duration, steps int) error {
	crashes, err := c.record(disk, past, elapsed, steps)
	if err != nil {
		return err
	}
	c.passed = map[trial]bool{}
	for i, crash := range crashes {
		// A missing sync shows best just after the call that vouched for it, so a sample has all those crashes.
		if i%c.stride != 0 && crash.guarantee.synced == crashes[i-1].guarantee.synced {
			continue
		}
		if err := c.recoverFrom(crash); err != nil {
			return fmt.Errorf("crash %d, before %v: %w", i, crash.before, err)
		}
	}
	return nil
}

const roomyDiskBytes = 1 << 40

func changesDisk(op vfs.Op) bool {
	return op != vfs.OpRead && op != vfs.OpOpen && op != vfs.OpStat && op != vfs.OpList
}

func (c crashTest) record(disk *vfs.Mem, past guarantee, elapsed time.Duration, steps int) (crashes []crash, err error) {
	err = inFakeTime(c.t, func() error {
		start := time.Now()
		time.Sleep(elapsed)
		space := smalldisk.New(disk, roomyDiskBytes)
		w := newWorkload(c.seed, c.nonces.Watch(space), past)
		w.uses, w.space, w.coverage = c.uses, space, &c.totals.coverage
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
		return errors.Join(w.run(steps), w.ignoreExpected(w.close()), w.closeFollower(), capture(vfs.Call{Op: "the end"}))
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
	c.guarantee.rekeying = c.guarantee.rekeying || after.rekeying
	if b := &c.guarantee.backup; b.secret == after.backup.secret {
		b.states = slices.Concat(b.states, after.backup.states)
	}
	return c
}

// recoverFrom checks recovery from one kill and two power cuts. Occasionally it runs a
// short workload on the crashed disk instead, and crashes that workload at every call
// too.
func (c crashTest) recoverFrom(crash crash) error {
	for _, kind := range []string{"kill", "power cut", "power cut"} {
		disk, guaranteed := crash.disk.AfterKill(), crash.guarantee
		if kind != "kill" {
			disk, guaranteed = disk.AfterPowerCut(c.rand.Uint64()), guaranteed.withPowerCut()
		}
		c.totals.states.Add(1)
		c.totals.afterEarlierCrash.Add(int64(min(c.depth, 1)))

		var err error
		if c.rand.IntN(recrashOneIn[c.depth]) == 1 {
			next := c
			next.depth, next.seed = c.depth+1, c.rand.Uint64()
			err = next.explore(disk, guaranteed, crash.elapsed, 4)
		} else {
			err = c.check(disk, crash, guaranteed)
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
