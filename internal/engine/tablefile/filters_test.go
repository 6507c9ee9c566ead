package tablefile_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// An interruptedFile calls a function in the middle of each read.
type interruptedFile struct {
	io.ReaderAt
	meanwhile func()
}

func (f interruptedFile) ReadAt(data []byte, offset int64) (int, error) {
	f.meanwhile()
	return f.ReaderAt.ReadAt(data, offset)
}

func TestAFilterThatLosesItsRoomStaysUntilItsReaderLeaves(t *testing.T) {
	key := []byte("0500")
	for kind, ask := range map[tablefile.FilterKind]func(*tablefile.Sections) (bool, error){
		tablefile.KeyFilter:   func(s *tablefile.Sections) (bool, error) { return s.MayContain(keys.Hash(key)) },
		tablefile.RangeFilter: func(s *tablefile.Sections) (bool, error) { return s.MayHoldRange(keys.Single(key)) },
	} {
		_, sections, _ := filteredTable(t)
		account, reads := memory.NewAccount(16<<20, 0), 0
		sections.Owner.Account = account
		sections.File = interruptedFile{sections.File, func() {
			reads++
			sections.FitFilter(kind, 0)
		}}
		maybe, err := ask(sections)
		require.NoError(t, err)
		require.True(t, maybe, kind)
		require.Equal(t, 1, reads)
		require.Zero(t, account.Bytes(memory.Filters))
	}
}
