package page

import (
	"cmp"
	"encoding/binary"
	"iter"

	"github.com/golang/snappy"

	"github.com/siftdb/siftdb/internal/base"
)

const (
	// LargeBytes is the size above which a page is written in chunks, so that the
	// Writer never holds a copy of it.
	LargeBytes = 1 << 20
	// chunkBytes is a multiple of the 64 KiB that Snappy compresses at a time anyway.
	chunkBytes = 128 << 10
	// sampledChunks is about how many chunks decide whether a large page is compressed.
	sampledChunks = 8
)

// addLargePayload is AddPayload, a chunk at a time.
func (w *Writer) addLargePayload(parts [][]byte, compression Compression, checksum uint32) (Compression, uint32) {
	var size int
	for _, part := range parts {
		size += len(part)
	}
	if compression != NoCompression && !w.compresses(parts, size, compression) {
		compression = NoCompression
	}
	page := &payloadWriter{w, checksum}
	if compression != NoCompression {
		page.add(binary.AppendUvarint(nil, uint64(size)))
	}
	switch compression {
	case Snappy:
		for chunk := range chunks(parts) {
			// Without their own lengths, the chunks' encodings join into one.
			stored := snappy.Encode(Sized(&w.chunk, snappy.MaxEncodedLen(len(chunk))), chunk)
			_, lengthBytes := binary.Uvarint(stored)
			page.add(stored[lengthBytes:])
			if w.Err != nil {
				break
			}
		}
	case Zstd:
		frame := w.zstdEncoder()
		frame.ResetContentSize(page, int64(size))
		for _, part := range parts {
			_, _ = frame.Write(part) // Close returns the error too
		}
		err := frame.Close()
		w.Err = cmp.Or(w.Err, err)
	default:
		for chunk := range chunks(parts) {
			page.add(chunk)
			if w.Err != nil {
				break
			}
		}
	}
	return compression, page.checksum
}

// compresses reports whether compression saves an eighth of chunks from all over the page.
func (w *Writer) compresses(parts [][]byte, size int, compression Compression) bool {
	var count, plain, stored int
	for chunk := range chunks(parts) {
		if count%(size/chunkBytes/sampledChunks+1) == 0 {
			w.chunk, _ = w.appendPayload(w.chunk[:0], chunk, compression)
			plain, stored = plain+len(chunk), stored+len(w.chunk)
		}
		count++
	}
	return stored < plain-plain/8
}

// AddChunk adds a part of a large payload, unless the work has been cancelled.
func (w *Writer) AddChunk(stored []byte) {
	if w.Err == nil && w.canceled != nil {
		w.Err = w.canceled()
	}
	w.pending = append(w.pending, stored...)
	w.flushIfFull()
}

// A payloadWriter adds one payload's stored bytes to a file, and sums them.
type payloadWriter struct {
	file     *Writer
	checksum uint32
}

func (p *payloadWriter) add(stored []byte) {
	p.checksum = base.ExtendChecksum(p.checksum, stored)
	p.file.AddChunk(stored)
}

// Write implements io.Writer.
func (p *payloadWriter) Write(stored []byte) (int, error) {
	p.add(stored)
	return len(stored), p.file.Err
}

// chunks yields the bytes of the parts, chunkBytes at a time. It copies only
// the chunks that do not lie within one part.
func chunks(parts [][]byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var joined []byte
		for _, part := range parts {
			for len(part) > 0 {
				n := min(len(part), chunkBytes-len(joined))
				chunk := part[:n]
				part = part[n:]
				if n < chunkBytes {
					joined = append(joined, chunk...)
					chunk = joined
				}
				if len(chunk) == chunkBytes {
					joined = joined[:0]
					if !yield(chunk) {
						return
					}
				}
			}
		}
		if len(joined) > 0 {
			yield(joined)
		}
	}
}
