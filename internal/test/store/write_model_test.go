package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

func (m *modelTest) key() []byte {
	const alphabet = "\x00/abc\xff"
	key := make([]byte, 1+min(m.IntN(8), 3))
	for i := range key {
		key[i] = alphabet[m.IntN(len(alphabet))]
	}
	if m.IntN(8) == 0 { // long keys with a long common prefix
		key = fmt.Appendf(key[:1], "%s%d", strings.Repeat("-", 20), m.IntN(100))
	}
	return key
}

func (m *modelTest) span() siftdb.Range {
	switch m.IntN(6) {
	case 0:
		return siftdb.Range{Start: m.key()}
	case 1:
		return siftdb.Range{End: m.key()}
	case 2, 3:
		key := m.key()
		return siftdb.Prefix(key[:min(len(key), 1+m.IntN(3))])
	}
	return siftdb.Range{Start: m.key(), End: m.key()}
}

// write makes one random change to both w and s.
func (m *modelTest) write(w siftdb.Writer, s state) {
	key, data := m.key(), strings.Repeat(fmt.Sprint(m.Uint32()), m.IntN(12))
	if m.IntN(200) == 0 {
		data = strings.Repeat(data, 100)
	}
	switch n := m.IntN(1000); {
	case n < 680:
		if m.accepted(w.Put(key, []byte(data))) {
			s[string(key)] = item{value: data}
		}
	case n < 800:
		ttl := time.Duration(1+m.IntN(20000)) * time.Millisecond
		// The clock moves while a write is delayed. A TTL counts from the call, and is rounded up to the millisecond.
		expiry := cmp.Or(m.now, time.Now()).Add(ttl + time.Millisecond - 1).Truncate(time.Millisecond)
		if m.accepted(w.PutTTL(key, []byte(data), ttl)) {
			s[string(key)] = item{data, expiry}
		}
	case n < 980:
		if m.accepted(w.Delete(key)) {
			delete(s, string(key))
		}
	case n < 999 || m.IntN(4) > 0:
		r := siftdb.Prefix(key[:min(len(key), 2)])
		if m.IntN(20) == 0 {
			r = m.span()
		}
		m.deleteRange(w, s, r)
	default:
		if m.accepted(w.DeleteAll()) {
			clear(s)
		}
	}
}

func (m *modelTest) deleteRange(w siftdb.Writer, s state, r siftdb.Range) {
	if m.accepted(w.DeleteRange(r)) {
		maps.DeleteFunc(s, func(key string, _ item) bool { return within(key, r) })
	}
}

// writeBatch draws its changes twice, first for the batch and then, if that is accepted, for the model.
func (m *modelTest) writeBatch() {
	var b siftdb.Batch
	writes := m.script(m.IntN(30))
	writes(inBucket[siftdb.Writer](m.bucket, &b, b.Bucket), state{})
	if m.IntN(2) == 0 {
		b.SetDurability(siftdb.Durability(m.IntN(3)))
	}
	if m.accepted(m.db.Write(&b)) {
		writes(new(siftdb.Batch), m.state)
	}
}

// script returns a function that makes the same random changes at each call.
func (m *modelTest) script(count int) func(siftdb.Writer, state) {
	seed, now := m.Uint64(), time.Now()
	return func(w siftdb.Writer, s state) {
		script := &modelTest{t: m.t, Rand: rand.New(rand.NewPCG(seed, 0)), now: now}
		for range count {
			script.write(w, s)
		}
	}
}

// add adds to a random key, which may hold a counter.
func (m *modelTest) add(at modelReader) {
	key, delta := m.key(), m.Int64N(200)-100
	old := at.state[string(key)]
	if _, ok := at.get(string(key)); !ok {
		old = item{value: "0"}
	}
	sum, err := at.Reader.(siftdb.ReadWriter).Add(key, delta)
	if n, parseErr := strconv.ParseInt(old.value, 10, 64); parseErr != nil {
		require.ErrorIs(m.t, err, siftdb.ErrNotCounter)
	} else if m.accepted(err) {
		require.Equal(m.t, n+delta, sum)
		at.state[string(key)] = item{fmt.Sprint(sum), old.expiry}
	}
}

// transact runs a transaction while other writes commit. If it commits, what
// it read must be unchanged. If nothing else was written and no time has passed, it must commit.
func (m *modelTest) transact() {
	tx, before := m.db.Begin(), modelReader{state: maps.Clone(m.state), now: time.Now()}
	r, view := m.span(), inBucket[siftdb.ReadWriter](m.bucket, tx, tx.Bucket)
	require.Equal(m.t, before.keys(r), scanKeys(m.t, view, r))
	own, scripts := modelReader{view, maps.Clone(m.state), before.now}, make([]func(siftdb.Writer, state), 1+m.IntN(3))
	for i := range scripts {
		scripts[i] = m.script(1 + m.IntN(10))
		scripts[i](view, own.state)
		m.check(own)
	}
	others := m.IntN(3)
	for range others {
		if m.IntN(10) == 0 {
			m.ingest()
		} else if m.write(m.view(m.db), m.state); m.IntN(2) == 0 {
			m.accepted(m.db.Flush())
		}
	}
	after := modelReader{state: m.state, now: before.now}
	if m.IntN(4) == 0 { // another reader sees what has expired meanwhile
		time.Sleep(time.Duration(m.IntN(3000)) * time.Millisecond)
		m.check(m.present())
		after.now = time.Now()
	}
	err := tx.Commit()
	if errors.Is(err, siftdb.ErrConflict) {
		require.True(m.t, others > 0 || after.now.After(before.now))
		return
	}
	if !m.accepted(err) {
		return
	}
	m.coverage.Reach(harness.Transaction)
	require.Equal(m.t, before.keys(r), after.keys(r))
	for _, key := range before.keys(r) {
		require.Equal(m.t, before.state[key], after.state[key])
	}
	for _, writes := range scripts {
		writes(new(siftdb.Batch), m.state)
	}
}
