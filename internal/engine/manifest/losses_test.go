package manifest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/engine"
	"github.com/siftdb/siftdb/internal/engine/damage"
)

func TestLossesAreStoredWholeAndShareTheirFilter(t *testing.T) {
	filter := bloom.NewForTable(engine.Only, nil, [][]uint64{{keys.Hash([]byte("b1"))}}, 8000, false)
	cause := base.CorruptError{File: filepath.Join("store", "000007.table"), Offset: 40, Reason: "a data block fails its checksum"}
	losses := []*damage.Loss{
		{Span: keys.Single([]byte("a")), MinSeq: 3, MaxSeq: 3, OnlyValue: true, Cause: cause},
		{Span: keys.WithPrefix([]byte("b")), MinSeq: 1, MaxSeq: 9, Filter: filter, Cause: cause},
		{Span: keys.WithPrefix([]byte("c")), MinSeq: 1, MaxSeq: 9, Filter: filter, Cause: cause},
		{Span: keys.Range{Start: []byte("d")}, MinSeq: 2, MaxSeq: 5, Cause: cause},
	}
	stored := appendLosses(nil, losses)
	require.Less(t, len(stored), 2*len(filter.Bits))

	d := base.NewDecoder(stored)
	decoded := decodeLosses(d, "store")
	require.True(t, d.Done())
	require.Equal(t, losses, decoded)
	require.True(t, decoded[1].MayHold([]byte("b1")))
	require.False(t, decoded[1].MayHold([]byte("b2")))

	whole := 0
	for length := range stored {
		d := base.NewDecoder(stored[:length])
		decodeLosses(d, "store")
		if d.Done() {
			whole++
		}
	}
	require.Equal(t, len(losses), whole, "only a cut between two losses is well formed")
}
