package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/vfs"
)

// A recovery is one way to open a store after a crash.
type recovery int

const (
	asWriter recovery = iota
	withDefaults
	inLittleMemory // most logs are then too large to replay at once
	readOnly
	asFollower
	thoroughly // as a writer, with Verify, Repair and a compaction
)

func randomRecovery(r *rand.Rand) recovery {
	if r.IntN(500) == 0 {
		return withDefaults
	}
	if i := r.IntN(16); i < 6 {
		return [...]recovery{thoroughly, inLittleMemory, readOnly, readOnly, readOnly, asFollower}[i]
	}
	return asWriter
}

func (how recovery) options(disk vfs.FS, secret int) siftdb.Options {
	opts := keyedOptions(disk, secret)
	switch how {
	case withDefaults:
		opts = siftdb.Options{FS: disk, EncryptionKey: opts.EncryptionKey}
	case inLittleMemory:
		opts.MemtableSize, opts.CacheSize, opts.MemoryLimit = 1<<10, 0, 8<<10
	case readOnly, asFollower:
		_, err := disk.Stat(storeDir + "/MANIFEST") // only a writer makes a store
		opts.ReadOnly, opts.Follow = err == nil, err == nil && how == asFollower
	}
	return opts
}

// A trial is all that the result of a check depends on. Many crashes leave the same bytes in a folder, and those need only one check.
type trial struct {
	subject  string
	digest   uint64 // of the folders that the check reads
	elapsed  time.Duration
	how      recovery
	expected [3]int // identifies the guarantee, among those of one workload
}

// once calls check, unless the same trial has passed.
func (c crashTest) once(tr trial, check func() error) error {
	if c.passed[tr] {
		return nil
	}
	if err := inFakeTime(c.t, func() error { time.Sleep(tr.elapsed); return check() }); err != nil {
		return fmt.Errorf("%s: %w", tr.subject, err)
	}
	c.passed[tr] = true
	return nil
}

var digestSeed = maphash.MakeSeed()

// digest returns a hash of the names and bytes at path and below it.
func digest(disk vfs.FS, path string) uint64 {
	if file, err := disk.Open(path); err == nil {
		defer file.Close()
		return digestFile(file)
	}
	names, err := disk.List(path)
	sum := maphash.Comparable(digestSeed, err == nil)
	for _, name := range names {
		sum = maphash.Comparable(digestSeed, [3]uint64{sum, maphash.String(digestSeed, name), digest(disk, path+"/"+name)})
	}
	return sum
}

func digestFile(file vfs.File) uint64 {
	buffers := page.NewBuffers()
	defer buffers.Recycle()
	size, _ := file.Size() // the disk does not fail
	data := page.Sized(&buffers.Stored, int(size))
	_, _ = file.ReadAt(data, 0)
	return maphash.Bytes(digestSeed, data)
}

// check requires the checkpoint, the backup and the store on a crashed disk to be as guaranteed.
func (c crashTest) check(disk *vfs.Mem, crash crash, p guarantee) error {
	how := randomRecovery(c.rand)
	expected := [3]int{p.revision, len(p.states), p.written}
	backups := digest(disk, p.backup.dir())
	return errors.Join(
		c.once(trial{"the checkpoint", digest(disk, p.checkpoint.dir), crash.elapsed, asWriter, expected}, func() error { return p.checkpoint.check(disk) }),
		c.once(trial{"the backup", backups, crash.elapsed, readOnly, expected}, func() error { return p.backup.check(disk) }),
		c.once(trial{"the store", digest(disk, filepath.Dir(storeDir)) ^ backups, crash.elapsed, how, expected}, func() error { return c.checkStore(disk, p, how) }),
	)
}

// checkStore recovers the store. The watcher must then resume, and the backup must take an update.
func (c crashTest) checkStore(disk *vfs.Mem, p guarantee, how recovery) error {
	c.totals.recovered.Add(1)
	secret, err := p.secrets.find(disk, storeDir)
	if err != nil {
		return err
	}
	crashed := disk
	if how == thoroughly {
		crashed = disk.AfterKill()
	}
	opts := how.options(c.nonces.Watch(disk), secret)
	return withStore(storeDir, opts, func(db *siftdb.DB) error {
		found, err := expect(db, p.afterKill()...)
		if err == nil && !opts.ReadOnly {
			err = checkNoStrayFile(disk, db)
		}
		if err == nil {
			err = p.mirror.check(db, found)
		}
		if err == nil && len(p.backup.states) > 0 {
			err = checkBackupUpdate(disk, db, backup{secret, []state{found}, true})
			if p.rekeying && opts.ReadOnly && awaitsRekey(err) {
				err = nil
			}
		}
		if err != nil || how != thoroughly {
			return err
		}
		if secret > 1 && !p.rekeying {
			err = checkNoOldKey(crashed, secret)
		}
		return cmp.Or(err, checkRepair(crashed, secret, found), checkAfterCompaction(db, found, longestTTL))
	})
}

// checkBackupUpdate reads the backup by one scan, since Backup itself verifies that the filters lead to every key.
func checkBackupUpdate(disk vfs.FS, db *siftdb.DB, want backup) error {
	if _, err := db.Backup(context.Background(), want.dir()); err != nil {
		return fmt.Errorf("backup: %w", err)
	}
	return withStore(want.dir(), readOnly.options(disk, want.secret), func(copied *siftdb.DB) error {
		_, err := part{reader: copied}.match(want.states...)
		return err
	})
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

// check requires a finished checkpoint to open with all its data. An unfinished
// one must either do the same or fail to open.
func (c checkpoint) check(disk vfs.FS) error {
	if _, err := disk.Stat(c.dir); err != nil && !c.finished {
		return nil
	}
	secret, err := c.secrets.find(disk, c.dir)
	if err != nil {
		return err
	}
	opened := false
	err = withStore(c.dir, keyedOptions(disk, secret), func(db *siftdb.DB) error {
		opened = true
		_, err := expect(db, c.contents)
		return err
	})
	if opened || c.finished {
		return err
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
