package crash

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

var soakTime = flag.Duration("soak", 0, "run the soak test for this long, at least five minutes; it needs Linux")

// soakArgument tells a child process that it is a writer of the soak test.
const soakArgument = "soak"

// Two writers run side by side, each with a follower, a watcher and a backup in this process. One is killed
// every few seconds. The other runs until the end, so that a leak in it has time to show.
func TestMemoryDescriptorsAndDiskStayLevelInASoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("give -soak")
	}
	debug.SetGCPercent(100)
	for name, lifetime := range map[string]func() time.Duration{
		"killed": func() time.Duration { return time.Second + rand.N(5*time.Second) },
		"steady": func() time.Duration { return *soakTime },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, samples, kills, end := t.TempDir(), usage{}, 0, time.Now().Add(*soakTime)
			require.NoError(t, withStore(dir, siftdb.Options{KeepChanges: 64 << 20}, func(*siftdb.DB) error { return nil }))
			observeDuring(t, dir, 200*time.Millisecond, func(acknowledged *progress) {
				for ; time.Now().Before(end); kills++ {
					death, sampled := time.Now().Add(lifetime()), time.Now()
					killWhen(t, dir, []string{siftdb.Durability(kills % 3).String(), soakArgument}, acknowledged, func(pid int) bool {
						if time.Since(sampled) < time.Second {
							return false
						}
						sampled = time.Now()
						samples.take(t, dir, pid)
						return sampled.After(death)
					})
				}
				t.Logf("%d kills; commits of each goroutine: %v", kills, *acknowledged)
			})
			samples.requireLevel(t)
		})
	}
}

// soakOptions returns other options for each writer.
func soakOptions() siftdb.Options {
	r := rand.New(rand.NewPCG(rand.Uint64(), 0))
	return siftdb.Options{
		MemtableSize: 1 << 20, CacheSize: 4 << 20, LargeValueSize: oneOf(r, 300, 1000, 4096), Compression: oneOf(r, siftdb.Snappy, siftdb.Zstd),
		Filter: &siftdb.FilterOptions{Kind: oneOf(r, siftdb.Bloom, siftdb.Ribbon), RangeBitsPerKey: oneOf[float64](r, 0, 16)},
	}
}

// useEveryFeature changes a bounded number of buckets, each in a transaction and with a snapshot open, until that fails.
func useEveryFeature(db *siftdb.DB) error {
	for r := rand.New(rand.NewPCG(rand.Uint64(), 0)); ; {
		snapshot := db.Snapshot()
		var err error
		for i := 0; i < 1000 && err == nil; i++ {
			name, edits := fmt.Sprint(r.IntN(200)), []edit{randomEdit(r), randomEdit(r), randomEdit(r)}
			err = db.Update(context.Background(), func(tx *siftdb.Tx) error {
				tx.SetDurability(siftdb.Durability(i % 3))
				_, err := tx.Bucket("changes").Add([]byte(name), 1)
				return errors.Join(err, applyAll(tx.Bucket(name), edits), scan(snapshot.Bucket(name), siftdb.Prefix([]byte("a/")), state{}))
			})
			time.Sleep(time.Millisecond)
		}
		if err = errors.Join(err, snapshot.Close()); err != nil {
			return err
		}
	}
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
	var bytes int64
	for _, file := range files {
		if info, err := os.Stat(file); err == nil { // The writer may have removed it.
			bytes += info.Size()
		}
	}
	u.add("MiB on disk", float64(bytes)/(1<<20))
}

func (u usage) add(resource string, value float64) { u[resource] = append(u[resource], value) }

// requireLevel compares the median of the last quarter with that of the second. In the first, caches and logs still fill.
func (u usage) requireLevel(t *testing.T) {
	require.NotEmpty(t, u)
	for resource, samples := range u {
		var medians [4]float64
		for i := range medians {
			quarter := slices.Sorted(slices.Values(samples[i*len(samples)/4 : (i+1)*len(samples)/4]))
			medians[i] = quarter[len(quarter)/2]
		}
		t.Logf("%s: %.0f", resource, medians)
		assert.Less(t, medians[3], 1.25*medians[1], resource)
	}
}
