package diskbloom

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/private"
	"github.com/siftdb/siftdb/internal/server/deadline"
	"github.com/siftdb/siftdb/internal/server/overlay"
)

const (
	// A filter with at most maxPointDeletes pages is deleted page by page.
	// Otherwise, creating and deleting many small filters would leave many range
	// deletions, which every lookup has to check.
	maxPointDeletes = 32

	maxFiltersPerCollect = 4096
	maxBytesPerCollect   = 4 << 20
	retryAfter           = time.Minute
)

// longAgo is before any expiry that a client can set. So garbage that is due
// then is due at once, and a snapshot at that time shows expired keys too.
var longAgo = time.UnixMilli(0)

// orphanMark returns a key that never exists. A batch deletes it to tell the
// GarbageCollector of every node that the filter's pages have no header yet.
func orphanMark(id uint64) []byte { return appendPagePrefix(nil, id) }

func deletePages(store *overlay.Overlay, id uint64, pages uint32) error {
	if pages > maxPointDeletes {
		return store.DeleteRange(pagesOf(id))
	}
	var key []byte
	for page := range pages {
		key = appendPageKey(key[:0], id, page)
		if err := store.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

// garbage is what is left of a filter once its header has expired.
type garbage struct {
	name  string // empty if the pages have no header
	pages uint32
}

// GarbageCollector deletes expired filters, and pages that have no header.
//
// It learns of filters only from batches that have been committed, so a transaction
// that fails leaves no trace in it. Any goroutine may use it.
type GarbageCollector struct {
	mu       sync.Mutex
	expiries deadline.Queue[uint64] // by a filter's ID; guarded by mu
	filters  map[uint64]garbage     // has the same IDs; guarded by mu
}

// schedule says when a filter becomes garbage. The zero time means never.
func (gc *GarbageCollector) schedule(id uint64, g garbage, due time.Time) {
	gc.mu.Lock()
	defer gc.mu.Unlock()
	if gc.expiries.Set(id, due); due.IsZero() {
		delete(gc.filters, id)
	} else if gc.filters == nil {
		gc.filters = map[uint64]garbage{id: g}
	} else {
		gc.filters[id] = g
	}
}

func (gc *GarbageCollector) clear() {
	gc.mu.Lock()
	defer gc.mu.Unlock()
	gc.expiries, gc.filters = deadline.Queue[uint64]{}, nil
}

// Len returns the number of filters that wait to be deleted.
func (gc *GarbageCollector) Len() int {
	gc.mu.Lock()
	defer gc.mu.Unlock()
	return len(gc.filters)
}

// Load replaces what gc knows with what db holds. It also deletes the filters whose name was given a
// plain value while no server was running. If it cannot read a header, it changes nothing in db.
func (gc *GarbageCollector) Load(db *siftdb.DB) error {
	gc.clear()
	// Expired headers are read too. One that outlived its pages would come back if the clock stepped back.
	var store overlay.Overlay
	store.Open(private.API.SnapshotAt(db, longAgo))
	defer store.Close()
	var replaced siftdb.Batch
	names := map[uint64]string{}
	err := (&View{store: &store}).Each(func(name []byte, h *Header, expiry time.Time) error {
		key := appendHeaderKey(nil, name)
		both, err := db.Has(name)
		if both {
			both, err = db.Has(key)
		}
		if both {
			return replaced.Delete(key)
		}
		if other, shared := names[h.id]; shared {
			return fmt.Errorf("the filters %q and %q have the same pages, as after an export was imported over a renamed filter; import it into an empty store instead", other, name)
		}
		names[h.id] = string(name)
		gc.schedule(h.id, garbage{string(name), pagesFor(h.lines)}, expiry)
		return err
	})
	if err == nil {
		err = gc.scheduleOrphans(db, names)
	}
	if err == nil && replaced.Len() > 0 {
		err = db.Write(&replaced)
	}
	return err
}

// scheduleOrphans finds the pages that have no header. It reads the last page of each filter.
func (gc *GarbageCollector) scheduleOrphans(db *siftdb.DB, names map[uint64]string) error {
	it := db.NewIterator(siftdb.Prefix([]byte(PagePrefix)))
	defer it.Close()
	for more := it.Last(); more; {
		id, page, ok := cutPagePrefix(it.Key())
		if !ok || len(page) != 4 {
			return fmt.Errorf("key %x: not a page of a Bloom filter", it.Key())
		}
		if _, hasHeader := names[id]; !hasHeader {
			gc.schedule(id, garbage{pages: min(bigEndian.Uint32(page), maxPointDeletes) + 1}, longAgo)
		}
		more = it.SeekLT(pagesOf(id).Start)
	}
	return it.Err()
}

// Observe must be called with each change that has been committed, in order.
func (gc *GarbageCollector) Observe(c *siftdb.Change) {
	key := c.Key
	if c.Kind == siftdb.ChangeDeleteRange {
		if key = c.Range.Start; key == nil {
			gc.clear()
		}
	}
	if c.Kind != siftdb.ChangePut {
		switch id, page, isPage := cutPagePrefix(key); {
		case isPage && len(page) == 0 && c.Kind == siftdb.ChangeDelete: // see orphanMark
			gc.schedule(id, garbage{pages: maxPointDeletes + 1}, longAgo)
		case isPage:
			gc.schedule(id, garbage{}, time.Time{})
		}
	} else if name, isHeader := bytes.CutPrefix(key, []byte(HeaderPrefix)); isHeader {
		if h := new(Header); h.decode(c.Value) == nil {
			gc.schedule(h.id, garbage{string(name), pagesFor(h.lines)}, c.Expiry)
		}
	}
}

// IsDue reports whether there is garbage at now.
func (gc *GarbageCollector) IsDue(now time.Time) bool {
	gc.mu.Lock()
	defer gc.mu.Unlock()
	return gc.expiries.IsDue(now)
}

// takeDue returns a filter that is garbage at now. It is due again after
// retryAfter, unless its deletion has been observed by then.
func (gc *GarbageCollector) takeDue(now time.Time) (id uint64, g garbage, ok bool) {
	gc.mu.Lock()
	defer gc.mu.Unlock()
	if id, ok = gc.expiries.PopDue(now); ok {
		gc.expiries.Set(id, now.Add(retryAfter))
	}
	return id, gc.filters[id], ok
}

// Collect deletes some of the garbage through v. Every earlier write must have been observed.
func (gc *GarbageCollector) Collect(v *View) error {
	for n := 0; n < maxFiltersPerCollect && v.store.BytesWritten() < maxBytesPerCollect; n++ {
		id, g, ok := gc.takeDue(v.store.Now())
		if !ok {
			break
		}
		f, err := v.Open([]byte(g.name))
		if err == nil && f == nil && g.name != "" {
			err = v.store.Delete(appendHeaderKey(nil, []byte(g.name)))
		}
		if err == nil && (f == nil || f.id != id) {
			err = deletePages(v.store, id, g.pages)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
