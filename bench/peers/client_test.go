package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

// A faultyStore wraps a real store and corrupts its answers.
type faultyStore struct {
	store
	lookup func(get getFunc, key []byte, visit func([]byte)) error
	pair   func(n int, key, value []byte, visit func(key, value []byte) bool) bool
	write  func(s store, key, value []byte) error
}

func (f faultyStore) getter() getFunc {
	get := f.store.getter()
	if f.lookup == nil {
		return get
	}
	return func(key []byte, visit func([]byte)) error { return f.lookup(get, key, visit) }
}

func (f faultyStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	if f.pair == nil { // it ignores the end
		return f.store.scan(start, nil, visit)
	}
	n := 0
	return f.store.scan(start, end, func(key, value []byte) bool {
		n++
		return f.pair(n, key, value, visit)
	})
}

func (f faultyStore) put(key, value []byte) error { return f.write(f.store, key, value) }

func flipLast(b []byte) []byte {
	b = bytes.Clone(b)
	b[len(b)-1] ^= 1
	return b
}

func TestWrongAnswersAreCaught(t *testing.T) {
	const keys = 200
	type checkPair = func(key, value []byte) bool
	dropWrite := func(store, []byte, []byte) error { return nil }
	cases := map[string]struct {
		stage string
		row   rowName
		fault faultyStore
	}{
		"a changed value": {"reads", "present", faultyStore{lookup: func(get getFunc, key []byte, visit func([]byte)) error {
			return get(key, func(value []byte) { visit(flipLast(value)) })
		}}},
		"a missing key": {"reads", "present", faultyStore{lookup: func(getFunc, []byte, func([]byte)) error {
			return nil
		}}},
		"an invented key": {"reads", "absent", faultyStore{lookup: func(get getFunc, key []byte, visit func([]byte)) error {
			visit(nil)
			return get(key, visit)
		}}},
		"a skipped pair": {"reads", "seek", faultyStore{pair: func(n int, key, value []byte, visit checkPair) bool {
			return n == 20 || visit(key, value)
		}}},
		"a changed key": {"reads", "scan", faultyStore{pair: func(_ int, key, value []byte, visit checkPair) bool {
			return visit(flipLast(key), value)
		}}},
		"a short scan": {"reads", "scan", faultyStore{pair: func(n int, key, value []byte, visit checkPair) bool {
			return n < keys && visit(key, value)
		}}},
		"a pair too many": {"reads", "scan", faultyStore{pair: func(n int, key, value []byte, visit checkPair) bool {
			return visit(key, value) && (n < keys || visit(flipLast(key), value))
		}}},
		"a pair past the end": {"reads", "empty", faultyStore{}},
		"a stale value":       {"mixed", "zipf", faultyStore{write: dropWrite}},
		"a bad write": {"load", "put", faultyStore{write: func(s store, key, value []byte) error {
			return s.put(key, flipLast(value))
		}}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			j := job{Stage: "load", Dir: t.TempDir(), settings: tinySettings(keys)}
			_, err := j.run(goleveldbEngine)
			require.NoError(t, err)

			j.Stage, j.Rows = c.stage, []rowName{c.row}
			_, err = j.run(engine{open: func(s setup) (_ store, err error) {
				c.fault.store, err = openGoleveldb(s)
				return c.fault, err
			}})
			require.ErrorIs(t, err, errWrongAnswer)
		})
	}
}
