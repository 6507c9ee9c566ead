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
	versions, peakSize := make([]uint8, keys), watchFolderSize(t.Dir)
	err = t.measureWrites("large-overwrite", overwriteFactor*keys, func(uint64) error {
		i := c.draw(keys)
		versions[i]++
		return c.put(i, versions[i])
	})
	size, sizeErr := folderSize(t.Dir)
	t.Figures["large-peak-disk"] = float64(max(peakSize(), size)) / float64(t.data.rawBytes())
	t.Figures["large-disk"] = float64(size) / float64(t.data.rawBytes())
	if err := errors.Join(err, sizeErr); err != nil {
		return err
	}
	return c.expectOnly(func(i uint64) (uint8, bool) { return versions[i], true })
}

// watchFolderSize samples the size of dir, until peak is called to get the largest.
func watchFolderSize(dir string) (peak func() int64) {
	stop, result := make(chan struct{}), make(chan int64)
	go func() {
		for largest := int64(0); ; {
			select {
			case <-stop:
				result <- largest
				return
			case <-time.After(200 * time.Millisecond):
				size, _ := folderSize(dir) // the caller's own look at the folder reports an error
				largest = max(largest, size)
			}
		}
	}()
	return func() int64 { close(stop); return <-result }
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
