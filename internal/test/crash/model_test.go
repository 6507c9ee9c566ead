package crash

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/test/harness"
)

// A state is the contents that a store should have. A state must not be changed once
// it is shared.
type state map[string]entry

type entry struct {
	value  string
	expiry int64 // in Unix milliseconds, or 0 for none
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func (e entry) liveAt(now int64) bool { return e.expiry == 0 || e.expiry > now }

// live returns s without the entries that have expired by now.
func (s state) live() state {
	now := time.Now().UnixMilli()
	s = maps.Clone(s)
	maps.DeleteFunc(s, func(_ string, e entry) bool { return !e.liveAt(now) })
	return s
}

// differences describes each key whose entry in got differs from its unexpired entry
// in s.
func (s state) differences(got state) []string {
	var lines []string
	want := s.live()
	describe := func(s state, key string) string {
		if e, ok := s[key]; ok {
			return fmt.Sprintf("%.12q until %d", e.value, e.expiry)
		}
		return "absent"
	}
	for key, e := range want {
		if other, ok := got[key]; !ok || other != e {
			lines = append(lines, fmt.Sprintf("%s is %s, not %s", key, describe(got, key), describe(want, key)))
		}
	}
	for key := range got {
		if _, ok := want[key]; !ok {
			lines = append(lines, fmt.Sprintf("%s is %s, not absent", key, describe(got, key)))
		}
	}
	slices.Sort(lines)
	return lines
}

// errWrongAnswer marks an incorrect result from the store, as opposed to an error that
// the store reports.
var errWrongAnswer = errors.New("wrong answer")

// requireEqual returns errWrongAnswer unless got is just what has not expired of s.
func (s state) requireEqual(got state) error {
	if lines := s.differences(got); len(lines) > 0 {
		return fmt.Errorf("%w:\n%s", errWrongAnswer, strings.Join(lines, "\n"))
	}
	return nil
}

// Workloads use only keyCount different keys. Each group of groupSize keys shares a
// prefix.
const keyCount, groupSize = 96, 16

var keys = func() (keys [keyCount][]byte) {
	for i := range keys {
		keys[i] = fmt.Appendf(nil, "%c/%02d", 'a'+i/groupSize, i%groupSize)
	}
	return keys
}()

func scan(db siftdb.Reader, r siftdb.Range, into state) error {
	it := db.NewIterator(r)
	for key, value := range it.All() {
		into[string(key)] = entry{string(value), millis(it.Expiry())}
	}
	return it.Close()
}

// A part is a range of keys, with the prefix under which a state has them.
type part struct {
	reader siftdb.Reader
	span   siftdb.Range
	prefix string
}

// match scans the part, and returns the last candidate that has just what it finds. It copies nothing, since it runs many times for each crash.
func (p part) match(candidates ...state) (state, error) {
	now, left, count := time.Now().UnixMilli(), slices.Clone(candidates), 0
	stored := []byte(p.prefix)
	it := p.reader.NewIterator(p.span)
	for key, value := range it.All() {
		if string(key) <= string(stored[len(p.prefix):]) || !harness.Within(string(key), p.span) {
			left = nil
		}
		stored = append(stored[:len(p.prefix)], key...)
		count++
		expiry := millis(it.Expiry())
		left = slices.DeleteFunc(left, func(s state) bool {
			e, ok := s[string(stored)]
			return !ok || !e.liveAt(now) || e.expiry != expiry || e.value != string(value)
		})
	}
	if err := it.Close(); err != nil {
		return nil, err
	}
	for _, s := range slices.Backward(left) {
		if p.countLive(s, now) == count {
			return s, nil
		}
	}
	return nil, p.explainMismatch(candidates)
}

func (p part) keyOf(stored string) (key string, inside bool) {
	key, inside = strings.CutPrefix(stored, p.prefix)
	return key, inside && harness.Within(key, p.span)
}

func (p part) countLive(s state, now int64) (count int) {
	for stored, e := range s {
		if _, inside := p.keyOf(stored); inside && e.liveAt(now) {
			count++
		}
	}
	return count
}

func (p part) explainMismatch(candidates []state) error {
	oldest, got := state{}, state{}
	for stored, e := range candidates[0] {
		if key, inside := p.keyOf(stored); inside {
			oldest[key] = e
		}
	}
	err := scan(p.reader, p.span, got)
	return errors.Join(fmt.Errorf("%w: a scan of %q in %q gives none of the %d allowed states; it differs from the oldest in:\n%s",
		errWrongAnswer, p.span, p.prefix, len(candidates), strings.Join(oldest.differences(got), "\n")), err)
}

func checkGet(db *siftdb.DB, key []byte, want state) error {
	value, err := db.Get(key)
	if err != nil && !errors.Is(err, siftdb.ErrNotFound) {
		return err
	}
	e, present := want[string(key)]
	if !e.liveAt(time.Now().UnixMilli()) {
		e, present = entry{}, false
	}
	if present != (err == nil) || e.value != string(value) {
		return fmt.Errorf("%w: Get(%s) gives %.12q, found: %v; want %.12q, %v", errWrongAnswer, key, value, err == nil, e.value, present)
	}
	return nil
}

// expect checks that db holds one of the candidate states, and returns that state. It reads the
// whole store by a full scan, by prefix scans and by Get, since the three use different filters.
func expect(db *siftdb.DB, candidates ...state) (state, error) {
	found, err := part{reader: db}.match(candidates...)
	if err != nil {
		return nil, err
	}
	parts := []part{{reader: db.Bucket(bucketName), prefix: bucketPrefix}}
	for i := 0; i < keyCount; i += groupSize {
		parts = append(parts, part{reader: db, span: siftdb.Prefix(keys[i][:2])})
	}
	for _, p := range parts {
		if _, err := p.match(found); err != nil {
			return nil, err
		}
	}
	for _, key := range keys {
		if err := checkGet(db, key, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}
