package main

import (
	"errors"
	"fmt"
	"time"
)

const (
	// largeValueSize is the length from which each engine separates values in the stage of large values.
	largeValueSize = 4096
	// overwriteFactor is how many times the store's size that stage overwrites.
	overwriteFactor = 3
)

// A keyWalker is a store that can count its keys without reading their values.
type keyWalker interface{ countKeys() (uint64, error) }

// largeValues loads a store, reads it, and overwrites it several times at random.
func (t *trial) largeValues() error {
	c, keys := t.client(0), t.data.Keys
	err := t.measureWrites("large-load", keys, func(n uint64) error { return c.put(t.data.loaded(n), 0) })
	if err != nil {
		return err
	}
	if err := t.measureWarm("large-get", 50_000, c.getAnyPresent); err != nil {
		return err
	}
	if walker, ok := t.store.(keyWalker); ok {
		if err := t.measure("large-keys", 1, func() (uint64, error) { return walkKeys(walker, keys) }); err != nil {
			return err
		}
	}
	return t.overwriteLarge(c)
}

// overwriteLarge also samples the size of the store, to find its peak.
func (t *trial) overwriteLarge(c *client) error {
	var peak int64
	stopSampling := inBackground(func() error {
		time.Sleep(200 * time.Millisecond)
		size, err := folderSize(t.Dir)
		peak = max(peak, size)
		return err
	})
	versions := make([]uint8, t.Keys)
	err := t.measureWrites("large-overwrite", overwriteFactor*t.Keys, func(uint64) error { return c.overwriteAny(versions) })
	size, sizeErr := folderSize(t.Dir)
	if err := errors.Join(err, sizeErr, stopSampling()); err != nil {
		return err
	}
	t.Figures["large-peak-disk"] = float64(max(peak, size)) / float64(t.data.rawBytes())
	t.Figures["large-disk"] = float64(size) / float64(t.data.rawBytes())
	return c.expectVersions(versions)
}

// walkKeys walks at least 100,000 keys, so that a store of few keys can be timed too.
func walkKeys(walker keyWalker, keys uint64) (total uint64, err error) {
	for ; total < 100_000; total += keys {
		if count, err := walker.countKeys(); err != nil || count != keys {
			return 1, errors.Join(err, fmt.Errorf("%w: a walk found %d keys", errWrongAnswer, count))
		}
	}
	return total, nil
}

// measureWrites times count Puts. Once the store is quiet, it records the bytes written for each byte put.
func (t *trial) measureWrites(name rowName, count uint64, put func(n uint64) error) error {
	before, err := bytesWritten()
	if err != nil {
		return err
	}
	err = t.measure(name, 1, func() (n uint64, err error) {
		for ; n < count && err == nil; n++ {
			err = put(n)
		}
		return count, err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(t.store.settle(), t.waitUntilQuiet()); err != nil {
		return err
	}
	after, err := bytesWritten()
	t.Figures[name+"-written"] = (after - before) / float64(t.data.entryBytes()) / float64(count)
	return err
}
