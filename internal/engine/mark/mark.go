// Package mark reads and writes the file in which a writer notes what only it knows: how far its
// log is synced, which commits it has acknowledged, and what its clock has shown.
//
// The log cannot say these things of itself. A log that has been cut looks like one that was never
// longer, and a record looks the same whether or not its sync succeeded. The manifest can, but costs
// two syncs. So the mark runs ahead of the manifest while the store is open, and Close removes it.
//
// The mark is rewritten in place, where a power cut may garble it. So the file has two slots.
// One holds the last mark that was synced, and the other takes the writes until the next sync.
package mark

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/crypt"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/history"
	"github.com/siftdb/siftdb/internal/engine/manifest"
)

// Of the intact slots, the one with the greater Count is the mark. A slot is:
//
//	magic (8) | version (4) | length-prefixed fields | zeros | checksum (4)
//
// The fields are those of Mark, in order, as varints. The clock's readings are as in the manifest.
// An encrypted slot has fewer zeros, and so the same size.
const (
	magic       = "siftmrk\n"
	version     = 1
	headerBytes = 12
	slotBytes   = 512

	// FileBytes is the size of the file.
	FileBytes = 2 * slotBytes
	// maxReadings is how many of the clock's readings surely fit into a slot. A clock has more
	// only after that many steps back, and then the manifest alone remembers the newest.
	maxReadings = 20
)

// A Mark is what the writer knew at one moment. The zero Mark vouches for nothing.
type Mark struct {
	// Epoch is the writer's, in the history. Log numbers repeat after a restore, and epochs do not.
	Epoch uint64
	// Count rises with each write of the mark.
	Count uint64
	// Log is the active log, and its length at a sync that has completed.
	Log manifest.Log
	// Durable is the last write that is known to be synced. Acknowledged is the last that the writer's readers see.
	Durable, Acknowledged uint64
	// Failed says that the writer has met ErrFailed. No sync can be trusted with the writes after Durable.
	Failed bool
	Clock  []manifest.Reading
}

// In returns m if a writer of the history h has written it, and otherwise the zero Mark. Either may be nil.
func (m *Mark) In(h *history.History) *Mark {
	if m != nil && h != nil && slices.ContainsFunc(h.Epochs, func(e history.Epoch) bool { return e.ID == m.Epoch }) {
		return m
	}
	return new(Mark)
}

// Extend returns log, as the manifest lists it, with the greater of the two lengths that are known to be synced.
func (m *Mark) Extend(log manifest.Log) manifest.Log {
	if log.Number == m.Log.Number {
		log.Synced = max(log.Synced, m.Log.Synced)
	}
	return log
}

func (m *Mark) encode(key *crypt.Key) []byte {
	var failed uint64
	if m.Failed {
		failed = 1
	}
	fields := base.AppendUints(nil, m.Epoch, m.Count, m.Log.Number, uint64(m.Log.Synced), m.Durable, m.Acknowledged, failed)
	fields = manifest.AppendReadings(fields, m.Clock[:min(len(m.Clock), maxReadings)])
	slot := append(make([]byte, 0, slotBytes), magic...)
	slot = base.AppendBytes(binary.LittleEndian.AppendUint32(slot, version), fields)
	length := slotBytes - base.ChecksumBytes
	if key != nil {
		length -= crypt.WholeOverhead
	}
	return key.Seal(base.AppendChecksum(slot[:length]))
}

// decodeSlot returns nil if the slot is not intact.
func decodeSlot(path string, sealed []byte) (*Mark, error) {
	slot, ok := base.CutChecksum(sealed)
	if !ok || string(slot[:len(magic)]) != magic {
		return nil, nil
	}
	if v := binary.LittleEndian.Uint32(slot[len(magic):]); v != version {
		return nil, base.UnknownVersion(path, v)
	}
	d := base.NewDecoder(base.NewDecoder(slot[headerBytes:]).Bytes())
	m := &Mark{
		Epoch: d.Uint(), Count: d.Uint(),
		Log:     manifest.Log{Number: d.Uint(), Synced: int64(d.UpTo(math.MaxInt64))},
		Durable: d.UpTo(entry.MaxSeq), Acknowledged: d.UpTo(entry.MaxSeq), Failed: d.UpTo(1) == 1,
		Clock: manifest.DecodeReadings(d),
	}
	if !d.Done() {
		return nil, nil
	}
	return m, nil
}

// decode returns the newest intact mark of a file. It returns nil if a change of key has left the file behind.
func decode(path string, data []byte, key *crypt.Key) (newest *Mark, _ error) {
	var otherKey bool
	for ; len(data) >= slotBytes; data = data[slotBytes:] {
		slot, err := key.Open(path, data[:slotBytes])
		if err != nil {
			otherKey = otherKey || errors.Is(err, base.ErrKey)
			continue
		}
		m, err := decodeSlot(path, slot)
		if err != nil {
			return nil, err
		}
		if m != nil && (newest == nil || m.Count > newest.Count) {
			newest = m
		}
	}
	if newest == nil && !otherKey {
		return nil, base.Corrupt(path, 0, "neither slot of the mark is intact")
	}
	return newest, nil
}

// Load reads the folder's mark. It returns nil if there is no such file.
func Load(folder layout.Folder) (*Mark, error) {
	path := folder.Path(layout.Mark)
	data, err := layout.ReadStart(folder.FS, path, FileBytes)
	if layout.IsMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return decode(path, data, folder.Keys.Current())
}

// LoadIntact is Load, but takes a damaged mark for none, since it holds no data. Verify reports that damage.
func LoadIntact(folder layout.Folder) (*Mark, error) {
	m, err := Load(folder)
	if errors.Is(err, base.ErrCorrupt) {
		return nil, nil
	}
	return m, err
}
