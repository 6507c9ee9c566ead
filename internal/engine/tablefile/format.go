// Package tablefile is the format of a table beyond its data blocks: the sections that describe
// those blocks, and what the store learns from them. That includes estimates, and finding and
// doing without damaged parts. Package sstable reads and writes the entries.
package tablefile

import (
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/page"
)

// A table file is its data blocks, its sections and a footer. The footer points at the directory, which
// lists the sections and holds the table's Properties. docs/formats.md has the bytes.
const (
	magic       = "sifttbl\n"
	footerBytes = 32

	// Version is the format that is written. In version 1 no filter is a Ribbon, and no value is separated.
	// Before version 3 there are no range filters.
	Version = 3
)

// A sectionKind is a section's position in the directory. A reader ignores any
// sections after the ones that it knows.
type sectionKind int

const (
	indexSection sectionKind = iota
	filterSection
	prefixFilterSection
	rangeTombstoneSection
	referenceSection     // from version 2 on
	countSection         // optional in every version
	tableLivenessSection // optional too
	blockLivenessSection // optional too
	rangeFilterSection   // from version 3 on
	sectionKinds
)

// sectionNames are for errors.
var sectionNames = [sectionKinds]string{
	"index", "filter", "filter", "list of range tombstones", "list of references", "list of counts", "table's liveness", "blocks' liveness", "range filter",
}

// A directory lists a table's sections, and holds its properties. An absent section has length 0.
type directory struct {
	sections   [sectionKinds]page.Extent
	properties Properties
}

func (dir *directory) append(dst []byte) []byte {
	dst = base.AppendUints(dst, uint64(len(dir.sections)))
	for _, s := range dir.sections {
		dst = base.AppendUints(dst, s.Offset, s.Length)
	}
	return dir.properties.Append(dst)
}

func (dir *directory) decode(data []byte, fileSize uint64, version uint32) bool {
	d := base.NewDecoder(data)
	for i := range d.UpTo(64) {
		if s := (page.Extent{Offset: d.Uint(), Length: d.Uint()}); d.Require(s.Within(fileSize)) && i < uint64(sectionKinds) {
			dir.sections[i] = s
		}
	}
	dir.properties = DecodeProperties(d, version)
	return d.Done()
}

func footer(dir page.Extent) []byte {
	data := binary.LittleEndian.AppendUint64(nil, dir.Offset)
	data = binary.LittleEndian.AppendUint64(data, dir.Length)
	data = binary.LittleEndian.AppendUint32(data, Version)
	return base.AppendChecksum(append(data, magic...))
}

func (r *Sections) readDirectory() (*directory, error) {
	if r.Size < footerBytes {
		return nil, r.Corrupt(0, "too short for a table")
	}
	stored, at := make([]byte, footerBytes), r.Size-footerBytes
	if err := r.ReadAt(stored, at); err != nil {
		return nil, err
	}
	data, ok := base.CutChecksum(stored)
	if !ok || string(data[20:]) != magic {
		return nil, r.Corrupt(at, "bad table footer")
	}
	version := binary.LittleEndian.Uint32(data[16:])
	if version < 1 || version > Version {
		return nil, base.UnknownVersion(r.Path, version)
	}
	e := page.Extent{Offset: binary.LittleEndian.Uint64(data), Length: binary.LittleEndian.Uint64(data[8:])}
	if !e.Within(at) {
		return nil, r.Corrupt(at, "the footer points outside the table")
	}
	data, err := r.ReadPage(make([]byte, e.Length), e.Offset, "directory")
	if err != nil {
		return nil, err
	}
	dir := new(directory)
	if !dir.decode(data, e.Offset, version) {
		return nil, r.Corrupt(e.Offset, "malformed directory")
	}
	return dir, nil
}
