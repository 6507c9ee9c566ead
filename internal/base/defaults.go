package base

// These hold for a store, and for its parts when they are used on their own.
const (
	DefaultMemtableSize = 16 << 20
	DefaultBitsPerKey   = 10
	MaxBitsPerKey       = 64

	// LogBufferBytes is how much a log holds in memory before it writes. More would save no time, and the commit that writes it would wait longer.
	LogBufferBytes = 64 << 10
)

// DefaultLargeValueSize is the length from which a value is kept in a value file.
const DefaultLargeValueSize = 4 << 10

// ValueFooterBytes is what a value file holds besides its values.
const ValueFooterBytes = 16
