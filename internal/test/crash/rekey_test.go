package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

func TestPowerCutAtEveryCallOfARekeyLeavesOneKeyAndUsesNoNonceTwice(t *testing.T) {
	var total crashCounts
	nonces := &harness.Nonces{T: t} // the seeds share their keys
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		c, past := newCrashTest(t, seed, &total), emptyStore()
		past.secrets = secrets{int(seed % 2)}
		c.nonces = nonces
		c.wrap = func(disk *vfs.Mem, w *workload) vfs.FS {
			w.rekeys, w.ingests = true, true
			return c.nonces.Watch(disk)
		}
		require.NoError(t, c.explore(newDisk(seed), past, 0, 30))
	})
	if *onlySeed == 0 {
		require.Greater(t, nonces.Count(), 1000)
	}
	t.Logf("%d crash states: %+v; %d nonces", total.powerCuts+total.kills, total, nonces.Count())
}

func TestARekeyThatFlushesNothingSyncsItsNewLog(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, smallOptions(disk))
	var mu sync.Mutex
	var images []*vfs.Mem
	disk.Intercept(func(call vfs.Call) error {
		mu.Lock()
		defer mu.Unlock()
		for seed := uint64(0); seed < 32 && call.Op == vfs.OpSyncDir; seed++ {
			images = append(images, disk.AfterPowerCut(seed))
		}
		return nil
	})
	require.NoError(t, errors.Join(db.Rekey(t.Context(), harness.EncryptionKey(1)), db.Close()))
	for _, image := range images {
		secret, err := secrets{0, 1}.find(image, storeDir)
		require.NoError(t, err)
		require.NoError(t, withStore(storeDir, keyedOptions(image, secret), func(db *siftdb.DB) error { return db.Verify(t.Context()) }))
	}
}

// secrets lists the numbers of the encryption keys that a store may have. If it is empty, the store is plain.
type secrets []int

// find returns the one that fits the store in dir. It fails unless exactly one does.
func (s secrets) find(disk vfs.FS, dir string) (int, error) {
	candidates := slices.Compact(slices.Sorted(slices.Values(s)))
	if len(candidates) < 2 {
		return append(candidates, 0)[0], nil
	}
	var fitting []int
	for _, secret := range candidates {
		key, _ := crypt.NewKey(harness.EncryptionKey(secret))
		switch _, _, err := manifest.Load(layout.Folder{FS: disk, Dir: dir}.WithKey(key)); {
		case layout.IsMissing(err):
			return secret, nil
		case err == nil:
			fitting = append(fitting, secret)
		case !errors.Is(err, siftdb.ErrKey):
			return 0, err
		}
	}
	if len(fitting) != 1 {
		return 0, fmt.Errorf("of the keys %v, %v open %s", candidates, fitting, dir)
	}
	return fitting[0], nil
}

func keyedOptions(disk vfs.FS, secret int) siftdb.Options {
	opts := smallOptions(disk)
	opts.EncryptionKey = harness.EncryptionKey(secret)
	return opts
}

// rekey gives the store a key that it has not had. Once that has succeeded, no other may open it.
func (w *workload) rekey() error {
	next := slices.Max(w.secrets) + 1
	w.change(func() { w.secrets = append(slices.Clip(w.secrets), next) })
	if err := w.db.Rekey(context.Background(), harness.EncryptionKey(next)); err != nil {
		return err
	}
	w.change(func() { w.secrets = secrets{next} })
	w.markSynced()
	return nil
}
