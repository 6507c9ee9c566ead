// Package iterator defines the cursor that memtables and tables provide, and
// merges several of them. Scans, flushes and compactions all read through it.
package iterator

import (
	"bytes"
	"slices"
	"sort"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// A Cursor walks the distinct keys of one source. A move returns the key that
// it lands on, or nil at the end or after an error. The key and its versions
// are valid until the next move. Next and Prev need a cursor that is on a key.
type Cursor interface {
	SeekGE(key []byte) []byte
	SeekLT(key []byte) []byte // an empty key is past the last one
	Next() []byte
	Prev() []byte
	// At sets v to the current key's newest version whose Seq is at most seq.
	At(seq uint64, v *entry.Version) (bool, error)
	// AppendVersions appends the current key's versions, newest first, up to and
	// including the one that At would choose.
	AppendVersions(dst []entry.Version, seq uint64) ([]entry.Version, error)
	Err() error
	Close()
}

// A Deletion hides the versions whose Seq is at most its own, from where a walk is up to Bound.
type Deletion struct {
	Seq       uint64
	Bound     []byte // the end of the range, or going backwards its start; empty is open
	Direction int    // 1 forwards, -1 backwards
}

// Reaches reports whether d extends as far as key.
func (d *Deletion) Reaches(key []byte) bool {
	return len(d.Bound) == 0 || (bytes.Compare(key, d.Bound) < 0) == (d.Direction > 0)
}

// A Skipper is a Cursor that can pass keys without visiting them, if it knows that
// a Deletion hides all their versions. It may stop at such a key all the same.
type Skipper interface {
	Cursor
	// SeekPast is SeekGE or SeekLT, by d's direction, followed by Skip.
	SeekPast(key []byte, d Deletion) []byte
	// Skip passes hidden keys, starting with the current one, and reports whether it
	// has moved. The Bound must stay unchanged until the next seek.
	Skip(d Deletion) (key []byte, moved bool)
}

// A Source is a cursor and its age. For any key, every version in a source is
// newer than those in sources of greater age. Sources of one age share no key.
type Source struct {
	Cursor
	Age int
	key []byte
}

// A Merging iterator walks the distinct keys of all its sources. After a seek,
// Step goes on in that seek's direction.
type Merging struct {
	sources []Source
	// order holds the sources that are on a key, by key and then by age. A
	// sorted list beats a heap here: it is short, and the first source usually
	// stays first, which takes one comparison to learn.
	order     []*Source
	tied      int  // how many of order are on the current key
	stayed    bool // the last move was a step after which the first source is still first, and alone
	direction int  // 1 forwards, -1 backwards
	err       error
}

// Init makes m walk sources, which it keeps.
func (m *Merging) Init(sources []Source) {
	*m = Merging{sources: sources, order: slices.Grow(m.order[:0], len(sources))}
}

// SeekGE moves to the first key at or after key. Like every move, it returns
// the key that it lands on, or nil.
func (m *Merging) SeekGE(key []byte) []byte { return m.SeekPast(key, Deletion{Direction: 1}) }

// SeekLT moves to the last key before key, or the last of all if key is empty.
func (m *Merging) SeekLT(key []byte) []byte { return m.SeekPast(key, Deletion{Direction: -1}) }

// SeekPast is a seek in d's direction, but the sources may pass any key that d hides.
// The seek must start within d.
func (m *Merging) SeekPast(key []byte, d Deletion) []byte {
	m.direction, m.order = d.Direction, m.order[:0]
	for i := range m.sources {
		m.order = append(m.order, &m.sources[i])
	}
	for i := len(m.order) - 1; i >= 0; i-- {
		m.reposition(i, m.order[i].seek(key, d))
	}
	return m.countTies()
}

func (s *Source) seek(key []byte, d Deletion) []byte {
	if d.Seq > 0 {
		if skipper, ok := s.Cursor.(Skipper); ok {
			return skipper.SeekPast(key, d)
		}
	}
	if d.Direction > 0 {
		return s.SeekGE(key)
	}
	return s.SeekLT(key)
}

// Step moves to the next key in the direction of the last seek.
func (m *Merging) Step() []byte {
	if m.tied != 1 {
		for i := m.tied - 1; i >= 0; i-- {
			m.reposition(i, m.stepSource(m.order[i]))
		}
		return m.countTies()
	}
	first := m.order[0]
	key := m.stepSource(first)
	if key != nil && (len(m.order) == 1 || bytes.Compare(m.order[1].key, key) == m.direction) {
		first.key, m.stayed = key, true
		return key
	}
	m.reposition(0, key)
	return m.countTies()
}

// Leader returns the cursor that alone has given both the current key and the one before, or nil. It also returns the next key
// of any other source, or nil. Before the next Step, the caller may move that cursor on by itself, to any key short of that one.
func (m *Merging) Leader() (leader Cursor, rival []byte) {
	if !m.stayed {
		return nil, nil
	}
	if len(m.order) > 1 {
		rival = m.order[1].key
	}
	return m.order[0].Cursor, rival
}

func (m *Merging) stepSource(s *Source) []byte {
	if m.direction > 0 {
		return s.Next()
	}
	return s.Prev()
}

// Skip is Step, but the sources may also pass any key that d hides. The current
// key must lie in d, which must have the direction of the last seek.
func (m *Merging) Skip(d Deletion) []byte {
	for i := len(m.order) - 1; i >= 0; i-- {
		s := m.order[i]
		key, moved := s.key, false
		if skipper, ok := s.Cursor.(Skipper); ok && (i < m.tied || d.Reaches(key)) {
			if next, skipped := skipper.Skip(d); skipped {
				key, moved = next, true
			}
		}
		if !moved && i < m.tied {
			key = m.stepSource(s)
		}
		m.reposition(i, key)
	}
	return m.countTies()
}

// reposition moves order[i], which is now on key, to where it belongs among the
// sources after it.
func (m *Merging) reposition(i int, key []byte) {
	order, s := m.order, m.order[i]
	s.key = key
	if key == nil {
		if err := s.Err(); err != nil {
			m.err = err
		}
		m.order = slices.Delete(order, i, i+1)
		return
	}
	passed := sort.Search(len(order)-i-1, func(n int) bool {
		other := order[i+1+n]
		c := bytes.Compare(key, other.key) * m.direction
		return c < 0 || c == 0 && s.Age < other.Age
	})
	copy(order[i:], order[i+1:i+1+passed])
	order[i+passed] = s
}

// countTies counts the sources that are on the first key, and returns that key.
func (m *Merging) countTies() []byte {
	m.stayed = false
	if m.err != nil || len(m.order) == 0 {
		m.order, m.tied = m.order[:0], 0
		return nil
	}
	key := m.order[0].key
	m.tied = 1
	for m.tied < len(m.order) && bytes.Equal(m.order[m.tied].key, key) {
		m.tied++
	}
	return key
}

// At sets v to the current key's newest version whose Seq is at most seq.
func (m *Merging) At(seq uint64, v *entry.Version) (bool, error) {
	for _, s := range m.order[:m.tied] {
		if found, err := s.At(seq, v); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// AppendVersions appends the current key's versions, newest first, up to and
// including the one that At would choose.
func (m *Merging) AppendVersions(dst []entry.Version, seq uint64) (_ []entry.Version, err error) {
	for _, s := range m.order[:m.tied] {
		if dst, err = s.AppendVersions(dst, seq); err != nil || dst[len(dst)-1].Seq <= seq {
			break
		}
	}
	return dst, err
}

// Err returns the error that ended the walk, if any.
func (m *Merging) Err() error { return m.err }

// Close closes the sources.
func (m *Merging) Close() {
	for _, s := range m.sources {
		s.Close()
	}
	m.sources, m.order, m.tied = nil, m.order[:0], 0
}
