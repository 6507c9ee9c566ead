package store

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

func (m *modelTest) checkpoint() {
	copyDir := fmt.Sprint("copy", m.Uint64())
	if !m.accepted(m.db.Checkpoint(m.t.Context(), copyDir)) {
		return
	}
	copied := openAt(m.t, copyDir, m.onDisk(siftdb.Options{ReadOnly: true}))
	m.checkWhole(modelReader{m.view(copied), m.state, time.Now()})
	require.NoError(m.t, copied.Close())
	m.remove(copyDir)
}

// remove deletes a copy of the store, whose links would keep a full disk from getting space back.
func (m *modelTest) remove(folder string) {
	for _, path := range append(named(m.t, m.disk, folder, ""), folder) {
		require.NoError(m.t, m.disk.Remove(path))
	}
}

// observe checks the follower, and through it or the writer, brings the mirror and a backup up to date.
func (m *modelTest) observe() {
	if m.follower == nil {
		m.follower = open(m.t, m.onDisk(siftdb.Options{Follow: true}))
	}
	if m.mirror == nil {
		m.mirror = open(m.t, siftdb.Options{MemtableSize: 64 << 10})
	}
	m.mustSucceed(m.db.Sync)
	refresh(m.t, m.follower)
	m.check(modelReader{m.view(m.follower), m.state, time.Now()})
	m.coverage.Reach(harness.FollowerRead)
	if m.earlier.Closer != nil {
		m.check(m.earlier.modelReader)
		m.checkWhole(m.earlier.modelReader)
		require.NoError(m.t, m.earlier.Close())
	}
	s := m.follower.Snapshot()
	m.earlier = modelSnapshot{modelReader{inBucket[siftdb.Reader](m.bucket, s, s.Bucket), maps.Clone(m.state), time.Now()}, s}

	source := []*siftdb.DB{m.db, m.follower}[m.IntN(2)]
	m.updateMirror(source)
	m.mirrored = s.Position()
	for _, db := range []*siftdb.DB{m.follower, m.mirror} {
		m.checkWhole(modelReader{m.view(db), m.state, time.Now()})
	}
	m.backUp(source)
}

func (m *modelTest) backUp(source *siftdb.DB) {
	folder := fmt.Sprint(backupDir, m.secret)
	report, err := source.Backup(m.t.Context(), folder)
	if !m.accepted(err) {
		return
	}
	if report.BytesKept > 0 {
		m.coverage.Reach(harness.BackupUpdate)
	}
	require.Equal(m.t, m.mirrored, report.Position)
	backup := openAt(m.t, folder, m.onDisk(siftdb.Options{ReadOnly: m.IntN(2) == 0 || m.full, MemtableSize: 4 << 10}))
	m.checkWhole(modelReader{m.view(backup), m.state, time.Now()})
	require.NoError(m.t, backup.Close())
}

// checkRepair requires Repair to make an exact copy of the closed store.
func (m *modelTest) checkRepair() {
	opts, to := optionSets[m.IntN(len(optionSets))], fmt.Sprint("repaired", m.Uint64())
	opts = m.onDisk(opts)
	report, err := siftdb.Repair(m.t.Context(), dir, to, &opts)
	require.NoError(m.t, err)
	require.Equal(m.t, siftdb.RepairReport{Keys: report.Keys}, report)
	repaired := openAt(m.t, to, opts)
	m.checkWhole(modelReader{m.view(repaired), m.state, time.Now()})
	require.NoError(m.t, errors.Join(repaired.Verify(m.t.Context()), repaired.Close()))
	m.remove(to)
}

// updateMirror watches source. After an ingestion it has to copy it instead.
func (m *modelTest) updateMirror(source *siftdb.DB) {
	err := catchUp(m.t.Context(), source, m.mirrored, siftdb.Range{}, func(commit *siftdb.Batch) error {
		m.coverage.Reach(harness.WatchedCommit)
		return m.mirror.Write(commit)
	})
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
