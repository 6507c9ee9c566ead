package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// soakOptions returns other options for each writer. The limit leaves too little room for the filters and indexes.
func soakOptions(dir, disk string) siftdb.Options {
	const memtable = 512 << 10
	r := rand.New(rand.NewPCG(rand.Uint64(), 0))
	opts := siftdb.Options{
		KeepChanges: soakKeepChanges, MemtableSize: memtable, MemoryLimit: 6*memtable + 128<<10,
		LargeValueSize: oneOf(r, 300, 1000, 4096), Compression: oneOf(r, siftdb.Snappy, siftdb.Zstd),
		Filter:        &siftdb.FilterOptions{Kind: oneOf(r, siftdb.Bloom, siftdb.Ribbon), RangeBitsPerKey: 16, Prefix: siftdb.PrefixThrough('/', 1)},
		EncryptionKey: harness.EncryptionKey(presentSecret(vfs.OS(), dir)),
	}
	if disk == fillingDisk {
		opts.FS = fillingFS{vfs.OS()}
	}
	return opts
}

// A fillingFS has no space during one second in eight.
type fillingFS struct{ vfs.FS }

func (f fillingFS) Create(name string) (vfs.File, error) {
	file, err := f.FS.Create(name)
	if err != nil {
		return nil, err
	}
	return fillingFile{file}, nil
}

type fillingFile struct{ vfs.File }

func (f fillingFile) WriteAt(data []byte, offset int64) (int, error) {
	if time.Now().Unix()%8 == 0 {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(data, offset)
}

const soakBuckets, ingestedKeys = 20, 50_000

// fillForSoak gives a store the size that it will keep, so that any growth is a leak.
func fillForSoak(db *siftdb.DB) error {
	r := rand.New(rand.NewPCG(rand.Uint64(), 0))
	return db.Ingest(context.Background(), func(in *siftdb.Ingestion) error {
		for range 10 * soakBuckets * keyCount {
			_ = randomEdit(r)(in.Bucket(fmt.Sprint(r.IntN(soakBuckets)))) // Ingest returns the error
		}
		return replaceBucket(in)
	})
}

// keepBusy computes and allocates in every other second. So the store meets both a busy process and a high rate of writes.
func keepBusy() {
	for {
		for start := time.Now(); time.Since(start) < time.Second; {
			harness.Value(0, 32<<10)
		}
		time.Sleep(time.Second)
	}
}

// useEveryFeature changes a bounded amount of data beside busy goroutines, until that fails.
func useEveryFeature(db *siftdb.DB, dir string) error {
	for range runtime.GOMAXPROCS(0) {
		go keepBusy()
	}
	failed := make(chan error)
	repeat := func(longestPause time.Duration, job func() error) {
		var err error
		for err == nil {
			time.Sleep(rand.N(longestPause))
			err = retryWhileFull(job)
		}
		failed <- err
	}
	ctx, secret := context.Background(), presentSecret(vfs.OS(), dir)
	go repeat(time.Millisecond, func() error { return transactBesideSnapshot(db) })
	go repeat(5*time.Second, func() error { return db.Ingest(ctx, replaceBucket) })
	go repeat(30*time.Second, func() error {
		err := db.Rekey(ctx, harness.EncryptionKey(secret+1))
		if err == nil {
			secret++
		}
		return err
	})
	return <-failed
}

func transactBesideSnapshot(db *siftdb.DB) error {
	r, snapshot := rand.New(rand.NewPCG(rand.Uint64(), 0)), db.Snapshot()
	var err error
	for i := 0; i < 300 && err == nil; i++ {
		name, edits := fmt.Sprint(r.IntN(soakBuckets)), []edit{randomEdit(r), randomEdit(r), randomEdit(r)}
		err = db.Update(context.Background(), func(tx *siftdb.Tx) error {
			tx.SetDurability(siftdb.Durability(i % 3))
			_, err := tx.Bucket("changes").Add([]byte(name), 1)
			_, readErr := snapshot.Bucket("ingested").Has(harness.Key(r.IntN(ingestedKeys)))
			return errors.Join(err, readErr, applyAll(tx.Bucket(name), edits), scan(snapshot.Bucket(name), siftdb.Prefix([]byte("a/")), state{}))
		})
		time.Sleep(time.Millisecond)
	}
	return errors.Join(err, snapshot.Close())
}

func replaceBucket(in *siftdb.Ingestion) error {
	bucket := in.Bucket("ingested")
	err := bucket.DeleteAll()
	for _, i := range rand.Perm(ingestedKeys) {
		err = cmp.Or(err, bucket.Put(harness.Key(i), harness.Value(i, 100)))
	}
	return err
}
