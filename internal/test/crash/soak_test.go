package crash

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

var soakTime = flag.Duration("soak", 0, "run the soak test for this long, a minute at least; it needs Linux")

// A writer of the soak test is told which disk it has.
const roomyDisk, fillingDisk = "roomy", "filling"

const soakKeepChanges = 32 << 20

// Three busy writers run side by side, each with a follower, a watcher and a backup in this process. One is killed every few
// seconds. The others run until the end, so that a leak in them has time to show, and the disk of one is full now and then.
func TestMemoryDescriptorsAndDiskStayLevelInASoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("give -soak")
	}
	debug.SetGCPercent(100)
	var writers sync.WaitGroup
	defer writers.Wait()
	steady := func() time.Duration { return *soakTime }
	for name, writer := range map[string]struct {
		lifetime func() time.Duration
		disk     string
	}{
		"killed":  {func() time.Duration { return time.Second + rand.N(5*time.Second) }, roomyDisk},
		"steady":  {steady, roomyDisk},
		"filling": {steady, fillingDisk},
	} {
		writers.Go(func() { t.Run(name, func(t *testing.T) { soak(t, writer.lifetime, writer.disk) }) })
	}
}

func soak(t *testing.T, lifetime func() time.Duration, disk string) {
	dir, samples, kills, end := t.TempDir(), usage{}, 0, time.Now().Add(*soakTime)
	require.NoError(t, withStore(dir, soakOptions(dir, roomyDisk), fillForSoak))
	observeDuring(t, dir, 200*time.Millisecond, func(acknowledged *progress) {
		for ; time.Now().Before(end); kills++ {
			death, sampled := time.Now().Add(lifetime()), time.Now()
			killWhen(t, dir, []string{siftdb.Durability(kills % 3).String(), disk}, acknowledged, func(pid int) bool {
				if time.Since(sampled) < time.Second {
					return false
				}
				sampled = time.Now()
				samples.take(t, dir, pid)
				return sampled.After(death)
			})
		}
		t.Logf("%d kills and %d changes of key; commits of each goroutine: %v", kills, presentSecret(vfs.OS(), dir), *acknowledged)
	})
	require.Positive(t, presentSecret(vfs.OS(), dir), "the key has never changed")
	samples.requireLevel(t)
}

// usage holds the samples of each resource.
type usage map[string][]float64

func (u usage) take(t *testing.T, dir string, writer int) {
	for who, pid := range map[string]int{"writer": writer, "observers": os.Getpid()} {
		statm, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/statm"))
		require.NoError(t, err)
		var mapped, resident int
		_, err = fmt.Sscan(string(statm), &mapped, &resident)
		require.NoError(t, err)
		descriptors, err := os.ReadDir(fmt.Sprint("/proc/", pid, "/fd"))
		require.NoError(t, err)
		u.add("MiB of memory in the "+who, float64(resident*os.Getpagesize())/(1<<20))
		u.add("descriptors in the "+who, float64(len(descriptors)))
	}
	files, err := filepath.Glob(dir + "/*")
	require.NoError(t, err)
	var bytes, logs int64
	for _, file := range files {
		if info, err := os.Stat(file); err == nil { // The writer may have removed it.
			bytes += info.Size()
			if filepath.Ext(file) == ".wal" {
				logs += info.Size()
			}
		}
	}
	// The logs that are kept for watchers come and go with each change of key.
	u.add("MiB on disk, beyond the kept logs", float64(bytes-min(logs, soakKeepChanges))/(1<<20))
}

func (u usage) add(resource string, value float64) { u[resource] = append(u[resource], value) }

// requireLevel compares the median of the last quarter with that of the second. In the first, caches and logs still fill.
// It allows a few units more, since small counts swing by that much.
func (u usage) requireLevel(t *testing.T) {
	require.NotEmpty(t, u)
	for resource, samples := range u {
		var medians [4]float64
		for i := range medians {
			quarter := slices.Sorted(slices.Values(samples[i*len(samples)/4 : (i+1)*len(samples)/4]))
			medians[i] = quarter[len(quarter)/2]
		}
		t.Logf("%s: %.0f", resource, medians)
		assert.Less(t, medians[3], 1.25*medians[1]+4, resource)
	}
}
