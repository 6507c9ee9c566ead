package crypt

import (
	"crypto/cipher"
	"encoding/binary"

	"github.com/siftdb/siftdb/internal/base"
)

// RecordOverhead is how much longer a sealed record is: it has a random nonce before it, and a tag after it.
// The log's checksums cover that form.
const RecordOverhead = nonceBytes + tagBytes

// Records seals and opens the records of one log. It is for one goroutine at a time.
type Records struct {
	gcm   cipher.AEAD
	place [16]byte // the additional data: the log's number, and the record's offset
}

// Records returns the cipher for the log that has this key and this number.
func (f *FileKey) Records(number uint64) *Records {
	if f == nil {
		return nil
	}
	r := new(Records)
	r.gcm, _ = cipher.NewGCMWithRandomNonce(f.block()) // it fails only for other ciphers than AES
	binary.LittleEndian.PutUint64(r.place[:], number)
	return r
}

func (r *Records) at(offset int64) []byte {
	binary.LittleEndian.PutUint64(r.place[8:], uint64(offset))
	return r.place[:]
}

// Seal appends to dst the sealed form of the record at offset.
func (r *Records) Seal(dst, record []byte, offset int64) []byte {
	return r.gcm.Seal(dst, nil, record, r.at(offset))
}

// Open undoes Seal, in the memory of sealed. For a nil r it returns sealed.
func (r *Records) Open(path string, sealed []byte, offset int64) ([]byte, error) {
	if r == nil {
		return sealed, nil
	}
	record, err := r.gcm.Open(sealed[:0], nil, sealed, r.at(offset))
	if err != nil {
		return nil, base.Corrupt(path, offset, forged)
	}
	return record, nil
}

// Clone returns a copy of r, which may be nil, for another goroutine.
func (r *Records) Clone() *Records {
	if r == nil {
		return nil
	}
	return new(*r)
}
