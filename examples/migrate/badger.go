package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

// lastSecond is the end of the year 9999. It stands for any later expiry, which might overflow.
const lastSecond = 253402300799

func readBadger(path string, put func(record) error, omit func(string)) error {
	var log badgerLog
	options := badger.DefaultOptions(path).WithReadOnly(true).WithVerifyValueChecksum(true).WithLogger(&log)
	if err := checkBadgerManifest(options); err != nil {
		return err
	}
	db, err := badger.Open(options)
	if err != nil {
		// Badger's errors do not always wrap their causes.
		if strings.Contains(err.Error(), badger.ErrTruncateNeeded.Error()) {
			return fmt.Errorf("%s was not closed; open and close it, or a copy of it, with Badger first", path)
		}
		return err
	}
	// An iterator has no error to report: it ends at a damaged block.
	if err := db.VerifyChecksum(); err != nil {
		return errors.Join(err, db.Close())
	}
	return errors.Join(db.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			item := it.Item()
			r := record{key: item.Key()}
			if item.ExpiresAt() != 0 { // 0 means never
				r.expiry = time.Unix(int64(min(item.ExpiresAt(), lastSecond)), 0)
			}
			if item.UserMeta() != 0 {
				omit(fmt.Sprintf("the UserMeta byte %d of %s", item.UserMeta(), r))
			}
			err := item.Value(func(value []byte) error {
				if problem := log.firstError.Load(); problem != nil {
					return errors.New(*problem)
				}
				r.value = value
				return put(r)
			})
			if err != nil {
				return err
			}
		}
		return nil
	}), db.Close())
}

// checkBadgerManifest checks that the manifest lists every table. Badger takes
// a cut manifest for a whole one, and deletes the other tables even when it only reads.
func checkBadgerManifest(options badger.Options) error {
	file, err := os.Open(filepath.Join(options.Dir, badger.ManifestFilename))
	if err != nil {
		return err
	}
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, options.ExternalMagicVersion, options)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(options.Dir)
	for _, entry := range entries {
		id, isTable := table.ParseFileID(entry.Name())
		if _, listed := manifest.Tables[id]; isTable && !listed {
			return fmt.Errorf("%s does not list %s: it is damaged, or the store was not closed", file.Name(), entry.Name())
		}
	}
	return err
}

// A badgerLog remembers the first error. When Badger cannot read a value, it logs that and returns an empty one.
type badgerLog struct{ firstError atomic.Pointer[string] }

func (l *badgerLog) Errorf(format string, args ...any) {
	l.firstError.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

func (*badgerLog) Warningf(string, ...any) {}
func (*badgerLog) Infof(string, ...any)    {}
func (*badgerLog) Debugf(string, ...any)   {}
