package store

import (
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/harness"
)

const roomyDiskBytes = 1 << 40

// accepted reports whether a call has succeeded. Only a full disk may refuse one.
func (m *modelTest) accepted(err error) bool {
	if err == nil {
		return true
	}
	require.True(m.t, m.full, "%v", err)
	require.ErrorIs(m.t, err, syscall.ENOSPC)
	m.coverage.Reach(harness.RefusedWrite)
	return false
}

// mustSucceed repeats a call with more space, if the disk is too full for it.
func (m *modelTest) mustSucceed(call func() error) {
	if !m.accepted(call()) {
		m.freeDisk()
		require.NoError(m.t, call())
	}
}

// changeDisk now and then fills the disk. While that is full, it deletes ranges, and in the end gives the space back.
func (m *modelTest) changeDisk() {
	switch n := m.IntN(1000); {
	case !m.full && n < 1:
		m.fillDisk()
	case m.full && n < 10:
		m.freeDisk()
	case m.full && n < 30:
		m.deleteRange(m.view(m.db), m.state, m.span())
	}
}

// fillDisk makes the store large enough to keep a reserve. Another program then takes nearly all of the free space.
func (m *modelTest) fillDisk() {
	for range 20 {
		key, ballast := m.key(), value(m.Int(), 10<<10)
		require.NoError(m.t, m.view(m.db).Put(key, ballast))
		m.state[string(key)] = item{value: string(ballast)}
	}
	m.full = true
	m.disk.TakeTheRest()
	m.disk.Grow(m.Int64N(32 << 10))
}

// freeDisk gives the space back. The store must then resume by itself.
func (m *modelTest) freeDisk() {
	m.full = false
	m.disk.Grow(roomyDiskBytes)
	if m.db != nil {
		idle(5 * time.Second)
		require.NoError(m.t, m.db.Err())
	}
}
