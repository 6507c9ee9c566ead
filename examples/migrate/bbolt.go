package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

const maxBucketName = 255

func readBbolt(path string, put func(record) error, omit func(string)) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: 100 * time.Millisecond})
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return fmt.Errorf("%s is open in another program", path)
	} else if err != nil {
		return err
	}
	taken := map[string]bool{}
	var readBucket func(name string, bucket *bbolt.Bucket) error
	readBucket = func(name string, bucket *bbolt.Bucket) error {
		switch {
		case len(name) > maxBucketName:
			omit(fmt.Sprintf("the bucket %.60q, because its name is longer than %d bytes", name, maxBucketName))
			return nil
		case taken[name]:
			omit(fmt.Sprintf("the bucket %q, because a nested bucket has taken its name", name))
			return nil
		}
		taken[name] = true
		if bucket.Sequence() != 0 {
			omit(fmt.Sprintf("the sequence %d of the bucket %q; keep it as a counter", bucket.Sequence(), name))
		}
		// An empty bucket needs no copy, since a siftdb bucket needs no creation.
		return bucket.ForEach(func(key, value []byte) error {
			if value == nil {
				if inner := bucket.Bucket(key); inner != nil {
					return readBucket(name+"/"+string(key), inner)
				}
			}
			return put(record{bucket: name, key: key, value: value})
		})
	}
	return errors.Join(db.View(func(tx *bbolt.Tx) error {
		if err := checkBbolt(tx); err != nil {
			return err
		}
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error { return readBucket(string(name), bucket) })
	}), db.Close())
}

// checkBbolt checks the store's structure. Keys and values have no checksums.
func checkBbolt(tx *bbolt.Tx) error {
	if err := checkMetaPages(tx.DB().Path(), tx.DB().Info().PageSize); err != nil {
		return err
	}
	var first error
	for err := range tx.Check() {
		first = cmp.Or(first, err)
	}
	return first
}

// checkMetaPages checks both pages that name a root. If the later one is damaged, bbolt reads an earlier state in silence.
func checkMetaPages(path string, pageSize int) error {
	const pageHeaderBytes, metaBytes, checksumBytes = 16, 56, 8
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for page := range 2 {
		meta := make([]byte, metaBytes+checksumBytes)
		if _, err := file.ReadAt(meta, int64(page*pageSize+pageHeaderBytes)); err != nil {
			return err
		}
		checksum := fnv.New64a()
		checksum.Write(meta[:metaBytes])
		if checksum.Sum64() != binary.NativeEndian.Uint64(meta[metaBytes:]) {
			return fmt.Errorf("meta page %d of %s fails its checksum", page, path)
		}
	}
	return nil
}
