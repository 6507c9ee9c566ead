// Package base holds the store's defaults, the errors that several of its parts report, the kinds of
// system error, and the encodings that its file formats share: varints, length-prefixed bytes and
// the checksum. Package siftdb exports and documents the errors.
//
// The packages below this one define the other things that every part uses:
// keys, entries, range tombstones, iterators, cached blocks and the names of
// files.
package base
