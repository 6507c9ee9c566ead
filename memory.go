package siftdb

import (
	"cmp"

	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/memory"
)

const defaultCacheSize = 64 << 20

// fits reports whether the sizes that o sets fit a limit.
func (o *Options) fits(limit int64) bool {
	if o.Cache != nil {
		return memory.Fits(limit, o.MemtableSize, 0)
	}
	return memory.Fits(limit, o.MemtableSize, o.CacheSize)
}

// writingMemtableSize is MemtableSize, or 0 for a store that holds no more than the logs that it finds.
func (o *Options) writingMemtableSize() int64 {
	if o.ReadOnly {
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
