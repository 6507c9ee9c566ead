package siftdb

import (
	"cmp"

	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/commit"
)

const defaultCacheSize = 64 << 20

// fits reports whether the sizes that o sets fit a limit.
func (o *Options) fits(limit int64) bool {
	if o.Cache != nil {
		return memory.Fits(limit, o.MemtableSize, 0)
	}
	return memory.Fits(limit, o.MemtableSize, o.CacheSize)
}

// writingMemtableSize is MemtableSize, or 0 for a store that holds no more than the logs that it finds. A follower's memtables grow as its writer's do.
func (o *Options) writingMemtableSize() int64 {
	if o.ReadOnly && !o.Follow {
		return 0
	}
	return o.MemtableSize
}

// newMemory returns the account of a store, and its cache.
func (o *Options) newMemory() (*memory.Account, *cache.Cache) {
	account := memory.NewAccount(o.MemoryLimit, o.writingMemtableSize())
	if o.Cache != nil {
		return account, o.Cache.blocks
	}
	blocks := cache.New(cmp.Or(o.CacheSize, o.MemoryLimit, defaultCacheSize))
	blocks.Within(account)
	return account, blocks
}

// writeLarge is writeOne for a large value under a memory limit. Such writes take turns
// until they are ordered, so the store holds a copy of only one. Those that fit a memtable still share a sync.
// The copy is freed at once, since a memtable under a limit never keeps a batch's bytes.
func (db *DB) writeLarge(prefix []byte, change *entry.Write) error {
	if err := cmp.Or(change.Check(), db.writable()); err != nil {
		return err
	}
	r, err := db.orderLarge(prefix, change)
	if err != nil {
		return err
	}
	return db.pipeline.Finish(&r)
}

func (db *DB) orderLarge(prefix []byte, change *entry.Write) (commit.Request, error) {
	db.copying.Lock()
	defer db.copying.Unlock()
	const headerBytes = 128 // a batch wants room for the next write's header too
	size := headerBytes + len(prefix) + len(change.Key) + len(change.Value)
	if uint64(size) > db.tree.MemtableBytes { // its two copies then need the room of the other memtables
		_ = db.Flush() // the commit reports whatever keeps it from going on
	}
	buffers := page.NewBuffers()
	defer buffers.Recycle()
	b := Batch{writes: entry.Batch{Data: buffers.Scratch(db.tree.Memory, size)[:0]}}
	if err := b.add(prefix, change, nil); err != nil {
		return commit.Request{}, err
	}
	r := b.request(db.durability)
	err := db.pipeline.Order(&r)
	return r, err
}
