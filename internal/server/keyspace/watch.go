package keyspace

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/server/cluster"
)

// WatchBytes is about the memory that watching key takes.
func WatchBytes(key []byte) int { return len(key) + 320 }

// Watcher holds the keys that one client watches. The zero Watcher has none.
// Only one goroutine may use it at a time.
type Watcher struct {
	keys   []string
	bytes  int       // the sum of WatchBytes
	expiry time.Time // the earliest expiry among keys, or zero
	// under is the server's Leadership at the first Watch. A leader and a follower learn
	// of writes at different steps, so a node whose role changes may miss one.
	under cluster.Leadership
	dirty atomic.Bool // atomic because other clients' writes set it
}

// Len returns the number of watched keys.
func (w *Watcher) Len() int { return len(w.keys) }

// Size returns the sum of WatchBytes for the watched keys.
func (w *Watcher) Size() int { return w.bytes }

// MarkDirty makes Changed report true until the next Unwatch.
func (w *Watcher) MarkDirty() { w.dirty.Store(true) }

// Changed reports whether a watched key has been written, or has expired by the
// time of v.
func (w *Watcher) Changed(v *View) bool {
	return w.dirty.Load() || v.IsPast(w.expiry) || len(w.keys) > 0 && w.under != v.leadership
}

// Expiry returns the earliest expiry of a watched key, or the zero time.
func (w *Watcher) Expiry() time.Time { return w.expiry }

// Leading reports whether the server took writes when v was opened.
func (v *View) Leading() bool { return v.leadership.Leading }

// Watch adds key to w. Each write to key is then either visible in v, or makes w dirty. For that, v must
// be a Tx's or, on a node that does not lead, have been opened within cluster.Node.BetweenEntries.
func (v *View) Watch(w *Watcher, key []byte) error {
	keyType, expiry, err := v.Lookup(key)
	if err != nil {
		return err
	}
	if len(w.keys) == 0 {
		w.under = v.leadership
	}
	v.keyspace.watches.add(w, string(key), keyType != None)
	if !expiry.IsZero() && (w.expiry.IsZero() || expiry.Before(w.expiry)) {
		w.expiry = expiry
	}
	return nil
}

// Unwatch removes all keys from w, and clears its dirty flag.
func (ks *Keyspace) Unwatch(w *Watcher) { ks.watches.remove(w) }

// watchTable maps each watched key to its watchers.
type watchTable struct {
	inUse atomic.Bool // lets writes skip mu while no key is watched

	mu sync.Mutex
	// watchers is guarded by mu. The bool says whether the key existed when
	// the watcher added it.
	watchers map[string]map[*Watcher]bool
}

func (t *watchTable) add(w *Watcher, key string, exists bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watchers == nil {
		t.watchers = map[string]map[*Watcher]bool{}
	}
	if t.watchers[key] == nil {
		t.watchers[key] = map[*Watcher]bool{}
	}
	if _, already := t.watchers[key][w]; !already {
		t.watchers[key][w] = exists
		w.keys = append(w.keys, key)
		w.bytes += WatchBytes([]byte(key))
	}
	t.inUse.Store(true)
}

func (t *watchTable) remove(w *Watcher) {
	if len(w.keys) == 0 {
		w.dirty.Store(false)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range w.keys {
		if delete(t.watchers[key], w); len(t.watchers[key]) == 0 {
			delete(t.watchers, key)
		}
	}
	if len(t.watchers) == 0 {
		t.watchers = nil // a map never shrinks
	}
	t.inUse.Store(t.watchers != nil)
	*w = Watcher{}
}

// touch makes the watchers of key dirty.
func (t *watchTable) touch(key []byte) {
	if !t.inUse.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.watchers[string(key)] {
		w.MarkDirty()
	}
}

// touchAll makes a watcher dirty if one of its keys existed when it was watched, or if evenAbsent
// is set. Deleting every key does not change a key that did not exist.
func (t *watchTable) touchAll(evenAbsent bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, watchers := range t.watchers {
		for w, existed := range watchers {
			if existed || evenAbsent {
				w.MarkDirty()
			}
		}
	}
}
