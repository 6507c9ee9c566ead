// Package tracking implements the server's side of client-side caching. It
// records which clients have read which keys, and sends those clients an
// invalidation message when a key changes or expires.
package tracking

import (
	"slices"
	"sync"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/deadline"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
)

const (
	// A key counts against the limit once, and once more for every
	// bytesPerWeight of its length.
	bytesPerWeight = 128
	// KeyBytes is about the memory that a key takes for each time that it counts.
	KeyBytes = 512
	// noClient is the writer of a key that expired or was evicted from the
	// table. Client IDs start at 1.
	noClient = 0
)

// Pusher sends push messages to one client. Push must not block, and must free the buffer.
type Pusher interface{ Push(messages *memory.Buffer) }

// Table is the tracking table. Any goroutine may use it.
//
// Callers must call Track before they read a key, and Invalidate after they
// commit a write. Then every write is either seen by the read or reported to
// the client.
type Table struct {
	maxWeight int

	mu           sync.Mutex                          // guards the fields below, and every subscriber
	weight       int                                 // the sum of weightOf(key) for each reader of each key
	subscribers  map[int64]*subscriber               // by client ID
	broadcasts   []*subscriber                       // the subscribers in broadcast mode
	readers      map[string]*memory.Set[*subscriber] // by key
	expiries     deadline.Queue[string]
	withMessages []*subscriber // the subscribers whose messages are not empty
}

// subscriber is a client that has tracking turned on. Table.mu guards its fields.
type subscriber struct {
	Mode
	clientID int64
	pusher   Pusher
	user     *acl.User
	share    *memory.Share
	keys     memory.Set[string] // the keys that the client may have cached
	messages resp.Writer        // invalidations that have not been pushed yet
}

// wantsWritesBy reports whether s is to be told about writes by this client.
func (s *subscriber) wantsWritesBy(clientID int64) bool { return !s.NoLoop || s.clientID != clientID }

// covers reports whether key matches s's prefixes and s's user may access it.
func (s *subscriber) covers(key []byte) bool { return s.Matches(key) && s.user.MayAccess(key, 0) }

func weightOf(key string) int { return 1 + len(key)/bytesPerWeight }

// NewTable returns a Table that tracks at most maxKeys keys. A key counts once
// for each client that read it, and a long key counts as several.
func NewTable(maxKeys int) *Table {
	return &Table{maxWeight: maxKeys, subscribers: map[int64]*subscriber{}, readers: map[string]*memory.Set[*subscriber]{}}
}

// Enable turns tracking on for a client. If it is already on, Enable updates
// the user and the mode; mode.Broadcast must then stay the same.
func (t *Table) Enable(clientID int64, pusher Pusher, share *memory.Share, user *acl.User, mode Mode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.subscribers[clientID]
	if s == nil {
		s = &subscriber{clientID: clientID, pusher: pusher, share: share}
		s.messages.RESP3, s.messages.Meter = true, share.NoWait()
		t.subscribers[clientID] = s
		if mode.Broadcast {
			t.broadcasts = append(t.broadcasts, s)
		}
	}
	s.Mode, s.user = mode, user
}

// Disable turns tracking off for a client, which must have it on.
func (t *Table) Disable(clientID int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.subscribers[clientID]
	for key := range s.keys.All() {
		t.untrack(key, s)
	}
	delete(t.subscribers, clientID)
	t.broadcasts = slices.DeleteFunc(t.broadcasts, func(other *subscriber) bool { return other == s })
}

// Track records that a client, which must have tracking on, is about to read
// key. If the table is full, other keys are invalidated to make room. If there is no memory for the key, the client is dropped.
func (t *Table) Track(clientID int64, key []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.subscribers[clientID]
	if s.keys.Has(string(key)) {
		return
	}
	name := string(key)
	if s.share.NoWait().Reserve(weightOf(name)*KeyBytes) != nil {
		s.share.Drop()
		return
	}
	if t.weight += weightOf(name); t.weight > t.maxWeight {
		for victim := range t.readers {
			if t.invalidateKey(victim, noClient); t.weight <= t.maxWeight {
				break
			}
		}
		t.pushMessages()
	}
	if t.readers[name] == nil {
		t.readers[name] = new(memory.Set[*subscriber])
	}
	t.readers[name].Add(s)
	s.keys.Add(name)
}

// TrackExpiry records when key expires. Call it after Track, with the expiry
// that the read found.
func (t *Table) TrackExpiry(key []byte, expiry time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.readers[string(key)] != nil {
		t.expiries.SetEarlier(string(key), expiry)
	}
}

// Invalidate tells clients about the keys that a transaction changed. If
// cleared is true, every key was deleted, and clients are told to empty their
// caches.
func (t *Table) Invalidate(changes []keyspace.Change, cleared bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.subscribers) == 0 {
		return
	}
	defer t.pushMessages()
	if cleared {
		for _, s := range t.subscribers {
			t.startMessage(s).Null()
			for key := range s.keys.All() {
				t.untrack(key, s)
			}
		}
		return
	}
	for _, change := range changes {
		for _, s := range t.broadcasts {
			if s.wantsWritesBy(change.ClientID) && s.covers(change.Key) {
				t.startMessage(s).Strings([]string{string(change.Key)})
			}
		}
		if t.readers[string(change.Key)] != nil {
			t.invalidateKey(string(change.Key), change.ClientID)
		}
	}
}

// InvalidateExpired tells clients about tracked keys that expired before now.
func (t *Table) InvalidateExpired(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, ok := t.expiries.PopDue(now); ok; key, ok = t.expiries.PopDue(now) {
		t.invalidateKey(key, noClient)
	}
	t.pushMessages()
}

// Size returns the numbers of tracking clients and of distinct tracked keys.
func (t *Table) Size() (clients, keys int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.subscribers), len(t.readers)
}

// invalidateKey queues an invalidation for the readers of key, and stops
// tracking it for them. If the key was not written, writerID is noClient. The
// caller holds t.mu.
func (t *Table) invalidateKey(key string, writerID int64) {
	for s := range t.readers[key].All() {
		if !s.wantsWritesBy(writerID) {
			continue // keep tracking: s may have read the key again after its own write
		}
		// Invalidate has already told broadcast subscribers about a write.
		if writerID == noClient || !s.Broadcast {
			t.startMessage(s).Strings([]string{key})
		}
		t.untrack(key, s)
	}
}

// untrack removes s from the readers of key. The caller holds t.mu.
func (t *Table) untrack(key string, s *subscriber) {
	t.weight -= weightOf(key)
	s.share.Release(weightOf(key) * KeyBytes)
	s.keys.Remove(key)
	t.readers[key].Remove(s)
	if t.readers[key].Len() == 0 {
		delete(t.readers, key)
		t.expiries.Remove(key)
	}
}

// startMessage starts an invalidation message for s. The caller holds t.mu, and
// writes the message's list of keys.
func (t *Table) startMessage(s *subscriber) *resp.Writer {
	if s.messages.Len() == 0 && s.messages.Err() == nil {
		t.withMessages = append(t.withMessages, s)
	}
	s.messages.Push(2)
	s.messages.String("invalidate")
	return &s.messages
}

// pushMessages sends the queued invalidations. The caller holds t.mu.
func (t *Table) pushMessages() {
	for _, s := range t.withMessages {
		s.pusher.Push(&s.messages.Buffer)
	}
	clear(t.withMessages)
	t.withMessages = t.withMessages[:0]
}
