// Package bloom provides filters: small, fast summaries of a set that answer
// "certainly absent" or "probably present".
//
// A filter never misses a key that was added. It mistakes an absent key for a
// present one at a rate that you choose; 1% costs about 10 bits a key, however
// long the keys are.
//
//   - [Filter] is the one to start with: the fastest, for a known capacity.
//   - [Concurrent] is a Filter that many goroutines may add to without a lock.
//   - [Scalable] grows, for when the number of keys is unknown.
//   - [Counting] can remove keys, in four times the memory of a Filter.
//   - [Cuckoo] can remove keys in far less, but refuses new ones when full.
//
// Each is a [Set]. Any number of goroutines may query one at once. Except on
// a Concurrent, a call that changes a filter must not overlap any other.
//
// The zero value of each kind is like a nil map: it holds nothing, and adding
// to it panics. It is there to be filled by UnmarshalBinary, UnmarshalText or
// ReadFrom. [Decode] reads a filter of any kind, and [Calculate] sizes one.
package bloom

import (
	"encoding"
	"errors"
	"io"
)

// Errors of this package wrap one of these, where a caller can act on it.
var (
	// ErrCorrupt means bytes that are not a whole, undamaged filter.
	ErrCorrupt = errors.New("bloom: not a valid filter")
	// ErrVersion means a filter in an encoding newer than this package.
	ErrVersion = errors.New("bloom: unknown encoding")
	// ErrTooLarge means a filter that needs more memory than is allowed.
	ErrTooLarge = errors.New("bloom: filter too large")
	// ErrIncompatible means filters that differ in kind, size, probes or seed.
	ErrIncompatible = errors.New("bloom: incompatible filters")
	// ErrFull means that a Cuckoo has no room for a key.
	ErrFull = errors.New("bloom: cuckoo filter is full")
)

// Set is what every kind of filter can answer. Only this package implements
// it, so it may gain methods.
type Set interface {
	// Contains reports false if key is certainly absent, and true if it is
	// probably present.
	Contains(key []byte) bool
	// ContainsString is Contains for a string.
	ContainsString(key string) bool
	// ContainsHash is Contains for a key whose Hash is known.
	ContainsHash(hash uint64) bool
	// ContainsMany sets out[i] to Contains(keys[i]). It panics if out is
	// shorter than keys.
	ContainsMany(keys [][]byte, out []bool)

	// Hash returns the xxHash64 of key under the filter's Seed.
	Hash(key []byte) uint64
	// Seed returns what was given to WithSeed, or zero.
	Seed() uint64

	// Bits returns the size of the filter in memory.
	Bits() uint64
	// Count estimates the number of keys held.
	Count() uint64
	// Rate returns the chance, as the filter stands, that Contains reports an
	// absent key.
	Rate() float64

	encoding.BinaryMarshaler
	encoding.TextMarshaler
	io.WriterTo

	encode(e *encoder)
}

const zeroValuePanic = "bloom: add to a zero filter; make one with a New function, or decode into it"
