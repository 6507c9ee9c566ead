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
	"errors"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/logformat"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/vfs"
)

// MaxRecordSize is the length of the longest record, in bytes.
const MaxRecordSize = logformat.MaxRecordBytes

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

	key *crypt.FileKey
}

// WithKey returns c for a log that is encrypted unless key is nil.
//
// Only the engine can call it.
func (c Config) WithKey(_ engine.Token, key *crypt.FileKey) Config {
	c.key = key
	return c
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
