// Package logformat has the bytes of a log, which package wal describes, and a reader of a log that is still being written.
package logformat

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
)

const (
	magic   = "siftwal\n"
	version = 2 // differs from 1 only in what a store puts into the first record
)

// The sizes of a log's parts.
const (
	FileHeaderBytes   = 24
	RecordHeaderBytes = 16
	MaxRecordBytes    = 1 << 30
	maxPayloadBytes   = MaxRecordBytes + crypt.RecordOverhead
)

// FileHeader returns the start of the log with the given number, which is encrypted unless key is nil.
func FileHeader(number uint64, key *crypt.FileKey) []byte {
	if key != nil {
		return slices.Clone(key.Header())
	}
	header := binary.LittleEndian.AppendUint32([]byte(magic), version)
	return base.AppendChecksum(binary.LittleEndian.AppendUint64(header, number))
}

// checkFileHeader returns an error unless data starts with the header of that log.
func checkFileHeader(path string, data []byte, number uint64, key *crypt.FileKey) error {
	if key != nil {
		if !bytes.HasPrefix(data, key.Header()) {
			return base.Corrupt(path, 0, "the header is damaged, or belongs to another log")
		}
		return nil
	}
	header, ok := base.CutChecksum(data[:min(len(data), FileHeaderBytes)])
	if !ok || len(data) < FileHeaderBytes || string(header[:len(magic)]) != magic {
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

// A Framer makes and checks the record headers of one log.
type Framer struct {
	Number  uint64
	Start   int64 // where in the file the data starts that Header and Payload are given
	scratch [28]byte
}

// checksum covers a header's first three fields, the log's number and the
// record's offset, so that a record is valid in one place only.
func (f *Framer) checksum(header []byte, offset int64) uint32 {
	copy(f.scratch[:12], header)
	binary.LittleEndian.PutUint64(f.scratch[12:], f.Number)
	binary.LittleEndian.PutUint64(f.scratch[20:], uint64(offset))
	return base.Checksum(f.scratch[:])
}

// AppendHeader appends the header of the record at offset, which the payload must follow.
func (f *Framer) AppendHeader(dst, payload []byte, offset, synced int64) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(payload)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(min(offset-synced, math.MaxUint32)))
	dst = binary.LittleEndian.AppendUint32(dst, base.Checksum(payload))
	return binary.LittleEndian.AppendUint32(dst, f.checksum(dst[start:], offset))
}

// Header checks the record header at offset in data. It returns the payload's
// length, and how much of the log its writer knew to be synced.
func (f *Framer) Header(data []byte, offset int) (length int, synced int64, ok bool) {
	if len(data)-offset < RecordHeaderBytes {
		return 0, 0, false
	}
	h := data[offset:]
	size, unsynced := binary.LittleEndian.Uint32(h), binary.LittleEndian.Uint32(h[4:])
	if size == 0 || size > maxPayloadBytes || binary.LittleEndian.Uint32(h[12:]) != f.checksum(h, f.Start+int64(offset)) {
		return 0, 0, false
	}
	if unsynced < math.MaxUint32 {
		synced = f.Start + int64(offset) - int64(unsynced)
	}
	return int(size), synced, true
}

// Payload returns the payload of the record at offset, or nil if it is not whole.
func (f *Framer) Payload(data []byte, offset int) []byte {
	length, _, ok := f.Header(data, offset)
	if !ok || length > len(data)-offset-RecordHeaderBytes {
		return nil
	}
	payload := data[offset+RecordHeaderBytes:][:length:length]
	if base.Checksum(payload) != binary.LittleEndian.Uint32(data[offset+8:]) {
		return nil
	}
	return payload
}
