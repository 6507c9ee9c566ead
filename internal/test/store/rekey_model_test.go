package store

import (
	"errors"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

// onDisk returns opts with the file system and the key of the store.
func (m *modelTest) onDisk(opts siftdb.Options) siftdb.Options {
	opts.FS, opts.EncryptionKey = m.disk, harness.EncryptionKey(m.secret)
	return opts
}

// rekey changes the key while snapshots and iterators stay open. The mirror first takes the commits that it drops.
func (m *modelTest) rekey() {
	m.observe()
	m.coverage.Rekeyed(m.secret)
	m.secret++
	m.mustSucceed(func() error { return m.db.Rekey(m.t.Context(), harness.EncryptionKey(m.secret)) })
	require.ErrorIs(m.t, m.follower.Refresh(m.t.Context()), siftdb.ErrKey)
	m.checkWhole(m.earlier.modelReader)
	require.NoError(m.t, errors.Join(m.earlier.Close(), m.follower.Close(), m.db.Verify(m.t.Context())))
	m.follower, m.earlier = nil, modelSnapshot{}
}
