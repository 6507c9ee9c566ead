package crash

import (
	"flag"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftdb/siftdb/internal/test/testsize"
)

var (
	scale    = flag.Int("scale", 1, "run this many times the usual number of seeds")
	stride   = flag.Int("stride", testsize.Pick(13, 1), "run every n-th case of the exhaustive tests; 1 runs all")
	onlySeed = flag.Uint64("seed", 0, "run this seed alone")
)

// forSeeds runs a test for each seed from 1 to count multiplied by -scale, or for a third
// of them in a quick run. A seed determines the calls and the faults, but not the order of
// concurrent goroutines, so the replay command that a failure prints runs the seed several times.
func forSeeds(t *testing.T, count int, test func(t *testing.T, seed uint64)) {
	count = testsize.Pick((count+2)/3, count)
	first, last := uint64(1), uint64(count**scale)
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) }) {
			t.Fatal(replayCommand(t, seed))
		}
	}
}

func replayCommand(t *testing.T, seed uint64) string {
	return fmt.Sprintf("replay with: SIFTDB_FULL=1 go test ./internal/test/crash -run '^%s$' -seed %d -stride %d -count 20 -failfast", t.Name(), seed, *stride)
}

// inFakeTime runs fn with a fake clock that always starts at the same time. The
// store's timers keep synctest from detecting a deadlock, so a watchdog timer panics
// if a call hangs.
func inFakeTime(t *testing.T, fn func() error) (err error) {
	synctest.Test(t, func(t *testing.T) {
		watchdog := time.AfterFunc(3*time.Hour, func() { panic(t.Name() + ": a call hangs") })
		defer watchdog.Stop()
		err = fn()
	})
	return err
}
