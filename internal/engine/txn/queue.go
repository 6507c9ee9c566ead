package txn

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/siftdb/siftdb/internal/base/entry"
)

// A Footprint is what one attempt of a transaction read and wrote. Its Reads must be frozen.
// The zero Footprint contends with every other.
type Footprint struct {
	Reads  *ReadSet
	Writes []byte // encoded
}

// contends reports whether either writes something that the other reads.
func (f Footprint) contends(other Footprint) bool {
	return f.Reads == nil || other.Reads == nil || f.Reads.ConflictsWith(other.Writes) || other.Reads.ConflictsWith(f.Writes)
}

// A topic names one list of the queue's index.
type topic struct {
	kind int8
	key  string
}

// The kinds of topic. A place in a list can only contend with those in the list of the opposite sign.
const (
	readsKey, writesKey = 1, -1
	hasRange, anything  = 2, -2
)

func (f Footprint) topics() iter.Seq[topic] {
	return func(yield func(topic) bool) {
		ranged := f.Reads == nil || f.Reads.ranges != nil
		for w := range entry.Writes(f.Writes) {
			if w.Kind == entry.RangeTombstone {
				ranged = true
			} else if !yield(topic{writesKey, string(w.Key)}) {
				return
			}
		}
		for key := range cmp.Or(f.Reads, new(ReadSet)).keys {
			if !yield(topic{readsKey, key}) {
				return
			}
		}
		if yield(topic{kind: anything}) && ranged {
			yield(topic{kind: hasRange})
		}
	}
}

// A place is that of one Update in the queue.
type place struct {
	Footprint
	ticket uint64        // rises in the order of arrival
	left   chan struct{} // closed when it is no longer in the queue
}

func compareTicket(p *place, ticket uint64) int { return cmp.Compare(p.ticket, ticket) }

// blocker returns a place before ticket that contends with f, or nil. It prefers the
// nearest, so that in a crowd each Update is woken only by the one ahead of it.
func (q *Queue) blocker(f Footprint, ticket uint64) (nearest *place) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.index) == 0 {
		return nil
	}
	for t := range f.topics() {
		list := q.index[topic{-t.kind, t.key}]
		earlier, _ := slices.BinarySearchFunc(list, ticket, compareTicket)
		for _, p := range slices.Backward(list[:earlier]) {
			if nearest != nil && p.ticket <= nearest.ticket {
				break
			}
			if t.key != "" || f.contends(p.Footprint) {
				nearest = p
			}
		}
	}
	return nearest
}

// enter returns a new place at the end of the queue, which the caller must leave.
func (q *Queue) enter(f Footprint) *place {
	q.committing.Lock()
	defer q.committing.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.index == nil {
		q.index = map[topic][]*place{}
	}
	q.tickets++
	p := &place{f, q.tickets, make(chan struct{})}
	for t := range f.topics() {
		q.index[t] = append(q.index[t], p)
	}
	return p
}

// awaitTurn returns once no earlier place contends with p.
func (q *Queue) awaitTurn(ctx context.Context, p *place) error {
	for {
		earlier := q.blocker(p.Footprint, p.ticket)
		if earlier == nil {
			return nil
		}
		select {
		case <-earlier.left:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// leave takes p out of the queue. It must be called once.
func (q *Queue) leave(p *place) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for t := range p.topics() {
		list := q.index[t]
		i, _ := slices.BinarySearchFunc(list, p.ticket, compareTicket)
		copy(list[1:], list[:i]) // most places leave from near the front
		list[0], q.index[t] = nil, list[1:]
		if len(list) == 1 {
			delete(q.index, t)
		}
	}
	if len(q.index) == 0 {
		q.index, q.recent, q.recentBytes = nil, nil, 0
	}
	close(p.left)
}
