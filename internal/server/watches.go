package server

import (
	"sync"
	"sync/atomic"
	"time"
)

// watching is a client's own side of its watches.
type watching struct {
	keys   []string
	bytes  int
	expiry time.Time   // the earliest among the keys; zero: none
	broken atomic.Bool // one of the keys was written; any goroutine may set it
}

// watches knows who watches which keys. WATCH runs in the committer, so every
// write is either visible by the time of its reply or seen here.
type watches struct {
	inUse atomic.Bool // spares writes the lock while nobody watches

	mu       sync.Mutex
	watchers map[string]map[*client]bool // true where the key existed at the time
}

func (w *watches) add(c *client, key string, exists bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchers == nil {
		w.watchers = map[string]map[*client]bool{}
	}
	if w.watchers[key] == nil {
		w.watchers[key] = map[*client]bool{}
	}
	if _, already := w.watchers[key][c]; !already {
		w.watchers[key][c] = exists
		c.watching.keys = append(c.watching.keys, key)
		c.watching.bytes += len(key)
	}
	w.inUse.Store(true)
}

// forget ends all of c's watches.
func (w *watches) forget(c *client) {
	if len(c.watching.keys) == 0 {
		c.watching.broken.Store(false)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range c.watching.keys {
		if delete(w.watchers[key], c); len(w.watchers[key]) == 0 {
			delete(w.watchers, key)
		}
	}
	w.inUse.Store(len(w.watchers) > 0)
	c.watching = watching{}
}

func (w *watches) touch(key []byte) {
	if !w.inUse.Load() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.watchers[string(key)] {
		c.watching.broken.Store(true)
	}
}

// touchExisting is touch for every key that clearing the store deletes.
func (w *watches) touchExisting() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, watchers := range w.watchers {
		for c, existed := range watchers {
			if existed {
				c.watching.broken.Store(true)
			}
		}
	}
}
