package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"
)

func readLevelDB(path string, put func(record) error, _ func(string)) error {
	db, err := leveldb.OpenFile(path, &opt.Options{ReadOnly: true, Strict: opt.StrictAll}) // by default, it skips damaged records
	if err != nil {
		return err
	}
	if err := checkLevelDBLog(path); err != nil {
		return errors.Join(err, db.Close())
	}
	it := db.NewIterator(nil, nil)
	for err == nil && it.Next() {
		err = put(record{key: it.Key(), value: it.Value()})
	}
	err = errors.Join(err, it.Error())
	it.Release()
	return errors.Join(err, db.Close())
}

// checkLevelDBLog checks that the log which the manifest names is there.
func checkLevelDBLog(dir string) error {
	manifest, err := os.ReadFile(filepath.Join(dir, "CURRENT"))
	if err != nil {
		return err
	}
	first, err := firstLog(filepath.Join(dir, strings.TrimSpace(string(manifest))))
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, fmt.Sprintf("%06d.log", first))); err != nil {
		return fmt.Errorf("a log is missing: %w", err)
	}
	return nil
}
