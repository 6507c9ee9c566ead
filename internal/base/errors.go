package base

import (
	"errors"
	"fmt"
)

// The errors that callers match with errors.Is.
var (
	ErrClosed   = errors.New("siftdb: closed")
	ErrTooLarge = errors.New("siftdb: too large")
	ErrEmptyKey = errors.New("siftdb: empty key")
	ErrConflict = errors.New("siftdb: the transaction conflicts with another write")
	ErrLocked   = errors.New("siftdb: the store is open elsewhere")
	ErrNotStore = errors.New("siftdb: not a store")
	ErrVersion  = errors.New("siftdb: unknown format version")
	ErrFailed   = errors.New("siftdb: the store takes no more writes until it is reopened")
	ErrCorrupt  = errors.New("siftdb: damaged file")
	ErrKey      = errors.New("siftdb: the encryption key does not fit")

	ErrChangesGone = errors.New("siftdb: the changes are gone")
)

// CorruptError says where a file is damaged. It matches ErrCorrupt.
type CorruptError struct {
	File   string // the file's path
	Offset int64  // where the damaged part starts
	Reason string // what is wrong there, in words
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("%v %s at offset %d: %s", ErrCorrupt, e.File, e.Offset, e.Reason)
}

// Unwrap returns ErrCorrupt.
func (e *CorruptError) Unwrap() error { return ErrCorrupt }

// Corrupt returns a *CorruptError.
func Corrupt(file string, offset int64, reason string) error {
	return &CorruptError{File: file, Offset: offset, Reason: reason}
}

// UnknownVersion reports an intact file that this release cannot read.
func UnknownVersion(file string, version uint32) error {
	return fmt.Errorf("%w: %s has version %d", ErrVersion, file, version)
}

// Failed wraps cause in ErrFailed. It is for errors after which it is unknown what the disk holds.
func Failed(cause error) error {
	if errors.Is(cause, ErrFailed) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrFailed, cause)
}
