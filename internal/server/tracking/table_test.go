package tracking

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siftdb/siftdb/internal/server/memory"
)

type recorder struct{ bytes.Buffer }

func (r *recorder) Push(messages *memory.Buffer) {
	r.Write(messages.Bytes())
	messages.Free()
}

func TestEvictedAndDisabledKeysStopCountingAgainstTheLimit(t *testing.T) {
	table, pushes := NewTable(3), new(recorder)
	share := memory.NewAccount(1 << 20).Open(nil)
	table.Enable(1, pushes, share, nil, Mode{})
	table.Track(1, []byte("a"))
	table.Track(1, []byte("b"))
	table.Track(1, make([]byte, bytesPerWeight)) // counts as two keys
	assert.Equal(t, 1, strings.Count(pushes.String(), "invalidate"))
	assert.Equal(t, 3, table.weight)

	table.Disable(1)
	assert.Zero(t, table.weight)
	assert.Zero(t, share.Held())
}
