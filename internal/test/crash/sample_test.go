package crash

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/vfs"
)

// A folder maps the base name of each file in a store to its contents.
type folder map[string]string

func readFolder(t testing.TB, fsys vfs.FS, dir string) folder {
	t.Helper()
	files := folder{}
	for path, data := range harness.FilesOf(t, fsys, dir) {
		files[filepath.Base(path)] = string(data)
	}
	return files
}

// onDisk returns a new in-memory disk that has the files in storeDir.
func (files folder) onDisk(t *testing.T) *vfs.Mem {
	t.Helper()
	disk := vfs.NewMem()
	require.NoError(t, errors.Join(disk.Mkdir(filepath.Dir(storeDir)), disk.Mkdir(storeDir)))
	for name, data := range files {
		f, err := disk.Create(filepath.Join(storeDir, name))
		require.NoError(t, err)
		_, err = f.WriteAt([]byte(data), 0)
		require.NoError(t, errors.Join(err, f.Close()))
	}
	return disk
}

func (files folder) with(name, data string) folder {
	files = maps.Clone(files)
	files[name] = data
	return files
}

func (files folder) without(name string) folder {
	files = maps.Clone(files)
	delete(files, name)
	return files
}

// A sampleStore is a small store that uses every feature of the format. It has three
// codecs, tables with and without filters on two levels, value files, and a log of several commits.
// It has every kind of entry, and each kind shadows an older entry.
type sampleStore struct {
	closed, killed folder  // the files after the last Close, and just before it
	states         []state // the contents at the start and after each commit
}

func (s sampleStore) final() state { return s.states[len(s.states)-1] }

// sampleSessions returns the edits that build the sample store, with one list for each
// time that the store is opened.
func sampleSessions() [][]edit {
	put := func(i int, text string) edit {
		return func(w writer) error { return w.Put(keys[i], []byte(text)) }
	}
	until := func(i, year int) edit {
		return func(w writer) error {
			return w.PutUntil(keys[i], fmt.Append(nil, "until ", year), time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC))
		}
	}
	remove := func(i int) edit { return func(w writer) error { return w.Delete(keys[i]) } }
	removeRange := func(from, to int) edit {
		return func(w writer) error { return w.DeleteRange(siftdb.Range{Start: keys[from], End: keys[to]}) }
	}
	var base []edit
	for i := 0; i < keyCount; i += 3 {
		base = append(base, put(i, strings.Repeat(fmt.Sprint("base ", i, " "), 20)))
	}
	return [][]edit{
		base,
		{put(3, strings.Repeat("second ", 30)), put(4, ""), remove(6), removeRange(9, 16), until(18, 2999), until(21, 1999)},
		{put(12, "back again"), put(60, "third"), remove(63), removeRange(66, 70)},
		{put(0, "logged"), remove(3), removeRange(30, 40), until(90, 2999), until(93, 1999), put(33, "last")},
	}
}

func newSampleStore(t *testing.T) sampleStore {
	ctx, disk, s := context.Background(), vfs.NewMem(), sampleStore{states: []state{{}}}
	options := []siftdb.Options{
		{Compression: siftdb.Snappy, Filter: &siftdb.FilterOptions{RangeBitsPerKey: 32, Prefix: siftdb.PrefixThrough('/', 1)}},
		{Compression: siftdb.Zstd, LargeValueSize: 10, Filter: &siftdb.FilterOptions{Prefix: siftdb.FixedPrefix(1)}},
		{Compression: siftdb.NoCompression, Filter: &siftdb.FilterOptions{Disabled: true}},
		{Filter: &siftdb.FilterOptions{Prefix: siftdb.PrefixThrough('/', 1)}},
	}
	for i, edits := range sampleSessions() {
		options[i].FS = disk
		require.NoError(t, inFakeTime(t, func() error {
			return withStore(storeDir, options[i], func(db *siftdb.DB) error {
				for _, e := range edits {
					s.states = append(s.states, maps.Clone(s.final()))
					if err := errors.Join(e(db), e(s.final())); err != nil {
						return err
					}
				}
				switch i {
				case 0:
					return db.Compact(ctx, siftdb.Range{})
				case len(options) - 1:
					synctest.Wait()
					s.killed = readFolder(t, disk, storeDir)
					return nil
				}
				return db.Flush()
			})
		}))
	}
	s.closed = readFolder(t, disk, storeDir)
	return s
}
