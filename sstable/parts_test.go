package sstable

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/block"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/vfs"
)

// A watchedFile counts the bytes that are read, and can spoil them.
type watchedFile struct {
	io.ReaderAt
	bytes int
	spoil bool
}

func (f *watchedFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := f.ReaderAt.ReadAt(data, offset)
	if f.bytes += n; f.spoil {
		data[n-1]++
	}
	return n, err
}

// hotTable returns an uncached table in which the key "hot" has count versions of
// every kind. The sequence numbers are even, and start at 2.
func hotTable(t *testing.T, compression Compression, count, maxValue int) (*Reader, *watchedFile, []entry.Version) {
	t.Helper()
	random, versions := rand.New(rand.NewPCG(1, 1)), make([]entry.Version, count)
	for i := range versions {
		v := &versions[i]
		v.Seq, v.Kind = uint64(2*(count-i)), entry.Kind(random.IntN(3))
		if v.Kind != entry.Tombstone {
			v.Value = bytes.Repeat([]byte{byte(i)}, random.IntN(maxValue))
		}
	}
	r := tableOf(t, compression, func(w *Writer) {
		require.NoError(t, w.Add(Entry{Key: []byte("a")}))
		require.NoError(t, w.builder.AddVersions([]byte("hot"), versions, false))
		require.NoError(t, w.Add(Entry{Key: []byte("z")}))
	})
	file := &watchedFile{ReaderAt: r.sections.File}
	r.sections.File = file
	return r, file, versions
}

// hotReaders are the two ways to find the version of "hot" that a reader at seq sees.
var hotReaders = map[string]func(r *Reader, seq uint64) (v entry.Version, found bool, err error){
	"lookup": func(r *Reader, seq uint64) (v entry.Version, found bool, err error) {
		var h BlockHandle
		number, err := r.sections.Locate([]byte("hot"))
		if err == nil {
			err = h.Open(r, number, 0)
		}
		if err != nil {
			return v, false, err
		}
		defer h.Release()
		_, found, err = h.Get([]byte("hot"), seq, &v)
		v.Value = bytes.Clone(v.Value)
		return v, found, err
	},
	"seek": func(r *Reader, seq uint64) (v entry.Version, found bool, err error) {
		c := Cursor{Stats: new(tablefile.BlockStats)}
		c.Open(r)
		defer c.Close()
		if c.SeekGE([]byte("hot")) == nil {
			return v, false, c.Err()
		}
		found, err = c.At(seq, &v)
		v.Value = bytes.Clone(v.Value)
		return v, found, err
	},
}

func TestOneOfManyVersionsIsReadWithoutTheOthers(t *testing.T) {
	for name, read := range hotReaders {
		for _, c := range []struct{ count, maxValue int }{{3, 20_000}, {300, 200}, {3000, 200}, {30_000, 2}, {500, 10_000}} {
			r, file, versions := hotTable(t, Snappy, c.count, c.maxValue)
			_, found, err := read(r, 1)
			require.NoError(t, err)
			require.False(t, found)
			for i := 0; i < c.count; i += 1 + c.count/300 {
				file.bytes = 0
				got, found, err := read(r, versions[i].Seq+uint64(i%2))
				require.NoError(t, err)
				require.True(t, found)
				require.Equal(t, versions[i].Seq, got.Seq, name)
				require.Equal(t, versions[i].Kind, got.Kind, name)
				require.Equal(t, string(versions[i].Value), string(got.Value), name)
				require.Less(t, file.bytes, 2*(block.TargetBytes+c.maxValue), "%s %v", name, c)
			}
			assert.Equal(t, c.count >= 4, r.sections.Parts.Of(1) != nil, "%s %v", name, c)
		}
	}
}

func TestDamageToOnePartOfABlockIsNoticed(t *testing.T) {
	for name, read := range hotReaders {
		r, file, _ := hotTable(t, NoCompression, 1000, 200)
		_, _, err := read(r, entry.MaxSeq)
		require.NoError(t, err)
		file.spoil = true
		_, _, err = read(r, entry.MaxSeq)
		assert.ErrorIs(t, err, base.ErrCorrupt, name)
		index, err := r.sections.IndexOfBlock(1)
		require.NoError(t, err)
		var buffers *page.Buffers
		_, err = r.pickOlder(index, 1, 1000, new(entry.Version), &buffers)
		assert.ErrorIs(t, err, base.ErrCorrupt, name)
	}
}

// tableOf returns a reader of the table that fill writes.
func tableOf(t *testing.T, compression Compression, fill func(*Writer)) *Reader {
	t.Helper()
	config := Config{FS: vfs.NewMem(), Compression: compression}
	w, err := Create("table", config)
	require.NoError(t, err)
	fill(w)
	require.NoError(t, w.Close())
	r, err := Open("table", config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}
