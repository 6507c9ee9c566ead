// Package importer loads CSV, TSV, JSON and plain lines into a store.
//
// Keys and values are stored as written. Input that could be read in two ways
// stops the import or causes a warning. Advise adds the kvcli flag that chooses
// between the two readings.
package importer

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
)

// A Summary counts the rows of an import.
type Summary struct {
	Format  Format
	Rows    int64   // rows stored
	Expired int64   // rows read whose expiry had passed; they delete their keys
	Skipped int64   // rows above the header, and rows that repeat the header
	Short   int64   // rows that lack some of the last columns, none of which was asked for
	Repeats Repeats // rows with the same key as an earlier row

	// Separator is set if a separator other than the format's default was detected.
	Separator string
}

// Load stores the remaining rows in order, and syncs the store. If a row cannot be
// read, every row before it is still stored.
func (r *Reader) Load(db *siftdb.DB) (Summary, error) {
	loader := db.NewLoader()
	var into siftdb.Writer = loader
	if r.bucket != "" {
		into = loader.Bucket(r.bucket)
	}
	err := r.putRows(into)
	if closeErr := loader.Close(); closeErr != nil && !errors.Is(err, closeErr) {
		err = closeErr
	}
	return r.summary(private.API.Committed(loader)), err
}

// Ingest writes the remaining rows to in. With replace, it first deletes the bucket or the prefix, and refuses an input without rows.
func (r *Reader) Ingest(in *siftdb.Ingestion, replace bool) (Summary, error) {
	var into siftdb.Writer = in
	if r.bucket != "" {
		into = in.Bucket(r.bucket)
	}
	switch {
	case !replace:
	case errors.Is(r.err, io.EOF):
		return Summary{}, errors.New("the input has no rows, so --replace would only delete; use kvcli delete for that")
	case len(r.prefix) == 0:
		_ = into.DeleteAll() // in remembers an error
	default:
		_ = into.DeleteRange(siftdb.Prefix(r.prefix))
	}
	err := r.putRows(into)
	return r.summary(r.repeats.rows), err
}

func (r *Reader) putRows(into siftdb.Writer) error {
	prefixed := bytes.Clone(r.prefix)
	for ; r.err == nil; r.advance() {
		key, expiry := r.row.key, r.row.expiry
		if len(r.prefix) > 0 {
			prefixed = append(prefixed[:len(r.prefix)], key...)
			key = prefixed
		}
		if expiry.IsZero() && r.ttl > 0 && (len(r.noTTL) == 0 || !bytes.HasPrefix(key, r.noTTL)) {
			expiry = time.Now().Add(r.ttl)
		} else if !expiry.IsZero() && !expiry.After(time.Now()) {
			r.expired++
		}
		if err := into.PutUntil(key, r.row.value, expiry); errors.Is(err, siftdb.ErrTooLarge) {
			return r.locate(err) // The prefix or the bucket has taken the key over the limit.
		} else if err != nil {
			return err
		}
		r.repeats.add(r.row.key)
	}
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

func (r *Reader) summary(stored int64) Summary {
	summary := Summary{Format: r.format, Rows: stored, Expired: r.expired, Repeats: r.repeats.result()}
	if csv, ok := r.parser.(*csvParser); ok {
		summary.Skipped, summary.Short, summary.Separator = csv.skipped, csv.short, csv.detected
	}
	return summary
}

// Keys returns the keys of the rows that remain.
func (r *Reader) Keys() ([][]byte, error) {
	var keys [][]byte
	for ; r.err == nil; r.advance() {
		keys = append(keys, bytes.Clone(r.row.key))
	}
	if errors.Is(r.err, io.EOF) {
		return keys, nil
	}
	return nil, r.err
}
