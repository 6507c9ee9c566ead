package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/siftdb/siftdb"
)

// A record is one key of the old store. Its bytes are valid until the next record is read.
type record struct {
	bucket     string // empty for none
	key, value []byte
	expiry     time.Time // zero for never
}

// A source reads the store at path. It calls put for each key, and omit with a description of anything else that it finds.
type source func(path string, put func(record) error, omit func(string)) error

// obstacle says why siftdb cannot hold r, or returns "".
func (r record) obstacle() string {
	switch {
	case len(r.key) == 0:
		return "it is empty"
	case len(r.key) > siftdb.MaxKeySize:
		return "it is longer than " + humanize.IBytes(siftdb.MaxKeySize)
	case len(r.value) > siftdb.MaxValueSize:
		return "its value is longer than " + humanize.IBytes(siftdb.MaxValueSize)
	}
	return ""
}

func (r record) String() string {
	if r.bucket == "" {
		return fmt.Sprintf("the key %.60q", r.key)
	}
	return fmt.Sprintf("the key %.60q in the bucket %q", r.key, r.bucket)
}

type tally struct{ keys, bytes int64 }

func (t tally) String() string {
	return fmt.Sprintf("%s keys (%s)", humanize.Comma(t.keys), humanize.IBytes(uint64(t.bytes)))
}

type migration struct {
	read     source
	from, to string
	log      io.Writer
	progress <-chan time.Time // Each tick prints a line.

	copied  tally
	omitted int64
}

// run builds the copy under another name, so that a store at m.to is always a whole one.
func (m *migration) run(ctx context.Context) (err error) {
	if err := m.checkPaths(); err != nil {
		return err
	}
	// Pebble and goleveldb create a lock file even to read.
	if lock := filepath.Join(m.from, "LOCK"); isAbsent(lock) {
		defer os.Remove(lock)
	}
	partial := m.to + ".partial"
	if err := os.Mkdir(partial, 0o777); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(partial)) }()
	if err := withStore(partial, nil, func(db *siftdb.DB) error { return m.copy(ctx, db) }); err != nil {
		return err
	}
	if err := withStore(partial, &siftdb.Options{ReadOnly: true}, func(db *siftdb.DB) error { return m.verify(ctx, db) }); err != nil {
		return err
	}
	return os.Rename(partial, m.to)
}

func (m *migration) checkPaths() error {
	from, err := os.Stat(m.from)
	if err != nil {
		return err
	}
	if m.to, err = filepath.Abs(m.to); err != nil {
		return err
	}
	if !isAbsent(m.to) {
		return fmt.Errorf("%s exists already; name a new folder", m.to)
	}
	for dir := m.to; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, from) {
			return fmt.Errorf("%s is inside the old store; name a folder outside it", m.to)
		}
	}
	return nil
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func withStore(dir string, options *siftdb.Options, use func(*siftdb.DB) error) error {
	db, err := siftdb.Open(dir, options)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

// each reads the old store. It calls fn for each record, and prints the progress.
func (m *migration) each(ctx context.Context, verb string, omit func(string), fn func(record) error) (done tally, err error) {
	err = m.read(m.from, func(r record) error {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-m.progress:
			fmt.Fprintln(m.log, verb, done)
		default:
		}
		done.keys++
		done.bytes += int64(len(r.key) + len(r.value))
		return fn(r)
	}, omit)
	return done, err
}

func (m *migration) copy(ctx context.Context, db *siftdb.DB) error {
	omit := func(what string) {
		m.omitted++
		fmt.Fprintln(m.log, "not copied:", what)
	}
	return db.Ingest(ctx, func(in *siftdb.Ingestion) (err error) {
		m.copied, err = m.each(ctx, "copied", omit, func(r record) error {
			if r.bucket == "" {
				return in.PutUntil(r.key, r.value, r.expiry)
			}
			return in.Bucket(r.bucket).PutUntil(r.key, r.value, r.expiry)
		})
		return err
	})
}

// verify reads the old store again, and checks that db has the same keys, values and expiries.
// Keys may expire meanwhile, so only those that never do are counted.
func (m *migration) verify(ctx context.Context, db *siftdb.DB) error {
	lasting := 0
	_, err := m.each(ctx, "verified", func(string) {}, func(r record) error {
		if r.expiry.IsZero() {
			lasting++
		}
		if r.bucket == "" {
			return compare(db, r)
		}
		return compare(db.Bucket(r.bucket), r)
	})
	if err != nil {
		return err
	}
	it := db.NewIterator(siftdb.Range{})
	for it.LazyValues(); it.Next(); {
		if it.Expiry().IsZero() {
			lasting--
		}
	}
	if err := it.Close(); err != nil || lasting == 0 {
		return err
	}
	return errors.New("the copy has keys that the old store lacks")
}

func compare(db siftdb.Reader, want record) error {
	value, err := db.Get(want.key)
	var expiry time.Time
	if err == nil {
		expiry, err = db.Expiry(want.key)
	}
	switch {
	case errors.Is(err, siftdb.ErrNotFound) && !want.expiry.IsZero() && !want.expiry.After(time.Now()):
		return nil
	case err != nil:
		return fmt.Errorf("reading %s from the copy: %w", want, err)
	case !bytes.Equal(value, want.value) || !expiry.Equal(want.expiry):
		return fmt.Errorf("%s differs in the copy", want)
	}
	return nil
}
