package sstable

import (
	"encoding/binary"
	"io"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine"
)

// A table file is
//
//	data block... | section... | footer
//
// Each block and each section is stored as a page: its bytes, perhaps
// compressed, then the kind of compression and a checksum. The last section is
// the directory, which lists the others and holds the table's Properties. The
// footer points at the directory:
//
//	offset (8) | length (8) | version (4) | magic (8) | checksum (4)
const (
	magic       = "sifttbl\n"
	footerBytes = 32

	firstVersion = 1
	// In secondVersion a filter may be a Ribbon, and values may be separated.
	secondVersion = 2
)

// Version returns the lowest version of the formats that can hold the table, so that as many
// releases as possible can read it. The table and the manifest number their versions alike.
func (p *Properties) Version() uint32 {
	if p.HasRibbon() || p.ValueBytes > 0 {
		return secondVersion
	}
	return firstVersion
}

// A sectionKind is a section's position in the directory. A reader ignores any
// sections after the ones that it knows.
type sectionKind int

const (
	indexSection sectionKind = iota
	filterSection
	prefixFilterSection
	rangeTombstoneSection
	referenceSection     // from secondVersion on
	countSection         // optional in every version
	tableLivenessSection // optional too
	blockLivenessSection // optional too
	sectionKinds
)

// An extent locates a page. An absent section has length 0.
type extent struct{ offset, length uint64 }

func (e extent) within(size uint64) bool {
	return e.length <= maxPageBytes+trailerBytes && e.length <= size && e.offset <= size-e.length
}

// A directory lists a table's sections, and holds its properties.
type directory struct {
	sections   [sectionKinds]extent
	properties Properties
}

func (dir *directory) append(dst []byte) []byte {
	sections, version := dir.sections[:], dir.properties.Version()
	for len(sections) > int(referenceSection) && sections[len(sections)-1].length == 0 {
		sections = sections[:len(sections)-1]
	}
	dst = base.AppendUints(dst, uint64(len(sections)))
	for _, s := range sections {
		dst = base.AppendUints(dst, s.offset, s.length)
	}
	return dir.properties.Append(dst, version)
}

func (dir *directory) decode(data []byte, fileSize uint64, version uint32) bool {
	d := base.NewDecoder(data)
	for i := range d.UpTo(64) {
		if s := (extent{d.Uint(), d.Uint()}); d.Require(s.within(fileSize)) && i < uint64(sectionKinds) {
			dir.sections[i] = s
		}
	}
	dir.properties = DecodeProperties(engine.Only, d, version)
	return d.Done()
}

func footer(dir extent, version uint32) []byte {
	data := binary.LittleEndian.AppendUint64(nil, dir.offset)
	data = binary.LittleEndian.AppendUint64(data, dir.length)
	data = binary.LittleEndian.AppendUint32(data, version)
	return base.AppendChecksum(append(data, magic...))
}

// A source is the file of a table or of values.
type source struct {
	file io.ReaderAt
	path string
	size uint64
}

func (s *source) corrupt(offset uint64, reason string) error {
	return base.Corrupt(s.path, int64(offset), reason)
}

func (s *source) readAt(data []byte, offset uint64) error {
	return layout.ReadAt(s.file, s.path, data, int64(offset))
}

// readahead starts to read the first part of e, if the file can do that.
func (s *source) readahead(e extent) {
	if file, ok := s.file.(engine.Readaheader); ok {
		file.Readahead(engine.Only, int64(e.offset), int64(min(e.length, maxReadAhead)))
	}
}

// readPage reads the page called name into stored, and returns it decoded.
func (s *source) readPage(stored []byte, offset uint64, name string) ([]byte, error) {
	if err := s.readAt(stored, offset); err != nil {
		return nil, err
	}
	if data := decodePage(stored, new([]byte)); data != nil {
		return data, nil
	}
	return nil, s.corrupt(offset, "the "+name+" fails its checksum")
}

func (s *source) readDirectory() (*directory, error) {
	if s.size < footerBytes {
		return nil, s.corrupt(0, "too short for a table")
	}
	stored, at := make([]byte, footerBytes), s.size-footerBytes
	if err := s.readAt(stored, at); err != nil {
		return nil, err
	}
	data, ok := base.CutChecksum(stored)
	if !ok || string(data[20:]) != magic {
		return nil, s.corrupt(at, "bad table footer")
	}
	version := binary.LittleEndian.Uint32(data[16:])
	if version < firstVersion || version > secondVersion {
		return nil, base.UnknownVersion(s.path, version)
	}
	e := extent{binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])}
	if !e.within(at) {
		return nil, s.corrupt(at, "the footer points outside the table")
	}
	data, err := s.readPage(make([]byte, e.length), e.offset, "directory")
	if err != nil {
		return nil, err
	}
	dir := new(directory)
	if !dir.decode(data, e.offset, version) {
		return nil, s.corrupt(e.offset, "malformed directory")
	}
	return dir, nil
}
