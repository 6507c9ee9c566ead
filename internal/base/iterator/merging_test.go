package iterator

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/entry"
)

var errUnreadable = errors.New("unreadable")

// letters is a source whose keys are single bytes, all written at seq. It fails on reaching '~'.
type letters struct {
	keys []byte
	seq  uint64
	at   int
	err  error
}

func (l *letters) move(to int) []byte {
	if l.at = to; to < 0 || to >= len(l.keys) {
		return nil
	}
	if l.keys[to] == '~' {
		l.err = errUnreadable
		return nil
	}
	return l.keys[to : to+1]
}

func (l *letters) SeekGE(key []byte) []byte {
	i, _ := slices.BinarySearch(l.keys, key[0])
	return l.move(i)
}

func (l *letters) SeekLT(key []byte) []byte {
	i, _ := slices.BinarySearch(l.keys, key[0])
	return l.move(i - 1)
}

func (l *letters) SeekPast(key []byte, d Deletion) []byte {
	if d.Direction > 0 {
		key = l.SeekGE(key)
	} else {
		key = l.SeekLT(key)
	}
	for key != nil && l.seq <= d.Seq && d.Reaches(key) {
		key = l.move(l.at + d.Direction)
	}
	return key
}

func (l *letters) Skip(d Deletion) ([]byte, bool) {
	if l.seq > d.Seq {
		return nil, false
	}
	return l.SeekPast(l.keys[l.at:], d), true
}

func (l *letters) At(seq uint64, v *entry.Version) (bool, error) {
	v.Seq = l.seq
	return l.seq <= seq, nil
}

func (l *letters) AppendVersions(dst []entry.Version, _ uint64) ([]entry.Version, error) {
	return append(dst, entry.Version{Seq: l.seq}), nil
}

func (l *letters) Next() []byte { return l.move(l.at + 1) }
func (l *letters) Prev() []byte { return l.move(l.at - 1) }
func (l *letters) Err() error   { return l.err }
func (l *letters) Close()       {}

// merged takes sources oldest first. Their sequence numbers count from 1, and their ages down to 0.
func merged(oldestFirst ...string) *Merging {
	var sources []Source
	for i, keys := range oldestFirst {
		sources = append(sources, Source{Cursor: &letters{keys: []byte(keys), seq: uint64(i + 1)}, Age: len(oldestFirst) - 1 - i})
	}
	m := new(Merging)
	m.Init(sources)
	return m
}

// walk lists key and the keys after it, each with the version that a reader at seq sees.
func walk(t *testing.T, m *Merging, key []byte, seq uint64) string {
	var seen []string
	for ; key != nil; key = m.Step() {
		var v entry.Version
		found, err := m.At(seq, &v)
		require.NoError(t, err)
		if found {
			seen = append(seen, string([]byte{key[0], '0' + byte(v.Seq)}))
		}
	}
	return strings.Join(seen, " ")
}

func TestEachKeyComesOnceWithItsNewestVisibleVersion(t *testing.T) {
	m := merged("abcdg", "", "bdeg", "dfg")
	assert.Equal(t, "a1 b3 c1 d4 e3 f4 g4", walk(t, m, m.SeekGE([]byte("a")), 9))
	assert.Equal(t, "f4 e3 d4 c1 b3 a1", walk(t, m, m.SeekLT([]byte("g")), 9))
	assert.Equal(t, "c1 d3 e3 g3", walk(t, m, m.SeekGE([]byte("c")), 3))
	assert.Nil(t, m.SeekGE([]byte("h")))
	assert.NoError(t, m.Err())
}

func TestAKeysVersionsEndAtTheOneThatTheOldestReaderSees(t *testing.T) {
	m := merged("a", "a", "b", "a")
	m.SeekGE([]byte("a"))
	for seq, want := range [][]entry.Version{{{Seq: 4}, {Seq: 2}, {Seq: 1}}, {{Seq: 4}, {Seq: 2}, {Seq: 1}}, {{Seq: 4}, {Seq: 2}}, {{Seq: 4}, {Seq: 2}}, {{Seq: 4}}} {
		versions, err := m.AppendVersions(nil, uint64(seq))
		require.NoError(t, err)
		assert.Equal(t, want, versions)
	}
}

func TestSkipMovesOnlyOlderSourcesAndNeverBackwards(t *testing.T) {
	m := merged("gh", "abcdef", "ac", "b")
	m.SeekGE([]byte("a"))
	assert.Equal(t, "b4 c3 e2 f2 g1 h1", walk(t, m, m.Skip(Deletion{2, []byte("e"), 1}), 9))
	m.SeekLT([]byte("g"))
	assert.Equal(t, "c3 b4 a3", walk(t, m, m.Skip(Deletion{2, []byte("b"), -1}), 9))
	m.SeekGE([]byte("a"))
	assert.Equal(t, "b4 c3", walk(t, m, m.Skip(Deletion{2, nil, 1}), 9))
	assert.Equal(t, "a3 b4 c3 e2 f2 g1 h1", walk(t, m, m.SeekPast([]byte("a"), Deletion{2, []byte("e"), 1}), 9))
}

func TestAFailingSourceEndsTheWalkBeforeOlderVersionsShow(t *testing.T) {
	m := merged("abcd", "ab~")
	assert.Equal(t, "a2 b2", walk(t, m, m.SeekGE([]byte("a")), 9))
	assert.ErrorIs(t, m.Err(), errUnreadable)
	assert.Nil(t, m.SeekGE([]byte("a")))
}
