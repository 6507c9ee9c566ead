package tablefile_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/sstable"
	"github.com/siftdb/siftdb/vfs"
)

// tableOf returns the bytes and the sections of an uncompressed table of count keys, which are decimal numbers of four digits.
func tableOf(t testing.TB, count int, versions func(i int) []entry.Version, tombstones ...rangedel.Tombstone) ([]byte, *tablefile.Sections) {
	t.Helper()
	disk := vfs.NewMem()
	w, err := sstable.NewBuilder(engine.Only, disk, "table", tablefile.WriterOptions{Compression: page.NoCompression, BitsPerKey: 10, RangeBitsPerKey: 16})
	require.NoError(t, err)
	for i := range count {
		require.NoError(t, w.AddVersions(fmt.Appendf(nil, "%04d", i), versions(i), false))
	}
	written, err := w.Finish(tombstones, 0, 0)
	require.NoError(t, err)
	file, err := layout.ReadFile(disk, "table")
	require.NoError(t, err)
	sections := &tablefile.Sections{Reader: pagesOf(file), Properties: &written.Properties}
	require.NoError(t, sections.LoadDirectory())
	return file, sections
}

func pagesOf(file []byte) page.Reader {
	return page.Reader{File: bytes.NewReader(file), Path: "table", Size: uint64(len(file))}
}

func TestAScanFindsCountsThatDoNotMatchTheBlocks(t *testing.T) {
	for miscounted := range byte(2) {
		file, sections := tableOf(t, 100, func(int) []entry.Version { return []entry.Version{{Seq: 1, Value: make([]byte, 100)}} })
		e := sections.ExtentOf(tablefile.CountSection)
		counts := file[e.Offset:][:e.Length-base.ChecksumBytes]
		counts[1] = miscounted // the tombstones of the first block
		base.AppendChecksum(counts)
		s, err := tablefile.ScanFile(t.Context(), pagesOf(file), nil)
		require.NoError(t, err)
		require.Len(t, s.Damage, int(miscounted))
		for _, damage := range s.Damage {
			require.ErrorContains(t, damage, "the counts do not match")
		}
	}
}

func TestATableThatRecordsNoLivenessSpreadsItsExpiriesOverItsBlocks(t *testing.T) {
	for recorded, wantInFirstHalf := range map[bool]float64{true: 0, false: 250} {
		_, sections := tableOf(t, 1000, func(i int) []entry.Version {
			return []entry.Version{{Seq: 1, Kind: entry.Expiring, Expiry: int64(i + 1), Value: make([]byte, 100)}}
		})
		if !recorded {
			sections.DropLiveness()
		}
		for end, want := range map[string]float64{"": 500, "0500": wantInFirstHalf} {
			s, err := sections.Share(keys.Range{End: []byte(end)}, 500, nil)
			require.NoError(t, err)
			require.InDelta(t, want, s.Live, 15, "up to %q", end)
		}
	}
}

func TestLargeEntryBytesTellsALargeEntryFromItsNeighbours(t *testing.T) {
	_, sections := tableOf(t, 2000, func(i int) []entry.Version {
		if i == 1000 {
			return []entry.Version{{Value: make([]byte, 50_000)}}
		}
		return []entry.Version{{Value: make([]byte, 100)}}
	})
	for key, want := range map[string]int{"0100": 0, "1000": 50_000, "1500": 0} {
		size, err := sections.LargeEntryBytes([]byte(key))
		require.NoError(t, err)
		assert.InDelta(t, want, size, float64(want)/10, key)
	}
}

func TestSmallEntriesAreMeasuredOneByOne(t *testing.T) {
	_, sections := tableOf(t, 2000, func(i int) []entry.Version {
		return []entry.Version{{Value: make([]byte, 100+map[int]int{0: 1900, 1000: 50_000}[i])}}
	})
	for span, want := range map[[2]string]int{
		{"0000", "0001"}: 2000, {"0001", "0002"}: 100, {"0001", "0004"}: 300, {"1999", ""}: 100,
		{"0001!", "0002"}: 0, {"1000", "1001"}: 0,
	} {
		size, err := sections.ReadSmallEntryBytes(keys.Range{Start: []byte(span[0]), End: []byte(span[1])})
		require.NoError(t, err)
		assert.InDelta(t, want, size, float64(want)/10, span)
	}
}
