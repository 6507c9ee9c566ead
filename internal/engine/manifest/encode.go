package manifest

import (
	"encoding/binary"
	"math"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/memory"
)

// A manifest is a list of tagged fields, so a new feature adds a tag, and needs no new version.
// docs/formats.md has the bytes.
const (
	magic       = "siftman\n"
	version     = 3
	headerBytes = 12

	// propertiesVersion is the version of the table format in which tagTable holds a table's properties.
	propertiesVersion = 3
)

// A tag says what a field holds.
type tag uint64

const (
	tagSettings tag = iota + 1
	tagNumbers
	tagLog
	tagValueFile
	tagTable
	tagClock
	tagLosses
	tagFileKey

	// A reader skips a field that it does not know if its tag is at least firstOptionalTag,
	// and otherwise refuses the manifest. The next manifest that it writes lacks such a field.
	firstOptionalTag tag = 64
)

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// likelyBytes estimates the size of the manifest.
func (s *State) likelyBytes() (size int) {
	const entryBytes = 256 // more than a table takes besides its bounds, even with a key
	for _, tables := range s.Tables {
		for _, t := range tables {
			size += entryBytes + len(t.Bounds.Start) + len(t.Bounds.End)
		}
	}
	return size
}

// Encode returns the content of a manifest that holds s.
func (s *State) Encode() []byte { return s.encodeIn(nil) }

// encodeIn is Encode with a buffer from region. A large manifest would otherwise fill the heap with garbage.
func (s *State) encodeIn(region *memory.Region) []byte {
	data := binary.LittleEndian.AppendUint32(append(region.Alloc(s.likelyBytes())[:0], magic...), version)
	add := func(t tag, content []byte) {
		data = base.AppendBytes(base.AppendUints(data, uint64(t)), content)
	}
	scratch := make([]byte, 0, 256)
	add(tagSettings, s.Settings.append(scratch))
	add(tagNumbers, base.AppendUints(scratch, s.NextNumber, s.FlushedSeq))
	for _, log := range s.Logs {
		add(tagLog, base.AppendUints(scratch, log.Number, uint64(log.Synced)))
	}
	for _, f := range s.ValueFiles {
		add(tagValueFile, f.append(scratch))
	}
	for level, tables := range s.Tables {
		for _, t := range tables {
			entry := t.Append(base.AppendUints(scratch, uint64(level), t.Number, t.Size))
			add(tagTable, entry)
			scratch = entry[:0] // it may have grown
		}
	}
	if len(s.Clock) > 0 {
		add(tagClock, AppendReadings(scratch, s.Clock))
	}
	if len(s.Losses) > 0 {
		add(tagLosses, appendLosses(scratch, s.Losses))
	}
	for number, key := range s.fileKeys {
		if *key != nil {
			add(tagFileKey, (*key).Append(base.AppendUints(scratch, number)))
		}
	}
	return base.AppendChecksum(data)
}

func (s *Settings) append(dst []byte) []byte {
	dst = base.AppendUints(dst, uint64(s.Compression), math.Float64bits(s.BitsPerKey), flag(s.Uniform))
	dst = s.PrefixRule.Append(dst)
	return base.AppendUints(dst, flag(s.Ribbon), uint64(s.LargeValueSize), math.Float64bits(s.RangeBitsPerKey))
}

func (f *ValueFile) append(dst []byte) []byte {
	dst = base.AppendUints(dst, f.Number, f.Size, f.Live, uint64(f.Compression), uint64(f.Shortest))
	return base.AppendBytes(base.AppendBytes(dst, f.Bounds.Start), f.Bounds.End)
}

// AppendReadings appends the stored form of a clock's readings.
func AppendReadings(dst []byte, readings []Reading) []byte {
	for _, r := range readings {
		dst = base.AppendUints(dst, r.Seq, uint64(r.Time))
	}
	return dst
}
