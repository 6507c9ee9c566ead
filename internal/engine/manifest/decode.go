package manifest

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// Decode reads a manifest of any version. The path is for errors.
func Decode(path string, sealed []byte) (*State, error) {
	data, ok := base.CutChecksum(sealed)
	if !ok || len(data) < headerBytes || string(data[:len(magic)]) != magic {
		return nil, base.Corrupt(path, 0, "the manifest fails its checksum")
	}
	s, d := new(State), base.NewDecoder(data[headerBytes:])
	switch v := binary.LittleEndian.Uint32(data[len(magic):]); v {
	case 1, 2:
		s.decodeUntagged(d, v, data[headerBytes:])
	case version:
		if unknown, found := s.decodeFields(d, filepath.Dir(path)); found {
			return nil, fmt.Errorf("%w: %s has a field with the tag %d", base.ErrVersion, path, unknown)
		}
	default:
		return nil, base.UnknownVersion(path, v)
	}
	if !d.Done() || s.Settings.Compression == 0 {
		return nil, base.Corrupt(path, headerBytes, "malformed manifest")
	}
	return s, nil
}

// decodeFields stops at the first field that it needs and does not know, and returns its tag.
func (s *State) decodeFields(d *base.Decoder, dir string) (unknown tag, found bool) {
	fileKeys := map[uint64]*crypt.FileKey{}
	for d.More() {
		t := tag(d.Uint())
		field := base.NewDecoder(d.Bytes())
		switch t {
		case tagSettings:
			s.decodeSettings(field, version)
		case tagNumbers:
			d.Require(s.NextNumber == 0)
			s.decodeNumbers(field)
		case tagLog:
			s.decodeLog(field)
		case tagValueFile:
			f := decodeValueFile(field)
			f.Bounds = keys.Range{Start: field.Bytes(), End: field.Bytes()}.Clone()
			s.addValueFile(field, f)
		case tagTable:
			s.decodeTable(field, propertiesVersion)
		case tagClock:
			s.Clock = DecodeReadings(field)
		case tagLosses:
			s.Losses = decodeLosses(field, dir)
		case tagFileKey:
			number := field.Uint()
			fileKeys[number] = crypt.DecodeFileKey(field)
		default:
			if d.Require(t > 0) && t < firstOptionalTag {
				return t, true
			}
			continue
		}
		d.Require(field.Done())
	}
	for number, key := range s.fileKeys {
		*key = fileKeys[number]
	}
	return 0, false
}

// decodeUntagged reads versions 1 and 2, whose fields have no tags and a fixed order.
func (s *State) decodeUntagged(d *base.Decoder, v uint32, body []byte) {
	// Where the history accounts for every write, the first varint has a needless second byte.
	const varintContinues = 0x80
	s.StaleHistory = len(body) > 0 && body[0]&varintContinues == 0

	s.decodeSettings(d, v)
	s.decodeNumbers(d)
	for range d.UpTo(uint64(len(body))) {
		s.decodeLog(d)
	}
	if v >= 2 {
		for range d.UpTo(uint64(len(body))) {
			s.addValueFile(d, decodeValueFile(d))
		}
	}
	for d.More() {
		s.decodeTable(d, v)
	}
}

func (s *State) decodeSettings(d *base.Decoder, v uint32) {
	c := &s.Settings
	c.Compression = decodeCompression(d)
	c.BitsPerKey = tablefile.DecodeBitsPerKey(d)
	c.Uniform = d.UpTo(1) == 1
	c.PrefixRule = keys.DecodeRule(d)
	if v >= 2 {
		c.Ribbon = d.UpTo(1) == 1
		c.LargeValueSize = int(d.UpTo(NeverLarge))
	}
	if v >= 3 {
		c.RangeBitsPerKey = tablefile.DecodeBitsPerKey(d)
	}
	d.Require(c.BitsPerKey > 0)
}

func decodeCompression(d *base.Decoder) page.Compression {
	return page.Compression(d.UpTo(uint64(page.NoCompression)))
}

func (s *State) decodeNumbers(d *base.Decoder) {
	s.NextNumber = d.Uint()
	s.FlushedSeq = d.UpTo(entry.MaxSeq)
}

func (s *State) decodeLog(d *base.Decoder) {
	log := Log{Number: d.Uint(), Synced: int64(d.UpTo(math.MaxInt64))}
	if d.Require(log.Number < s.NextNumber) {
		s.Logs = append(s.Logs, log)
	}
}

func decodeValueFile(d *base.Decoder) ValueFile {
	return ValueFile{
		Number: d.Uint(), Size: d.UpTo(math.MaxInt64), Live: d.Uint(),
		Compression: decodeCompression(d), Shortest: int(d.UpTo(entry.MaxValueSize)),
	}
}

func (s *State) addValueFile(d *base.Decoder, f ValueFile) {
	inOrder := len(s.ValueFiles) == 0 || s.ValueFiles[len(s.ValueFiles)-1].Number < f.Number
	if d.Require(inOrder && f.Number < s.NextNumber && f.Live > 0 && f.Live <= f.Size) {
		s.ValueFiles = append(s.ValueFiles, f)
	}
}

func (s *State) decodeTable(d *base.Decoder, tableVersion uint32) {
	level := d.UpTo(Levels - 1)
	t := &Table{Number: d.Uint(), Size: d.UpTo(math.MaxInt64), Properties: tablefile.DecodeProperties(d, tableVersion)}
	before := s.Tables[level]
	inOrder := level == 0 || len(before) == 0 || !keys.Before(t.Bounds.Start, before[len(before)-1].Bounds.End)
	if d.Require(inOrder && t.Number < s.NextNumber) {
		s.Tables[level] = append(before, t)
	}
}

// DecodeReadings undoes AppendReadings. It uses up d.
func DecodeReadings(d *base.Decoder) (readings []Reading) {
	for d.More() {
		readings = append(readings, Reading{Seq: d.UpTo(entry.MaxSeq), Time: int64(d.Uint())})
	}
	return readings
}
