package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"
)

func readPebble(path string, put func(record) error, omit func(string)) error {
	db, err := pebble.Open(path, &pebble.Options{
		ReadOnly: true,
		Logger:   quietLog{pebble.DefaultLogger},
		// By default, Pebble ends the process when it meets damage. The iterator reports it too.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	})
	if err != nil {
		return err
	}
	if err := checkPebbleLogs(path); err != nil {
		return errors.Join(err, db.Close())
	}
	it, err := db.NewIter(&pebble.IterOptions{KeyTypes: pebble.IterKeyTypePointsAndRanges})
	if err != nil {
		return errors.Join(err, db.Close())
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		isPoint, inRange := it.HasPointAndRange()
		if inRange && it.RangeKeyChanged() {
			start, end := it.RangeBounds()
			omit(fmt.Sprintf("the range key from %.60q to %.60q", start, end))
		}
		if isPoint {
			var value []byte
			if value, err = it.ValueAndErr(); err == nil {
				err = put(record{key: it.Key(), value: value})
			}
		}
	}
	return errors.Join(err, it.Close(), db.Close())
}

// checkPebbleLogs checks that the logs are there, and that each ends with the trailer that closing it writes.
func checkPebbleLogs(dir string) error {
	store, err := pebble.Peek(dir, vfs.Default)
	if err != nil {
		return err
	}
	first, err := firstLog(store.ManifestFilename)
	if err != nil {
		return err
	}
	if options, _ := os.ReadFile(store.OptionsFilename); bytes.Contains(options, []byte("disable_wal=true")) { // the file may be missing
		return nil
	}
	logs, err := wal.Scan(wal.Dir{FS: vfs.Default, Dirname: dir})
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(log wal.LogicalLog) bool { return uint64(log.Num) < first })
	if len(logs) == 0 {
		return fmt.Errorf("the log of %s is missing", dir)
	}
	for _, log := range logs {
		_, path := log.SegmentLocation(log.NumSegments() - 1)
		hasTrailer, err := readRecords(path, uint64(log.Num), func(io.Reader) error { return nil })
		if err != nil {
			return err
		}
		if !hasTrailer {
			return fmt.Errorf("%s is cut short, or the store was not closed; in that case open and close it, or a copy of it, with Pebble first", path)
		}
	}
	return nil
}

type quietLog struct{ pebble.Logger }

func (quietLog) Infof(string, ...any) {}
