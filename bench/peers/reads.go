package main

import (
	"errors"
	"math"
	"runtime"
)

// warmUp fills the cache, and loads the filters and indexes of an engine that loads them on first use.
// If the whole store fits in the cache, or is mapped, it reads every entry.
func (t *trial) warmUp() error {
	c := t.client(0)
	if t.setup.cachesAll || t.engine.mapped {
		for first := uint64(0); first < t.Keys; first += seekLength {
			if err := c.seek(first, first, min(seekLength, t.Keys-first)); err != nil {
				return err
			}
		}
	}
	blocks := uint64(cacheSize / max(4096, t.ValueSize))
	count := min(2*blocks, t.Keys)
	return errors.Join(repeat(count, c.getAnyPresent), repeat(count/4, c.getAnyAbsent))
}

func (t *trial) reads() error {
	for _, step := range []func() error{t.warmUp, t.countRuns, t.countWastedReads, t.gets, t.scans} {
		if err := step(); err != nil {
			return err
		}
	}
	return t.recordMemory("memory")
}

func (t *trial) countRuns() error {
	runs, err := t.store.runs()
	t.Figures["runs"] = float64(runs)
	return err
}

func (t *trial) countWastedReads() error { return t.countReads("wasted", t.client(1).getAnyAbsent) }

// countReads counts the read calls of one thread, which excludes those of compactions. It is
// a separate pass, because locking the goroutine to a thread would slow an engine that uses
// channels.
func (t *trial) countReads(name rowName, lookup operation) error {
	if !t.wants(name) || t.engine.mapped {
		return nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	first, firstErr := threadReadCalls()
	before, beforeErr := threadReadCalls()
	gets, err := repeatFor(t.Duration/2, lookup)
	after, afterErr := threadReadCalls()
	counterOverhead := before - first
	t.Figures[name] = (after - before - counterOverhead) / float64(gets)
	return errors.Join(firstErr, beforeErr, err, afterErr)
}

func (t *trial) gets() error {
	if t.wants("readers") { // it is relative to this row
		t.Rows = append(t.Rows, "present")
	}
	err := errors.Join(
		t.measureFor("absent", t.client(2).getAnyAbsent),
		t.measureFor("present", t.client(3).getAnyPresent),
		t.measureFor("readers", t.client(4).getAnyPresent, t.client(5).getAnyPresent))
	t.Figures["readers"] = t.Figures["present"] / t.Figures["readers"]
	return errors.Join(err, t.measureWarm("hot", 8*hotKeys, t.client(6).getAnyHot))
}

func (t *trial) scans() error {
	c := t.client(7)
	// A seek reads two blocks or more from each run, so this many fill the cache.
	seeks := uint64(cacheSize / (seekLength * t.ValueSize) / 3)
	err := errors.Join(t.measureWarm("seek", seeks, c.seekAny), t.measureFor("empty", c.scanAnyEmpty))
	if err != nil || !t.wants("scan") {
		return err
	}
	return t.measure("scan", 1, func() (uint64, error) { return t.Keys, c.scanAll() })
}

// mixed runs the rows that change the loaded store.
func (t *trial) mixed() error {
	if err := t.warmUp(); err != nil {
		return err
	}
	versions := make([]uint8, t.Keys) // so that a stale value is a wrong answer
	c := t.client(8)
	logRanks := math.Log(float64(t.Keys + 1))
	err := t.measureWarm("zipf", 50_000, func() error {
		draw := c.draw(1 << 53)
		i := t.data.scattered(zipfRank(draw, logRanks))
		if draw&1 == 0 {
			return c.getPresent(i, versions[i])
		}
		versions[i]++
		return c.put(i, versions[i])
	})
	if err == nil && t.wants("beside-writer") {
		err = t.readBesideWriter(versions)
	}
	return errors.Join(err, t.recordMemory("mixed-memory"))
}

// readBesideWriter measures two readers while a writer runs. The writer rewrites the existing
// values, so each lookup has only one right answer.
func (t *trial) readBesideWriter(versions []uint8) error {
	onAnyKey := func(stream uint64, do func(c *client, i uint64, version uint8) error) operation {
		c := t.client(stream)
		return func() error {
			i := c.draw(t.Keys)
			return do(c, i, versions[i])
		}
	}
	write, read, readToo := onAnyKey(9, (*client).put), onAnyKey(10, (*client).getPresent), onAnyKey(11, (*client).getPresent)
	stopWriter := inBackground(write)
	err := t.measureFor("beside-writer", read, readToo)
	return errors.Join(err, stopWriter())
}
