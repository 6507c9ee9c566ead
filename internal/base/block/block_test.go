package block

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzBlock(f *testing.F) {
	var builder Builder
	for _, key := range []string{"key", "key 1", "key 22", "key 3"} {
		builder.Add([]byte(key), []byte("versions of "+key))
	}
	f.Add(builder.Finish(nil), []byte("key 22"))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, []byte{})
	f.Fuzz(func(t *testing.T, data, key []byte) {
		if data = bytes.Clone(data); !Prepare(data) {
			return
		}
		var b Block
		b.Open(data)
		size := headerBytes + len(b.Prefix())
		for i := range b.Len() {
			suffix, versions := b.Entry(i)
			require.Equal(t, suffix, b.suffix(i))
			size += slotBytes + len(suffix) + len(versions)
		}
		require.Len(t, data, size, "each byte belongs to one item")
		if i, found := b.Search(key); found {
			require.Equal(t, string(key), string(b.Prefix())+string(b.suffix(i)))
		} else {
			require.LessOrEqual(t, i, b.Len())
		}
	})
}
