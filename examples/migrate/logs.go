package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	pebblerecord "github.com/cockroachdb/pebble/v2/record"
)

// Pebble keeps LevelDB's format for its logs and its manifest. Both libraries take a missing log for an
// empty one, and damage in a file for its end, so this file checks those files first.

// readRecords calls fn for each record of the log with this number or, for 0, of a manifest.
// It reports whether the records end before the file does.
func readRecords(path string, number uint64, fn func(io.Reader) error) (hasTrailer bool, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	records := callWithNumber(pebblerecord.NewReader, file, number)
	for {
		next, err := records.Next()
		if errors.Is(err, io.EOF) {
			size, err := file.Seek(0, io.SeekEnd)
			return records.Offset() < size, err
		}
		if err == nil {
			err = fn(next)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, next)
		}
		if err != nil {
			return false, fmt.Errorf("%s is damaged, or was being written in a crash: %w", path, err)
		}
	}
}

// callWithNumber converts number to a type of Pebble's that other modules cannot name.
func callWithNumber[N ~uint64](newReader func(io.Reader, N) *pebblerecord.Reader, r io.Reader, number uint64) *pebblerecord.Reader {
	return newReader(r, N(number))
}

// firstLog returns the number from which logs have writes that are in no table.
func firstLog(manifest string) (number uint64, _ error) {
	const comparerTag, logTag = 1, 2 // an edit starts with these fields, if it has them
	_, err := readRecords(manifest, 0, func(r io.Reader) error {
		edit := bufio.NewReader(r)
		for {
			tag, err := binary.ReadUvarint(edit)
			if errors.Is(err, io.EOF) || err == nil && tag != comparerTag && tag != logTag {
				return nil
			}
			value, valueErr := binary.ReadUvarint(edit)
			if err = errors.Join(err, valueErr); err != nil || tag == logTag {
				number = value
				return err
			}
			if _, err := edit.Discard(int(value)); err != nil {
				return err
			}
		}
	})
	return number, err
}
