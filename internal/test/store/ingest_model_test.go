package store

import (
	"errors"
	"maps"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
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
	if abandoned && errors.Is(err, siftdb.ErrEmptyKey) || !m.accepted(err) {
		return
	}
	require.False(m.t, abandoned)
	m.coverage.Reach(harness.Ingestion)
	clear(m.state)
	maps.Copy(m.state, after)
	m.ingested = m.ingested || m.db.Position() != before
}
