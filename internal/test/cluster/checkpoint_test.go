package cluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func folderBytes(t *testing.T, disk vfs.FS, path string) (total int64) {
	names, err := disk.List(path)
	require.NoError(t, err)
	for _, name := range names {
		if info, err := disk.Stat(path + "/" + name); err == nil {
			total += info.Size()
		}
	}
	return total
}

func (c *client) overwrite(count int) {
	for i := range count {
		c.expect(fmt.Sprint("SET k", i%10, " ", strings.Repeat("v", 1000), i, " => .OK"))
		time.Sleep(5 * time.Millisecond)
	}
}

func TestTheLogStaysBoundedWhileAMemberIsDown(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.logBytes = 64 << 10
		leader, followers := w.bootstrap("a", "b", "c")
		down := w.kill(followers[0])
		w.dial(leader).overwrite(5000)
		time.Sleep(time.Minute)
		for _, name := range w.names() {
			assert.Less(t, w.process(name).node.LogBytes(), 6*w.logBytes)
			assert.Less(t, folderBytes(t, w.process(name).disk, dir+"/raft/log"), int64(16*w.logBytes))
		}
		w.start(down)
		w.requireSameStores()
	})
}

// imagesAtEachWrite returns what a power cut would leave at each call that changes the disk during work.
func imagesAtEachWrite(disk *vfs.Mem, work func()) []*vfs.Mem {
	var mu sync.Mutex
	var images []*vfs.Mem
	disk.Intercept(func(call vfs.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if call.Op != vfs.OpRead && call.Op != vfs.OpOpen && call.Op != vfs.OpStat {
			images = append(images, disk.AfterPowerCut(uint64(len(images))))
		}
		return nil
	})
	work()
	disk.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	return images
}

func TestAPowerCutAtAnyCallOfAnInstallationLosesNothing(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.logBytes = 4 << 10
		leader, followers := w.bootstrap("a", "b", "c")
		w.dial(leader).overwrite(20)
		behind := w.kill(followers[0])
		w.dial(leader).overwrite(800)

		images := imagesAtEachWrite(behind.disk, func() {
			w.start(behind)
			w.requireSameStores()
		})
		require.Greater(t, len(images), 50)
		// The others start afresh each time, since a leader remembers what a member has acknowledged.
		machines := []machine{w.kill(leader), w.kill(followers[1])}
		w.kill(behind.name)
		for _, behind.disk = range testsize.Sample(images) {
			for _, m := range machines {
				m.disk = m.disk.AfterKill()
				w.start(m)
			}
			w.start(behind)
			w.roles()
			w.requireSameStores()
			w.dial(behind.name).expect("GET k9 => v+799")
			for _, name := range w.names() {
				w.kill(name)
			}
		}
	})
}

func TestADamagedCheckpointIsNotInstalled(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a")
		w.dial("a").overwrite(10)
		disk := vfs.NewMem()
		var damaged atomic.Int32
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSync && strings.Contains(call.Path, "incoming") && strings.HasSuffix(call.Path, ".table") && damaged.Add(1) == 1 {
				file, _ := disk.OpenWrite(call.Path)
				_, err := file.WriteAt([]byte("damage"), 10)
				return errors.Join(err, file.Close())
			}
			return nil
		})
		w.start(machine{name: "b", disk: disk, join: "a:7000"})
		w.roles()
		w.requireSameStores()
		assert.EqualValues(t, 2, damaged.Load())
	})
}
