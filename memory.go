package siftdb

import (
	"cmp"
	"math"
	"sort"

	"github.com/siftdb/siftdb/internal/base/cache"
	"github.com/siftdb/siftdb/internal/base/memory"
)

const defaultCacheSize = 64 << 20

// memtableBytes returns the size of a memtable under a limit, which may be 0.
func (o *Options) memtableBytes(limit int64) int64 {
	return max(cmp.Or(o.MemtableSize, memory.MemtableBytes(limit)), 1<<10)
}

// fits reports whether the sizes that o sets fit a limit.
func (o *Options) fits(limit int64) bool {
	cacheBytes := max(o.CacheSize, 0)
	if o.Cache != nil {
		cacheBytes = 0
	}
	return memory.Fits(limit, o.memtableBytes(limit), cacheBytes)
}

// leastMemoryLimit returns the fewest whole mebibytes that the sizes fit.
func (o *Options) leastMemoryLimit() int64 {
	return int64(sort.Search(math.MaxInt32, func(mebibytes int) bool { return o.fits(int64(mebibytes) << 20) })) << 20
}

// newMemory returns the account of a store, and its cache.
func (o *Options) newMemory() (*memory.Account, *cache.Cache) {
	memtableBytes := o.MemtableSize
	if o.ReadOnly {
		memtableBytes = 0
	}
	account := memory.NewAccount(o.MemoryLimit, memtableBytes)
	if o.Cache != nil {
		return account, o.Cache.blocks
	}
	blocks := cache.New(cmp.Or(o.CacheSize, o.MemoryLimit, defaultCacheSize))
	blocks.Within(account)
	return account, blocks
}
