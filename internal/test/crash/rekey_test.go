package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// imagesAtSyncs calls work, and returns an image for each seed from just before each sync of a folder.
func imagesAtSyncs(disk *vfs.Mem, seeds uint64, image func(seed uint64) *vfs.Mem, work func()) (images []*vfs.Mem) {
	var mu sync.Mutex
	disk.Intercept(func(call vfs.Call) error {
		mu.Lock()
		defer mu.Unlock()
		for seed := uint64(0); seed < seeds && call.Op == vfs.OpSyncDir; seed++ {
			images = append(images, image(seed))
		}
		return nil
	})
	defer disk.Intercept(nil)
	work()
	return images
}

func withPresentKey(disk *vfs.Mem, use func(*siftdb.DB) error) error {
	return withStore(storeDir, keyedOptions(disk, presentSecret(disk, storeDir)), use)
}

func TestARekeyThatFlushesNothingSyncsItsNewLog(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, smallOptions(disk))
	rekey := func() { require.NoError(t, errors.Join(db.Rekey(t.Context(), harness.EncryptionKey(1)), db.Close())) }
	for _, image := range imagesAtSyncs(disk, 32, disk.AfterPowerCut, rekey) {
		require.NoError(t, withPresentKey(image, func(db *siftdb.DB) error { return db.Verify(t.Context()) }))
	}
}

func TestAPowerCutInTheOpenAfterAKilledRekeyKeepsTheHistory(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, smallOptions(disk))
	require.NoError(t, db.Put(keys[0], nil))
	want := db.Position()
	rekey := func() { require.NoError(t, errors.Join(db.Rekey(t.Context(), harness.EncryptionKey(1)), db.Close())) }
	for _, killed := range imagesAtSyncs(disk, 1, func(uint64) *vfs.Mem { return disk.AfterKill() }, rekey) {
		reopen := func() { require.NoError(t, withPresentKey(killed, func(*siftdb.DB) error { return nil })) }
		for _, image := range imagesAtSyncs(killed, 24, killed.AfterPowerCut, reopen) {
			require.NoError(t, withPresentKey(image, func(db *siftdb.DB) error {
				require.Equal(t, want, db.Position())
				return nil
			}))
		}
	}
}

// secrets lists the numbers of the encryption keys that a store may have. A plain store has 0.
type secrets []int

// find returns the one that fits the store in dir. It fails unless exactly one does.
func (s secrets) find(disk vfs.FS, dir string) (int, error) {
	candidates := slices.Compact(slices.Sorted(slices.Values(s)))
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var fitting []int
	for _, secret := range candidates {
		switch err := loadManifest(disk, dir, secret); {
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

// presentSecret returns the number of the first key that a store does not refuse.
func presentSecret(disk vfs.FS, dir string) (secret int) {
	for errors.Is(loadManifest(disk, dir, secret), siftdb.ErrKey) {
		secret++
	}
	return secret
}

func loadManifest(disk vfs.FS, dir string, secret int) error {
	key, _ := crypt.NewKey(harness.EncryptionKey(secret))
	_, _, err := manifest.Load(layout.Folder{FS: disk, Dir: dir}.WithKey(key))
	return err
}

func keyedOptions(disk vfs.FS, secret int) siftdb.Options {
	opts := smallOptions(disk)
	opts.EncryptionKey = harness.EncryptionKey(secret)
	return opts
}

// rekey gives the store a key that it has not had. Once that has succeeded, no other may open it.
func (w *workload) rekey() error {
	if err := w.updateMirror(w.db); err != nil { // with the commits that Rekey drops
		return err
	}
	old, next := w.secret, slices.Max(w.secrets)+1
	w.change(func() { w.secrets, w.rekeying = append(slices.Clip(w.secrets), next), true })
	failure := w.db.Rekey(context.Background(), harness.EncryptionKey(next))
	if failure == nil {
		w.change(func() { w.secrets, w.rekeying = secrets{next}, false })
		w.markSynced()
		w.coverage.Rekeyed(old)
	}
	synctest.Wait()
	defer w.fault.suspend()()
	var err error
	if w.secret, err = w.secrets.find(w.opts.FS, storeDir); err != nil {
		return err
	}
	if w.follower != nil && w.secret != old {
		if err := w.follower.Refresh(context.Background()); !errors.Is(err, siftdb.ErrKey) {
			return fmt.Errorf("%w: a follower with the old key gets %w", errWrongAnswer, err)
		}
		err = w.closeFollower()
	}
	return cmp.Or(err, failure)
}

// checkNoOldKey requires that no table, value file or log has a key from before the store's present one.
func checkNoOldKey(disk vfs.FS, secret int) error {
	names, err := disk.List(storeDir)
	for old := 1; old < secret && err == nil; old++ {
		key, _ := crypt.NewKey(harness.EncryptionKey(old))
		for _, name := range names {
			_, _, numbered := layout.Parse(name)
			data, _ := layout.ReadFile(disk, storeDir+"/"+name) // the disk does not fail
			if numbered && len(data) >= crypt.HeaderBytes && key.Check(name, data) == nil {
				return fmt.Errorf("%s has key %d, after a change to key %d", name, old, secret)
			}
		}
	}
	return err
}
