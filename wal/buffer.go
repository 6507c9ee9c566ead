package wal

import (
	"sync"

	"github.com/siftdb/siftdb/internal/base/logformat"
)

// ownBytes is about the most that a log keeps for its buffer while that is empty.
const ownBytes = 8 << 10

// A largeBuffer has room for what Append holds back, and for the record that passes that.
type largeBuffer [2*bufferBytes + logformat.RecordHeaderBytes]byte

// largeBuffers is shared by all logs, so that a burst leaves no memory with its log.
var largeBuffers = sync.Pool{New: func() any { return new(largeBuffer) }}

// A buffer holds records that are not yet written. It borrows memory while they are many.
type buffer struct {
	data     []byte
	own      []byte // data's earlier memory, while borrowed is not nil
	borrowed *largeBuffer
}

// grow prepares for n more bytes to be appended to data.
func (b *buffer) grow(n int) {
	if len(b.data)+n > ownBytes && b.borrowed == nil {
		b.borrow()
	}
}

func (b *buffer) borrow() {
	b.own, b.borrowed = b.data, largeBuffers.Get().(*largeBuffer)
	b.data = b.borrowed[:copy(b.borrowed[:], b.own)]
}

func (b *buffer) reset() {
	if b.borrowed != nil {
		largeBuffers.Put(b.borrowed)
		*b = buffer{data: b.own}
	}
	b.data = b.data[:0]
}
