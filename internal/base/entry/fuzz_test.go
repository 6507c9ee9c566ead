package entry

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseBatch(f *testing.F) {
	var b Batch
	for kind := range RangeTombstone + 1 {
		require.NoError(f, b.Add(&Write{Kind: kind, Expiry: -5, Key: []byte("key"), Value: make([]byte, 60*int(kind))}))
		f.Add(b.Data)
	}
	f.Add([]byte{0, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1, 'k'})
	encode := func(t *testing.T, data []byte) (b Batch) {
		for w := range Writes(data) {
			require.NoError(t, b.Add(w))
		}
		return b
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, ok := ParseBatch(data); ok {
			again := encode(t, data)
			require.Equal(t, parsed.Count, again.Count)
			require.LessOrEqual(t, len(again.Data), len(data))
			require.Equal(t, again, encode(t, again.Data))
		}
	})
}

func FuzzPick(f *testing.F) {
	encoded := AppendVersions(nil, []Version{{9, Expiring, false, 1 << 40, []byte("new")}, {5, Tombstone, false, 0, nil}, {2, Value, false, 0, []byte("old")}})
	for seq := range uint64(10) {
		f.Add(encoded, seq)
	}
	f.Fuzz(func(t *testing.T, encoded []byte, seq uint64) {
		var v, again Version
		found, ok := v.Pick(encoded, seq)
		versions, whole := DecodeVersions(nil, encoded, seq)
		require.Equal(t, ok, whole)
		if found {
			require.True(t, ok)
			require.Equal(t, AppendVersions(nil, []Version{v}), AppendVersions(nil, versions[len(versions)-1:]))
			require.LessOrEqual(t, v.Seq, seq)
			again.Expiry = v.Expiry // Expiry is undefined unless the version expires
			found, _ = again.Pick(AppendVersions(nil, []Version{v}), seq)
			require.True(t, found)
			require.Equal(t, v, again)
		}
	})
}
