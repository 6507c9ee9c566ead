package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

// A modelReader is a reader of the store, with the state and the time that it must see.
type modelReader struct {
	siftdb.Reader
	state state
	now   time.Time
}

func (m modelReader) get(key string) (string, bool) {
	it, ok := m.state[key]
	return it.value, ok && (it.expiry.IsZero() || m.now.Before(it.expiry))
}

func (m modelReader) keys(r siftdb.Range) (live []string) {
	for key := range m.state {
		if _, ok := m.get(key); ok && within(key, r) {
			live = append(live, key)
		}
	}
	slices.Sort(live)
	return live
}

func (m *modelTest) check(at modelReader) {
	keys := make([][]byte, 1+m.IntN(20))
	for i := range keys {
		keys[i] = m.key()
	}
	values, err := at.MultiGet(keys)
	require.NoError(m.t, err)
	for i, key := range keys {
		if want, ok := at.get(string(key)); ok {
			requireValue(m.t, at, string(key), want)
			require.Equal(m.t, []byte(want), values[i])
		} else {
			requireAbsent(m.t, at, string(key))
			require.Nil(m.t, values[i])
			if _, expired := at.state[string(key)]; expired {
				m.coverage.Reach(harness.Expiry)
			}
		}
	}
	w := newModelIterator(at, m.span())
	w.moveRandomly(m)
	require.NoError(m.t, w.Close())
}

func (m *modelTest) checkWhole(at modelReader) {
	want := at.keys(siftdb.Range{})
	require.Equal(m.t, want, scanKeys(m.t, at, siftdb.Range{}))
	require.NoError(m.t, at.ScanBackward(siftdb.Range{}, func(key, value []byte) error {
		if last := want[len(want)-1]; last != string(key) || at.state[last].value != string(value) {
			return fmt.Errorf("got %q=%.20q, want %q=%.20q", key, value, last, at.state[last].value)
		}
		want = want[:len(want)-1]
		return nil
	}))
	require.Empty(m.t, want)
}

// A modelIterator is an iterator, with the position in the model's keys that it must have.
type modelIterator struct {
	*siftdb.Iterator
	state state
	keys  []string
	at    int
}

func newModelIterator(at modelReader, r siftdb.Range) *modelIterator {
	return &modelIterator{at.NewIterator(r), at.state, at.keys(r), -1}
}

func (w *modelIterator) moveRandomly(m *modelTest) {
	for n := range 30 {
		var on bool
		if n == 20 {
			w.LazyValues()
		}
		switch target, move := m.key(), m.IntN(20); {
		case move == 0:
			on, w.at = w.First(), 0
		case move == 1:
			on, w.at = w.Last(), len(w.keys)-1
		case move == 2:
			on = w.SeekLT(target)
			w.at, _ = slices.BinarySearch(w.keys, string(target))
			w.at--
		case move == 3 || n == 0:
			on = w.SeekGE(target)
			w.at, _ = slices.BinarySearch(w.keys, string(target))
		case move < 12:
			on, w.at = w.Next(), min(w.at+1, len(w.keys))
		default:
			on, w.at = w.Prev(), max(w.at-1, -1)
		}
		require.NoError(m.t, w.Err())
		require.Equal(m.t, w.at >= 0 && w.at < len(w.keys), on)
		if on {
			want := w.state[w.keys[w.at]]
			require.Len(m.t, want.value, w.ValueSize())
			require.Equal(m.t, w.keys[w.at]+want.value, string(w.Key())+string(w.Value()))
			require.WithinDuration(m.t, want.expiry, w.Expiry(), 0, "%q=%.20q", w.Key(), w.Value())
		}
	}
}
