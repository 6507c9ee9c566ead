// Package history tells the commits of one store from those of another.
//
// Sequence numbers cannot do that, since they repeat after a restore, a copy of the folder or
// a power cut. So each Open for writing starts an epoch with a random ID, and a
// position is a sequence number together with the epoch in which that write was made.
//
// In the file, each field without a size is a varint. No ID is 0, and the bases rise.
//
//	magic (8) | version (4) | store | keep bytes | first log | (ID, base)... | checksum (4)
package history

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
)

const (
	magic       = "sifthis\n"
	version     = 1
	headerBytes = 12

	// MaxEpochs bounds the file, at about 50 KB.
	MaxEpochs = 4096
)

// A History never changes once it is shared. Nil is that of a store that has none.
type History struct {
	Store     uint64 // a random ID, which copies of the store share
	KeepBytes int64  // of flushed logs, for watchers
	FirstLog  uint64 // a log with a lower number is not part of this history
	Epochs    []Epoch
}

// An Epoch is the writes after Base, up to the next epoch's Base.
type Epoch struct{ ID, Base uint64 }

// A Position is a place in a history: just after the write Seq. Its Epoch is 0 if that is not known.
type Position struct{ Epoch, Seq uint64 }

func newID() uint64 { return rand.Uint64N(math.MaxUint64) + 1 }

// At returns the position after the write seq.
func (h *History) At(seq uint64) Position {
	if later := h.startedBefore(seq); later > 0 {
		return Position{h.Epochs[later-1].ID, seq}
	}
	return Position{Seq: seq}
}

// startedBefore returns how many epochs start before the write seq.
func (h *History) startedBefore(seq uint64) int {
	if h == nil {
		return 0
	}
	return sort.Search(len(h.Epochs), func(i int) bool { return h.Epochs[i].Base >= seq })
}

// Has reports whether p is known to be a position of h, if the store has got that far.
func (h *History) Has(p Position) bool {
	return h != nil && h.At(p.Seq) == p && (p.Epoch != 0 || p.Seq == 0)
}

// UpTo returns a copy of h without the epochs that start after the write seq.
func (h *History) UpTo(seq uint64) *History {
	c := *h
	c.Epochs = slices.Clone(h.Epochs[:h.startedBefore(seq)])
	return &c
}

// Continue returns h with a new epoch for the writes after seq.
func (h *History) Continue(seq uint64) *History {
	c := h.UpTo(seq)
	c.Epochs = append(c.Epochs, Epoch{newID(), seq})
	c.Epochs = c.Epochs[max(len(c.Epochs)-MaxEpochs, 0):]
	return c
}

// Restart returns a history that shares no position with h, which may be nil.
// It is for a store whose writes h does not account for.
func (h *History) Restart() *History {
	c := History{Store: newID(), FirstLog: math.MaxUint64, Epochs: []Epoch{{newID(), 0}}}
	if h != nil {
		c.Store, c.KeepBytes = h.Store, h.KeepBytes
	}
	return &c
}

// Encode returns the content of a file that holds h.
func (h *History) Encode() []byte {
	data := base.AppendUints(binary.LittleEndian.AppendUint32([]byte(magic), version), h.Store, uint64(h.KeepBytes), h.FirstLog)
	for _, e := range h.Epochs {
		data = base.AppendUints(data, e.ID, e.Base)
	}
	return base.AppendChecksum(data)
}

// Decode undoes Encode. The path is for errors.
func Decode(path string, sealed []byte) (*History, error) {
	data, ok := base.CutChecksum(sealed)
	if !ok || len(data) < headerBytes || string(data[:len(magic)]) != magic {
		return nil, base.Corrupt(path, 0, "the history fails its checksum")
	}
	if v := binary.LittleEndian.Uint32(data[len(magic):]); v != version {
		return nil, base.UnknownVersion(path, v)
	}
	d := base.NewDecoder(data[headerBytes:])
	h := &History{Store: d.Uint(), KeepBytes: int64(d.UpTo(math.MaxInt64)), FirstLog: d.Uint()}
	for d.More() {
		e, n := Epoch{d.Uint(), d.UpTo(entry.MaxSeq)}, len(h.Epochs)
		d.Require(e.ID != 0 && n < MaxEpochs && (n == 0 || h.Epochs[n-1].Base < e.Base))
		h.Epochs = append(h.Epochs, e)
	}
	if !d.Done() {
		return nil, base.Corrupt(path, headerBytes, "malformed history")
	}
	return h, nil
}

// Load reads the folder's history. It returns nil if there is none that has the store's key.
func Load(folder layout.Folder) (*History, error) {
	h, err := load(folder, layout.History)
	if errors.Is(err, base.ErrKey) { // a change of key was interrupted
		h, err = load(folder, layout.NextHistory)
	}
	if layout.IsMissing(err) || errors.Is(err, base.ErrKey) {
		return nil, nil
	}
	return h, err
}

func load(folder layout.Folder, name string) (*History, error) {
	path := folder.Path(name)
	data, err := layout.ReadFile(folder.FS, path)
	if err == nil {
		data, err = folder.Keys.Current().Open(path, data)
	}
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}
