// Package crypt encrypts and authenticates a store's files, with AES-256-GCM and HKDF-SHA-256.
//
// The store's key encrypts nothing itself. Each file has a random salt of 128 bits, from which HKDF derives the file's
// own key. File numbers and sequence numbers repeat after a restore or a copy, so no key or nonce depends on them.
// There are three kinds of file:
//
//   - A table or a value file is written once, in frames. A frame's nonce is its number. See frames.go.
//   - A log's tail is written again after a failed write or a crash, and copies of a folder append to the same log.
//     So each record has a random nonce. See records.go.
//   - The manifest, the history and each slot of the mark are one message, with a new salt each time. See whole.go.
//
// The manifest holds the key of each file that it lists. So no other file can take the place of one, and a
// file stays readable after the store's key has changed, until it is rewritten. The earlier key is not stored.
//
// # Limits
//
// These are set against NIST SP 800-38D. Every nonce has 96 bits, and every tag 128.
//
//   - Counted nonces repeat only if two salts do. Among 2^48 salts under one store key, the chance of that is below 2^-32.
//     A store draws one for each file and for each write of the mark, of which there are some 40 a second.
//     They also repeat if one snapshot of a machine's memory is resumed twice while it writes a file, or on
//     a system that does not then reseed its random numbers.
//   - A key with random nonces may seal 2^32 messages (section 8.3). A log holds one memtable, of at most 1 GiB, and so
//     about 2^24 records. Nothing bounds the refused writes, which count too, as do
//     the records that copies of a folder append to the log that was active when they were made.
//   - A message may have 2^36 - 32 bytes (section 5.2.1.1). A frame has 2^10, a record at most 2^30, and a manifest under 2^31.
//   - The key check has 32 bits. It only tells keys apart, and nothing is trusted for it. With a chance of 2^-32, a
//     wrong key gives ErrCorrupt rather than ErrKey, or a change of key takes the files for rewritten already.
package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/fips140"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/siftdb/siftdb/internal/base"
)

// An encrypted table, value file or log starts with a header, which in a log takes the place of its own:
//
//	magic (4) | key check (4) | salt (16)
//
// The key check is the start of HKDF of the store's key, with no salt and the info "siftdb key check".
// The file's key is HKDF of the store's key, with the file's salt and the info "siftdb file key".
const (
	// magic starts no plain table or log, and is no version of a manifest.
	magic = "\x00\x00\x00E"
	// HeaderBytes is also the length of a plain log's header.
	HeaderBytes = 24
	saltOffset  = 8

	// KeyBytes is the length of a key.
	KeyBytes   = 32
	nonceBytes = 12
	tagBytes   = 16
)

// A Key is a store's key. Nil is that of a plain store.
type Key struct {
	secret [KeyBytes]byte
	prefix [saltOffset]byte // of each header: the magic and the key check
}

// NewKey returns a copy of secret as a Key, or nil if secret is nil.
func NewKey(secret []byte) (*Key, error) {
	if secret == nil {
		return nil, nil
	}
	if len(secret) != KeyBytes {
		return nil, fmt.Errorf("%w: it has %d bytes, and must have %d random ones", base.ErrKey, len(secret), KeyBytes)
	}
	k := &Key{secret: [KeyBytes]byte(secret)}
	check := k.derive(nil, "siftdb key check")
	copy(k.prefix[copy(k.prefix[:], magic):], check[:])
	// With GODEBUG=fips140=only, Go refuses GCM with the caller's nonces.
	if _, err := cipher.NewGCM(new(FileKey).block()); err != nil {
		return nil, fmt.Errorf("siftdb: cannot encrypt: %w", err)
	}
	return k, nil
}

func (k *Key) derive(salt []byte, label string) [KeyBytes]byte {
	derived, _ := hkdf.Key(sha256.New, k.secret[:], salt, label, KeyBytes) // it fails only for other lengths and hashes
	return [KeyBytes]byte(derived)
}

// Equal reports whether k is the same key as other, which must not be nil.
func (k *Key) Equal(other *Key) bool {
	return k != nil && subtle.ConstantTimeCompare(k.secret[:], other.secret[:]) == 1
}

// Owns reports whether f comes from k. A plain store has no file but its own.
func (k *Key) Owns(f *FileKey) bool { return k == nil || f != nil && k.hasPrefix(f.header[:]) }

// ID returns the key check as text, which is empty for nil. It is no secret.
func (k *Key) ID() string {
	if k == nil {
		return ""
	}
	return hex.EncodeToString(k.prefix[len(magic):])
}

// TryEither calls open with old, and with next if that gives ErrKey, as it may after an interrupted change of key.
// If neither fits, it returns the first error.
func TryEither(old, next []byte, open func(secret []byte) error) error {
	err := open(old)
	if !errors.Is(err, base.ErrKey) {
		return err
	}
	if again := open(next); !errors.Is(again, base.ErrKey) {
		return again
	}
	return err
}

func (k *Key) hasPrefix(header []byte) bool { return [saltOffset]byte(header) == k.prefix }

func hasMagic(header []byte) bool { return string(header[:len(magic)]) == magic }

// Check returns ErrKey unless k is the key of the file at path, which starts with header.
func (k *Key) Check(path string, header []byte) error {
	switch {
	case k == nil && hasMagic(header):
		return fmt.Errorf("%w: %s is encrypted, and no key was given", base.ErrKey, path)
	case k == nil || k.hasPrefix(header):
		return nil
	case hasMagic(header):
		return fmt.Errorf("%w: %s is encrypted with another key", base.ErrKey, path)
	}
	return fmt.Errorf("%w: %s is not encrypted", base.ErrKey, path)
}

// A FileKey is the key of one file, with the header that the file must have. Nil is that of a plain file.
type FileKey struct {
	header [HeaderBytes]byte
	secret [KeyBytes]byte
}

// NewFileKey returns a key that no file has had.
func (k *Key) NewFileKey() *FileKey {
	if k == nil {
		return nil
	}
	var header [HeaderBytes]byte
	rand.Read(header[saltOffset:]) // it never returns an error
	return k.FileKey(header[:])
}

// FileKey returns the key of a file that starts with header, supposing that it comes from k.
func (k *Key) FileKey(header []byte) *FileKey {
	f := &FileKey{header: [HeaderBytes]byte(header), secret: k.derive(header[saltOffset:HeaderBytes], "siftdb file key")}
	copy(f.header[:], k.prefix[:])
	return f
}

// Equal reports whether f and other, which may be nil, are the keys of the same file.
func (f *FileKey) Equal(other *FileKey) bool {
	return f == other || f != nil && other != nil && f.header == other.header
}

// Header returns the bytes that the file starts with.
func (f *FileKey) Header() []byte { return f.header[:] }

// Append appends the stored form of f, which is secret.
func (f *FileKey) Append(dst []byte) []byte {
	return base.AppendBytes(base.AppendBytes(dst, f.header[len(magic):]), f.secret[:])
}

// DecodeFileKey undoes Append.
func DecodeFileKey(d *base.Decoder) *FileKey {
	header, secret := append([]byte(magic), d.Bytes()...), d.Bytes()
	if !d.Require(len(header) == HeaderBytes && len(secret) == KeyBytes) {
		return nil
	}
	return &FileKey{[HeaderBytes]byte(header), [KeyBytes]byte(secret)}
}

func (f *FileKey) block() cipher.Block {
	block, _ := aes.NewCipher(f.secret[:]) // it fails only for other lengths
	return block
}

// gcm returns the cipher for counted nonces.
func (f *FileKey) gcm() (gcm cipher.AEAD) {
	// NewKey has been allowed to make one, but that permission belongs to its goroutine.
	fips140.WithoutEnforcement(func() { gcm, _ = cipher.NewGCM(f.block()) })
	return gcm
}

// forged is the Reason for bytes that fail their tag.
const forged = "the encrypted bytes fail their authentication"
