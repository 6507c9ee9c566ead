package main

import (
	"errors"
	"sync/atomic"
	"time"
)

// load stores every key. It then opens the store again and settles it, so that no key is left in a log.
func (t *trial) load() error {
	if err := t.putAll("put"); err != nil {
		return err
	}
	if put, ok := t.Figures["put"]; ok && t.engine.onlyWritten {
		t.Figures["put-written"] = put
	}
	err := t.measure("settle", 1, func() (uint64, error) { return 1, t.store.settle() })
	if err := errors.Join(err, t.recordMemory("load-memory"), t.close()); err != nil {
		return err
	}
	if _, err := t.open(t.data, setup{}); err != nil {
		return err
	}
	return errors.Join(t.store.settle(), t.close(), t.recordBytes())
}

// loadWritten is for the engines that have both unsynced modes.
func (t *trial) loadWritten() error {
	if t.engine.onlyWritten || t.engine.onlyBuffered {
		return errUnsupported
	}
	return t.putAll("put-written")
}

// putAll stores every key with a Put of its own, and records an upper bound on the slowest Put's time.
//
// Reading the clock takes about 30 ns, which would distort the result while Puts average under 1.5
// µs. Such Puts are timed in groups of eight, and the slowest group's time counts as the slowest
// Put's.
func (t *trial) putAll(name rowName) error {
	c := t.client(0)
	if t.engine.slowPuts {
		return c.putInBatches(t.Keys, t.Keys/16)
	}
	var slowest time.Duration
	err := t.measure(name, 1, func() (uint64, error) {
		start := time.Now()
		var elapsed time.Duration
		for n := uint64(0); n < t.Keys; {
			end := n + 1
			if elapsed < time.Duration(n)*1500 {
				end = min(n+8, t.Keys)
			}
			for ; n < end; n++ {
				if err := c.put(t.data.loaded(n), 0); err != nil {
					return n, err
				}
			}
			now := time.Since(start)
			slowest, elapsed = max(slowest, now-elapsed), now
		}
		return t.Keys, nil
	})
	if err != nil {
		return err
	}
	t.Figures["slowest"] = float64(slowest)
	return c.readBack(t.Keys)
}

func (t *trial) batches() error {
	count := t.Keys / 3
	if err := t.measure("batch", 1, func() (uint64, error) { return count, t.client(0).putInBatches(count, batchSize) }); err != nil {
		return err
	}
	return t.client(0).readBack(count)
}

// putInBatches stores the first count keys of the load.
func (c *client) putInBatches(count, batchSize uint64) error {
	return putInBatches(c.store, count, batchSize, c.loadedPair)
}

// putInBatches stores count pairs. It copies each that pair returns into buffers that all batches share.
func putInBatches(s store, count, batchSize uint64, pair func(n uint64) (key, value []byte)) error {
	keys, values := make([][]byte, batchSize), make([][]byte, batchSize)
	for n := uint64(0); n < count; n += batchSize {
		size := min(batchSize, count-n)
		for k := range size {
			key, value := pair(n + k)
			keys[k], values[k] = append(keys[k][:0], key...), append(values[k][:0], value...)
		}
		if err := s.putBatch(keys[:size], values[:size]); err != nil {
			return err
		}
	}
	return nil
}

// synced measures synced Puts. It first fills three memtables, because an engine that reuses its
// log files syncs faster from then on.
func (t *trial) synced() error {
	var next atomic.Uint64
	next.Store(min(uint64(3*t.Memtable/t.data.entryBytes()), t.Keys/2))
	if err := t.client(0).putInBatches(next.Load(), 10*batchSize); err != nil {
		return err
	}
	if err := t.store.settle(); err != nil {
		return err
	}
	writers := make([]operation, 32)
	for w := range writers {
		c := t.client(0)
		writers[w] = func() error { return c.put(t.data.loaded((next.Add(1)-1)%t.Keys), 0) }
	}
	if err := t.measureFor("synced1", writers[0]); err != nil {
		return err
	}
	if g, ok := t.store.(writeGrouper); ok {
		g.groupWrites(len(writers))
	}
	if err := t.measureFor("synced32", writers...); err != nil {
		return err
	}
	return t.client(0).readBack(min(next.Load(), t.Keys))
}
