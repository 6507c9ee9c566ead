package tablefile_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// filteredTable returns a table with a range filter, its sections, and the bytes of that filter's page before the checksum.
func filteredTable(t *testing.T) (file []byte, _ *tablefile.Sections, filter []byte) {
	file, sections := tableOf(t, 1000, func(int) []entry.Version { return []entry.Version{{Seq: 1}} })
	e := sections.ExtentOf(tablefile.RangeFilterSection)
	return file, sections, file[e.Offset:][:e.Length-base.ChecksumBytes]
}

func mayHoldAbsentRange(t *testing.T, sections *tablefile.Sections) bool {
	maybe, err := sections.MayHoldRange(keys.WithPrefix([]byte("05x")))
	require.NoError(t, err)
	return maybe
}

func requireDamage(t *testing.T, file []byte, want string) {
	s, err := tablefile.ScanFile(t.Context(), pagesOf(file), nil)
	require.NoError(t, err)
	require.Len(t, s.Damage, 1)
	require.ErrorContains(t, s.Damage[0], want)
	require.Empty(t, s.Lost)
}

func TestATableDoesWithoutADamagedRangeFilter(t *testing.T) {
	file, sections, filter := filteredTable(t)
	filter[len(filter)/2]++
	require.True(t, mayHoldAbsentRange(t, sections))
	requireDamage(t, file, "the range filter fails its checksum")
}

func TestAScanFindsAKeyThatTheRangeFilterLacks(t *testing.T) {
	file, _, filter := filteredTable(t)
	filter[len(filter)/2] ^= 0xff
	base.AppendChecksum(filter)
	requireDamage(t, file, "the range filter lacks the key")
}

func TestARangeFilterIsLoadedOnlyIfItHasRoomAndMayHelp(t *testing.T) {
	_, sections, filter := filteredTable(t)
	sections.FitFilter(tablefile.RangeFilter, uint64(len(filter)/2))
	require.True(t, mayHoldAbsentRange(t, sections))

	sections.FitFilter(tablefile.RangeFilter, 1<<20)
	file := sections.File
	sections.File = nil // so that a read panics
	for _, span := range []keys.Range{{End: []byte("05")}, {Start: []byte("05")}, {Start: []byte("05"), End: []byte("1")}} {
		maybe, err := sections.MayHoldRange(span)
		require.NoError(t, err)
		require.True(t, maybe)
	}
	sections.File = file
	require.False(t, mayHoldAbsentRange(t, sections))
}

func TestAFilterThatLosesItsRoomStaysWhileALookupMayUseIt(t *testing.T) {
	_, sections, _ := filteredTable(t)
	account := memory.NewAccount(16<<20, 0)
	sections.Owner.Account = account
	require.False(t, mayHoldAbsentRange(t, sections))
	lookup := account.Enter()
	sections.FitFilter(tablefile.RangeFilter, 0)
	require.NotZero(t, account.Bytes(memory.Filters))
	lookup.Leave()
	require.Zero(t, account.Bytes(memory.Filters))
}
