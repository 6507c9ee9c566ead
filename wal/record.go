// Package wal writes and replays a write-ahead log: a file of checksummed
// records that a crash can cut short but not silently change.
//
//	file:   magic (8) | version (4) | log number (8) | checksum (4) | record...
//	record: length (4) | unsynced (4) | payload checksum (4) | header checksum (4) | payload
//
// A record's unsynced field says how many of the bytes before it had not been
// synced when it was written. [Replay] uses it to tell damage from the torn tail
// that a power cut leaves: a bad record is treated as a torn write unless a later
// record says that it had been synced.
package wal

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/vfs"
)

// MaxRecordSize is the length of the longest record, in bytes.
const MaxRecordSize = 1 << 30

const (
	magic             = "siftwal\n"
	version           = 2 // differs from 1 only in what a store puts into the first record
	fileHeaderBytes   = 24
	recordHeaderBytes = 16
)

// Config identifies a log, and holds what the caller knows about its length.
type Config struct {
	// FS is the file system; nil is the operating system's.
	FS vfs.FS
	// Number is included in every checksum, so that the records of one log are
	// never taken for those of another.
	Number uint64
	// Synced is a length that the log is known to have had after a sync.
	// Replay reports a log that breaks off before it as damaged.
	Synced int64
	// Sealed says that the log ends at Synced, whatever bytes follow.
	Sealed bool
	// OnDamage, unless nil, makes Replay salvage: it passes each error that
	// matches siftdb.ErrCorrupt here, and goes on from the next whole record.
	OnDamage func(error)
}

func (c Config) fs() vfs.FS {
	if c.FS == nil {
		return vfs.OS()
	}
	return c.FS
}

// damaged returns err, unless it is damage and OnDamage is set; then it passes err to OnDamage.
func (c Config) damaged(err error) error {
	if c.OnDamage == nil || !errors.Is(err, base.ErrCorrupt) {
		return err
	}
	c.OnDamage(err)
	return nil
}

func fileHeader(number uint64) []byte {
	header := binary.LittleEndian.AppendUint32([]byte(magic), version)
	return base.AppendChecksum(binary.LittleEndian.AppendUint64(header, number))
}

func checkFileHeader(path string, data []byte, number uint64) error {
	header, ok := base.CutChecksum(data[:min(len(data), fileHeaderBytes)])
	if !ok || len(data) < fileHeaderBytes || string(header[:len(magic)]) != magic {
		return base.Corrupt(path, 0, "bad log header")
	}
	if v := binary.LittleEndian.Uint32(header[8:]); v < 1 || v > version {
		return base.UnknownVersion(path, v)
	}
	if binary.LittleEndian.Uint64(header[12:]) != number {
		return base.Corrupt(path, 0, "the header belongs to another log")
	}
	return nil
}

// A framer makes and checks the record headers of one log.
type framer struct {
	number  uint64
	start   int64 // where in the file the data starts that header and payload are given
	scratch [28]byte
}

// checksum covers a header's first three fields, the log's number and the
// record's offset, so that a record is valid in one place only.
func (f *framer) checksum(header []byte, offset int64) uint32 {
	copy(f.scratch[:12], header)
	binary.LittleEndian.PutUint64(f.scratch[12:], f.number)
	binary.LittleEndian.PutUint64(f.scratch[20:], uint64(offset))
	return base.Checksum(f.scratch[:])
}

// appendHeader appends the header of the record at offset, which the payload must follow.
func (f *framer) appendHeader(dst, payload []byte, offset, synced int64) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(payload)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(min(offset-synced, math.MaxUint32)))
	dst = binary.LittleEndian.AppendUint32(dst, base.Checksum(payload))
	return binary.LittleEndian.AppendUint32(dst, f.checksum(dst[start:], offset))
}

// header checks the record header at offset in data. It returns the payload's
// length, and how much of the log its writer knew to be synced.
func (f *framer) header(data []byte, offset int) (length int, synced int64, ok bool) {
	if len(data)-offset < recordHeaderBytes {
		return 0, 0, false
	}
	h := data[offset:]
	size, unsynced := binary.LittleEndian.Uint32(h), binary.LittleEndian.Uint32(h[4:])
	if size == 0 || size > MaxRecordSize || binary.LittleEndian.Uint32(h[12:]) != f.checksum(h, f.start+int64(offset)) {
		return 0, 0, false
	}
	if unsynced < math.MaxUint32 {
		synced = f.start + int64(offset) - int64(unsynced)
	}
	return int(size), synced, true
}

// payload returns the payload of the record at offset, or nil if it is not whole.
func (f *framer) payload(data []byte, offset int) []byte {
	length, _, ok := f.header(data, offset)
	if !ok || length > len(data)-offset-recordHeaderBytes {
		return nil
	}
	payload := data[offset+recordHeaderBytes:][:length:length]
	if base.Checksum(payload) != binary.LittleEndian.Uint32(data[offset+8:]) {
		return nil
	}
	return payload
}
