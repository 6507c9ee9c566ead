package tablefile_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/base/rangedel"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
	"github.com/siftdb/siftdb/sstable"
)

// FuzzSections reads a table made of the given block, index, range tombstones and properties.
// It gives them good checksums, so that they reach the decoders.
func FuzzSections(f *testing.F) {
	versions := []entry.Version{{Seq: 5, Kind: entry.Expiring, Expiry: 9}, {Seq: 2}}
	seed, sections := tableOf(f, 3, func(int) []entry.Version { return versions }, rangedel.Tombstone{Range: keys.Single([]byte("0001")), Seq: 3})
	content := func(e page.Extent) []byte { return seed[e.Offset:][:e.Length-page.TrailerBytes] }
	index, tombstones := sections.ExtentOf(tablefile.IndexSection), sections.ExtentOf(tablefile.RangeTombstoneSection)
	f.Add(content(page.Extent{Length: index.Offset}), content(index), content(tombstones), sections.Properties.Append(nil))

	f.Fuzz(func(t *testing.T, data, index, tombstones, properties []byte) {
		var file []byte
		add := func(data []byte) page.Extent {
			start := len(file)
			file = slices.Concat(file, base.AppendChecksum(append(bytes.Clone(data), byte(page.NoCompression))))
			return page.Extent{Offset: uint64(start), Length: uint64(len(file) - start)}
		}
		add(data)
		listing := base.AppendUints(nil, uint64(tablefile.SectionKinds))
		for _, e := range [tablefile.SectionKinds]page.Extent{tablefile.IndexSection: add(index), tablefile.RangeTombstoneSection: add(tombstones)} {
			listing = base.AppendUints(listing, e.Offset, e.Length)
		}
		tail := tablefile.Footer(add(append(listing, properties...)))
		file = append(file, tail...)

		s, err := tablefile.ScanFile(t.Context(), pagesOf(file), nil)
		require.NoError(t, err)
		var last []byte
		require.NoError(t, s.All(func(key []byte, _ *entry.Version) bool {
			require.Negative(t, bytes.Compare(last, key))
			if last = bytes.Clone(key); len(s.Damage) == 0 {
				r, sections := sstable.NewReader(engine.Only, pagesOf(file), nil, nil)
				require.NoError(t, sections.LoadDirectory())
				c := new(sstable.Cursor)
				defer c.Close()
				c.Open(r)
				require.Equal(t, key, c.SeekGE(key), "a table that passes its scan finds its keys")
			}
			return true
		}))
	})
}
