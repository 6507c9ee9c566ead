package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// keyed returns options with small files, whose bytes would show if they were plain.
func keyed(disk vfs.FS, secret int) siftdb.Options {
	return siftdb.Options{
		FS: disk, EncryptionKey: harness.EncryptionKey(secret), MemtableSize: 16 << 10, LargeValueSize: 300,
		Compression: siftdb.NoCompression, KeepChanges: 1 << 20, Filter: &siftdb.FilterOptions{RangeBitsPerKey: 16},
	}
}

// fillEveryFile leaves keys in tables, in value files and in the log.
func fillEveryFile(t *testing.T, db *siftdb.DB) map[string]string {
	load(t, db, shuffled(600), 60)
	load(t, db, shuffled(40), 500)
	put(t, db, string(key(1000)), "a value in the log")
	return harness.Contents(t, db)
}

// writesOfEveryFeature returns all that a store writes while it makes each kind of file.
func writesOfEveryFeature(t *testing.T, secret int) (paths []string, writes [][]byte) {
	var mu sync.Mutex
	disk := &harness.SpyFS{FS: vfs.NewMem(), Wrote: func(w harness.Write) {
		mu.Lock()
		defer mu.Unlock()
		if !strings.HasSuffix(w.Path, layout.Reserve) { // its filler is the same in every store
			paths, writes = append(paths, w.Path), append(writes, bytes.Clone(w.Data))
		}
	}}
	synctest.Test(t, func(t *testing.T) {
		opts, ctx := keyed(disk, secret), t.Context()
		db := open(t, opts)
		fillEveryFile(t, db)
		require.NoError(t, db.Ingest(ctx, func(in *siftdb.Ingestion) (err error) {
			for _, i := range shuffled(600) { // in several spills
				err = in.Put(key(i), value(i, 100))
			}
			return err
		}))
		require.NoError(t, errors.Join(db.Put(key(1), value(1, 100<<10)), db.DeleteRange(siftdb.Range{Start: key(5), End: key(9)})))
		backUp(t, db, backupDir)
		require.NoError(t, errors.Join(db.Checkpoint(ctx, "checkpoint"), db.Compact(ctx, siftdb.Range{})))
		backUp(t, db, backupDir)
		require.NoError(t, db.Close())
		_, err := siftdb.Repair(ctx, dir, "repaired", &opts)
		require.NoError(t, err)
	})
	return paths, writes
}

func TestNoWriteOfAnEncryptedStoreHasBytesOfThePlainOne(t *testing.T) {
	// These cover keys, values, indexes and filters alike.
	const window = 12
	plain := map[[window]byte]bool{}
	_, writes := writesOfEveryFeature(t, 0)
	for _, data := range writes {
		for ; len(data) >= window; data = data[5:] {
			if bytes.Count(data[:window], []byte{0}) < 3 { // padding and records' lengths are no secret
				plain[[window]byte(data)] = true
			}
		}
	}
	require.True(t, plain[[window]byte(value(1, window))] || plain[[window]byte(key(1))], "the check can fail")
	paths, writes := writesOfEveryFeature(t, 1)
	kinds := map[string]bool{}
	for i, data := range writes {
		kinds[filepath.Ext(paths[i])] = true
		for ; len(data) >= window; data = data[1:] {
			if plain[[window]byte(data)] {
				t.Fatalf("%s has %q", paths[i], data[:window])
			}
		}
	}
	require.Equal(t, map[string]bool{"": true, ".tmp": true, ".wal": true, ".table": true, ".values": true}, kinds)
}

func TestCopiesOfAFolderAndRefusedWritesShareNoNonce(t *testing.T) {
	nonces, disk := &harness.Nonces{T: t}, vfs.NewMem()
	opts := keyed(nonces.Watch(disk), 1)
	db := open(t, opts)
	put(t, db, "first", "value")
	require.NoError(t, db.Close())
	harness.CopyFiles(t, disk, dir, "copy")
	for _, folder := range []string{dir, "copy"} {
		db := openAt(t, folder, opts)
		disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpWrite && strings.HasSuffix(call.Path, ".wal") {
				return errors.Join(syscall.ENOSPC, io.ErrShortWrite)
			}
			return nil
		})
		require.Error(t, db.Put([]byte("refused"), value(1, 200)))
		disk.Intercept(nil)
		require.NoError(t, errors.Join(db.Put([]byte(folder), value(2, 400)), db.Flush(), db.Close()))
	}
	require.Greater(t, nonces.Count(), 20)
}

func TestAKeyThatDoesNotFitIsErrKeyAndChangesNothing(t *testing.T) {
	for _, c := range [][2]int{{1, 0}, {1, 2}, {0, 1}} {
		disk := vfs.NewMem()
		db := open(t, keyed(disk, c[0]))
		fillEveryFile(t, db)
		require.NoError(t, errors.Join(db.Close(), disk.Remove(dir+"/LOCK")))
		before, wrong := filesOf(t, disk, dir), keyed(disk, c[1])
		requireErrKey := func(err error) {
			require.ErrorIs(t, err, siftdb.ErrKey)
			require.NotErrorIs(t, err, siftdb.ErrCorrupt)
		}
		for _, mode := range [][2]bool{{false, false}, {true, false}, {true, true}} {
			opts := wrong
			opts.ReadOnly, opts.Follow = mode[0], mode[1]
			_, err := siftdb.Open(dir, &opts)
			requireErrKey(err)
		}
		_, err := siftdb.Repair(t.Context(), dir, "repaired", &wrong)
		requireErrKey(err)
		require.Equal(t, before, filesOf(t, disk, dir))

		require.NoError(t, disk.Remove(dir+"/MANIFEST"))
		_, err = siftdb.Repair(t.Context(), dir, "repaired", &wrong)
		requireErrKey(err)
		report, err := siftdb.Repair(t.Context(), dir, "repaired", new(keyed(disk, c[0])))
		require.NoError(t, err)
		require.EqualValues(t, 601, report.Keys)
	}
	for _, short := range [][]byte{{}, make([]byte, 16), make([]byte, 64)} {
		_, err := siftdb.Open(dir, &siftdb.Options{FS: vfs.NewMem(), EncryptionKey: short})
		require.ErrorIs(t, err, siftdb.ErrKey)
	}
}

func TestPrintedOptionsLackTheKey(t *testing.T) {
	with, without := siftdb.Options{MemtableSize: 77, EncryptionKey: harness.EncryptionKey(1)}, siftdb.Options{MemtableSize: 77}
	for _, format := range []string{"%v", "%+v", "%#v", "%s", "%x", "%q"} {
		require.Equal(t, fmt.Sprintf(format, without), fmt.Sprintf(format, &with))
	}
	require.Contains(t, fmt.Sprintf("%+v", with), "MemtableSize:77")
	encoded, err := json.Marshal(with)
	require.NoError(t, err)
	require.NotContains(t, string(encoded), "EncryptionKey")
}

func TestDamageStaysLocalAndTheLogNamesNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged bytes.Buffer
		opts := keyed(vfs.NewMem(), 1)
		opts.MemtableSize, opts.Logger = 1<<20, slog.New(slog.NewTextHandler(&logged, nil))
		db := open(t, opts)
		load(t, db, ascending(1000), 100)
		path := named(t, opts.FS, dir, ".table")[0]
		flipByte(t, opts.FS, path, 50_000)
		require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
		var lost int
		for i := range 1000 {
			if got, err := db.Get(key(i)); errors.Is(err, siftdb.ErrCorrupt) {
				lost++
			} else {
				require.Equal(t, value(i, 100), got)
			}
		}
		require.True(t, 0 < lost && lost < 90, "%d keys are lost, which is not one block or two", lost)
		require.ErrorContains(t, db.Err(), "key000")
		require.NoError(t, db.Close())
		require.Contains(t, logged.String(), filepath.Base(path))
		require.NotContains(t, logged.String(), "key000")
	})
}

func TestAChangedOrSwappedFileIsCorrupt(t *testing.T) {
	// Two stores with one key and the same writes have files of the same names and contents.
	var files [2]map[string][]byte
	for i := range files {
		synctest.Test(t, func(t *testing.T) {
			opts := keyed(vfs.NewMem(), 1)
			opts.KeepChanges, opts.MemtableSize = 0, 1<<20
			db := open(t, opts)
			fillEveryFile(t, db)
			require.NoError(t, db.Close())
			files[i] = filesOf(t, opts.FS, dir)
		})
	}
	requireCorrupt := func(path string, content []byte) {
		opts := keyed(vfs.NewMem(), 1)
		require.NoError(t, open(t, opts).Close())
		for name, data := range files[0] {
			if name == path {
				data = content
			}
			_, _ = opts.FS.Create(name) // some exist
			harness.ReplaceFile(t, opts.FS, name, data)
		}
		opts.ReadOnly = true
		db, err := siftdb.Open(dir, &opts)
		if err == nil {
			err = errors.Join(db.Verify(t.Context()), db.Close())
		}
		if path == "" {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, siftdb.ErrCorrupt, path)
		}
	}
	requireCorrupt("", nil)
	for path, data := range files[0] {
		kind, number, numbered := layout.Parse(filepath.Base(path))
		if numbered {
			require.Len(t, files[1][path], len(data))
			requireCorrupt(path, files[1][path])
			requireCorrupt(path, slices.Concat(data[:len(data)-30], files[1][path][len(data)-30:]))
		}
		switch changed := bytes.Clone(data); {
		case kind == layout.Log: // its last record gets a change, and checksums to suit
			framer, at := logformat.Framer{Number: number}, logformat.FileHeaderBytes
			at += logformat.RecordHeaderBytes + len(framer.Payload(data, at))
			payload := framer.Payload(changed, at)
			payload[len(payload)-20] ^= 1
			requireCorrupt(path, append(framer.AppendHeader(changed[:at], payload, int64(at), int64(at)), payload...))
		case strings.HasSuffix(path, layout.Manifest) || strings.HasSuffix(path, layout.History):
			changed[len(changed)/2] ^= 1
			requireCorrupt(path, base.AppendChecksum(changed[:len(changed)-base.ChecksumBytes]))
		}
	}
}

func TestNoCompactionDropsATableWhoseFileIsAnother(t *testing.T) {
	opts := keyed(vfs.NewMem(), 1)
	opts.MemtableSize = 1 << 20
	db := open(t, opts)
	want := fillEveryFile(t, db)
	require.NoError(t, db.Close())
	paths, files := named(t, opts.FS, dir, ".table"), filesOf(t, opts.FS, dir)
	harness.ReplaceFile(t, opts.FS, paths[0], files[paths[1]])
	db = open(t, opts)
	require.ErrorIs(t, db.Compact(t.Context(), siftdb.Range{}), siftdb.ErrCorrupt)
	require.NoError(t, db.Close())
	harness.ReplaceFile(t, opts.FS, paths[0], files[paths[0]])
	require.Equal(t, want, harness.Contents(t, open(t, opts)))
}

func TestACompactionMakesNoForgedValueReadable(t *testing.T) {
	opts := keyed(vfs.NewMem(), 1)
	opts.MemtableSize = 1 << 20
	db := open(t, opts)
	// Only its checksum marks a value that is copied in spite of damage, and zeros would pass this one's.
	require.NoError(t, errors.Join(db.Put(key(1), make([]byte, 5000)), db.Put(key(2), value(2, 5000)), db.Flush(), db.Delete(key(2))))
	flipByte(t, opts.FS, named(t, opts.FS, dir, ".values")[0], 100)
	require.NoError(t, db.Compact(t.Context(), siftdb.Range{}))
	_, err := db.Get(key(1))
	require.ErrorIs(t, err, siftdb.ErrCorrupt)
}
