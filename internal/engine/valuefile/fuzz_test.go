package valuefile

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/page"
)

// FuzzValue gives its input a good checksum, so that it reaches the decoders.
func FuzzValue(f *testing.F) {
	f.Add((&Handle{Size: 3, Length: 3, Codec: page.NoCompression}).Append(nil), []byte("abc"))
	f.Add((&Handle{Size: 3, Length: 5, Codec: page.Snappy}).Append(nil), []byte("\x03\x08abc"))
	f.Fuzz(func(t *testing.T, handle, file []byte) {
		var h Handle
		if !h.Decode(handle) {
			return
		}
		if h.Offset+uint64(h.Length) <= uint64(len(file)) {
			h.Checksum = base.Checksum(file[h.Offset:][:h.Length])
		}
		r := NewReader(page.NewReader(bytes.NewReader(file), "values", uint64(len(file)), nil))
		if value, err := r.Append(nil, nil, &h); err == nil {
			require.Len(t, value, int(h.Size))
			require.NoError(t, r.CheckValue(t.Context(), nil, &h))
		} else {
			require.ErrorIs(t, err, base.ErrCorrupt)
		}
	})
}
