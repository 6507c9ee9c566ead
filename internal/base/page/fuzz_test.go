package page

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
)

// FuzzPage gives its input a good checksum, so that it reaches the decoders.
func FuzzPage(f *testing.F) {
	for compression := Snappy; compression <= NoCompression; compression++ {
		payload, used := new(compressor).appendPayload(nil, bytes.Repeat([]byte("some text "), 20), compression)
		f.Add(append(payload, byte(used)))
		f.Add(append(binary.AppendUvarint(nil, 1<<30), 0, byte(compression)))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var buffer []byte
		data := Decode(base.AppendChecksum(bytes.Clone(payload)), &buffer)
		require.LessOrEqual(t, len(data), MaxBytes)
		require.LessOrEqual(t, int64(cap(buffer)), 2*ZstdExpansion*int64(len(payload)))
	})
}
