package store

import (
	"maps"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// ingest makes many changes at once, and now and then gives them up.
func (m *modelTest) ingest() {
	after, count, abandoned := maps.Clone(m.state), 1+m.IntN(200), m.IntN(8) == 0
	before := m.db.Position()
	err := m.db.Ingest(m.t.Context(), func(in *siftdb.Ingestion) error {
		for range count {
			m.write(inBucket[siftdb.Writer](m.bucket, in, in.Bucket), after)
		}
		m.check(m.present())
		if abandoned {
			return in.Put(nil, nil)
		}
		return nil
	})
	if abandoned {
		require.ErrorIs(m.t, err, siftdb.ErrEmptyKey)
		return
	}
	require.NoError(m.t, err)
	clear(m.state)
	maps.Copy(m.state, after)
	m.ingested = m.ingested || m.db.Position() != before
}

// updateMirror watches source. After an ingestion it has to copy it instead.
func (m *modelTest) updateMirror(source *siftdb.DB) {
	err := catchUp(m.t.Context(), source, m.mirrored, siftdb.Range{}, m.mirror.Write)
	if !m.ingested {
		require.NoError(m.t, err)
		return
	}
	require.ErrorIs(m.t, err, siftdb.ErrChangesGone)
	m.ingested = false
	var b siftdb.Batch
	require.NoError(m.t, b.DeleteAll())
	it := source.NewIterator(siftdb.Range{})
	for key, value := range it.All() {
		require.NoError(m.t, b.PutUntil(key, value, it.Expiry()))
	}
	require.NoError(m.t, it.Close())
	require.NoError(m.t, m.mirror.Write(&b))
}
