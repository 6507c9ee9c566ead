package crypt

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base"
)

// A small file that is replaced as a whole keeps its own magic and a checksum in the clear:
//
//	plain:  magic (8) | content | checksum (4)
//	sealed: magic (8) | header | encrypted content | tag | checksum (4)
//
// The magic is the additional data, and the nonce is zero, since the key seals nothing else. The
// header stands where the version does, so a release without encryption reports an unknown one.
const (
	ownMagicBytes = 8
	// WholeOverhead is how much longer Seal makes a file.
	WholeOverhead = HeaderBytes + tagBytes
)

// Seal returns the form in which to store a small file.
func (k *Key) Seal(plain []byte) []byte {
	if k == nil {
		return plain
	}
	f, own := k.NewFileKey(), plain[:ownMagicBytes]
	sealed := append(append(make([]byte, 0, len(plain)+WholeOverhead), own...), f.Header()...)
	sealed = f.gcm().Seal(sealed, make([]byte, nonceBytes), plain[ownMagicBytes:len(plain)-base.ChecksumBytes], own)
	return base.AppendChecksum(sealed)
}

// Open undoes Seal. It fails with ErrKey if the file is intact and k is not its key, and otherwise with ErrCorrupt.
// Without a key, it leaves the checksum of a plain file to the caller.
func (k *Key) Open(path string, sealed []byte) ([]byte, error) {
	data, intact := base.CutChecksum(sealed)
	header := make([]byte, HeaderBytes)
	copy(header, data[min(ownMagicBytes, len(data)):])
	switch {
	case k == nil && intact:
		return sealed, k.Check(path, header)
	case k == nil:
		return sealed, nil
	case !intact || len(data) < ownMagicBytes:
		return nil, base.Corrupt(path, 0, "the file fails its checksum")
	}
	own, content := data[:ownMagicBytes], data[min(ownMagicBytes+HeaderBytes, len(data)):]
	plain, err := k.FileKey(header).gcm().Open(slices.Clone(own), make([]byte, nonceBytes), content, own)
	// Either the key check or the tag proves the key right. A flaw in the other one is then damage.
	switch wrongKey := k.Check(path, header); {
	case err == nil && wrongKey == nil:
		return base.AppendChecksum(plain), nil
	case err != nil && wrongKey != nil:
		return nil, wrongKey
	}
	return nil, base.Corrupt(path, 0, forged)
}
