package memory

// A Buffer doubles up to this size. Beyond it, it grows by a quarter, since the old and the new memory both count while it is copied.
const doublingBytes = 256 << 10

// A Buffer is a growing sequence of bytes, whose capacity a Meter counts. Once the Meter has
// refused, the Buffer ignores what is appended, and Err says so. The zero Buffer is not counted.
type Buffer struct {
	Meter Meter
	buf   []byte
	err   error
}

// Bytes returns the contents. They are valid until the next change.
func (b *Buffer) Bytes() []byte { return b.buf }

// Len returns the length of the contents.
func (b *Buffer) Len() int { return len(b.buf) }

// Cap returns the memory that b holds.
func (b *Buffer) Cap() int { return cap(b.buf) }

// Err returns the Meter's error if something was ignored since the last Truncate.
func (b *Buffer) Err() error { return b.err }

// Grow makes room for n more bytes, and reports whether there is.
func (b *Buffer) Grow(n int) bool {
	return b.err == nil && (n <= cap(b.buf)-len(b.buf) || b.reallocate(n))
}

func (b *Buffer) reallocate(n int) bool {
	size := len(b.buf) + n + max(min(cap(b.buf), doublingBytes), cap(b.buf)/4)
	if b.Meter != nil {
		b.err = b.Meter.Reserve(size)
	}
	if b.err != nil {
		return false
	}
	grown := append(make([]byte, 0, size), b.buf...)
	b.Free()
	b.buf = grown
	return true
}

// Spare returns an empty slice with the room that Grow has made. What is appended to it can be passed to Append, which then copies nothing.
func (b *Buffer) Spare() []byte { return b.buf[len(b.buf):] }

// Append adds data.
func (b *Buffer) Append(data []byte) {
	if b.Grow(len(data)) {
		b.buf = append(b.buf, data...)
	}
}

// Truncate discards all but the first n bytes.
func (b *Buffer) Truncate(n int) { b.buf, b.err = b.buf[:n], nil }

// Free empties b, and releases its memory.
func (b *Buffer) Free() {
	if b.Meter != nil {
		b.Meter.Release(cap(b.buf))
	}
	b.buf, b.err = nil, nil
}
