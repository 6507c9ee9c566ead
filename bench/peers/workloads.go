package main

import (
	"errors"
	"math"
	"math/rand/v2"
)

// usualSpec has the comparison's default keys and values.
func usualSpec(keys uint64, order string) dataSpec {
	return dataSpec{Keys: keys, ValueSize: 100, Shape: shapeShort, Order: order}
}

func usualData(keys uint64, order string) *dataset { return newDataset(usualSpec(keys, order)) }

// openLoaded opens a store, loads the first count keys, and waits for compaction.
func (t *trial) openLoaded(data *dataset, s setup, count uint64) (*client, error) {
	c, err := t.open(data, s)
	if err != nil {
		return nil, err
	}
	if err := c.putInBatches(count, batchSize); err != nil {
		return nil, err
	}
	return c, c.store.settle()
}

// queue adds a job, finds the oldest with a new iterator, and deletes it. Job i has key i. The
// iterator starts at the first key or, with seeks, at the job that was deleted last.
func (t *trial) queue(seeks bool) error {
	backlog := t.Keys / 5
	c, err := t.openLoaded(usualData(backlog+t.Keys, orderSorted), setup{deletesMost: true}, backlog)
	if err != nil {
		return err
	}
	lsm := c.store.(suiteStore)
	var oldest uint64
	run := t.repeating(t.Keys, func(uint64) error {
		if err := c.put(oldest+backlog, 0); err != nil {
			return err
		}
		from := c.key[:0] // not nil, which may bypass the cache
		if seeks && oldest > 0 {
			from = c.key
			c.data.setKey(from, oldest-1)
		}
		if err := c.expectScan(from, oldest, 1); err != nil {
			return err
		}
		c.data.setKey(c.key, oldest)
		oldest++
		return lsm.delete(c.key)
	})
	return t.runWorkload(run, func() error {
		return c.expectOnly(func(i uint64) (uint8, bool) { return 0, i >= oldest && i < oldest+backlog })
	})
}

// series appends to each series in turn, and trims each to a fixed length. Point p of series s has key
// s*length+p, so keys sort by series and then by time.
func (t *trial) series() error {
	const (
		count     = 16
		trimEvery = 256 // points of one series
		readEvery = 101 // points of all; a prime, so that reads reach every series
		readCount = 10
	)
	kept := t.Keys / count
	length := 5 * kept
	c, err := t.open(usualData(count*length, orderSorted), setup{})
	if err != nil {
		return err
	}
	lsm := c.store.(suiteStore)
	var oldest, next [count]uint64
	run := t.repeating(count*length, func(n uint64) error {
		s := n % count
		base := s * length
		err := c.put(base+next[s], 0)
		next[s]++
		if err == nil && next[s] > kept && (next[s]+s*trimEvery/count)%trimEvery == 0 {
			oldest[s] = next[s] - kept
			c.data.setKey(c.key, base)
			c.data.setKey(c.bound, base+oldest[s])
			if err = lsm.deleteRange(c.key, c.bound); err == nil {
				err = c.seek(base, base+oldest[s], 1)
			}
		}
		if err == nil && n%readEvery == 0 && next[s] >= readCount {
			first := base + next[s] - readCount
			err = c.seek(first, first, readCount)
		}
		return err
	})
	return t.runWorkload(run, func() error {
		return c.expectOnly(func(i uint64) (uint8, bool) {
			s, point := i/length, i%length
			return 0, point >= oldest[s] && point < next[s]
		})
	})
}

// overwrite replaces uniformly chosen values in a full store, beside some goroutines that only compute.
func (t *trial) overwrite(goroutines int) error {
	c, err := t.openLoaded(usualData(t.Keys, orderRandom), setup{}, t.Keys)
	if err != nil {
		return err
	}
	versions := make([]uint8, t.Keys)
	run := func() error {
		for range goroutines {
			stop := inBackground(func() error {
				rand.Uint64()
				return nil
			})
			defer stop() //nolint:errcheck // the operation cannot fail
		}
		return t.repeat(3*t.Keys, t.Limit, func(uint64) error { return c.overwriteAny(versions) })
	}
	return t.runWorkload(run, func() error { return c.expectVersions(versions) })
}

// longSnapshot overwrites one key and reads another from a snapshot that stays open. Both follow
// Zipf's law, so the keys that are read most have the most versions.
func (t *trial) longSnapshot() error {
	c, err := t.openLoaded(usualData(t.Keys, orderRandom), setup{}, t.Keys)
	if err != nil {
		return err
	}
	get, release := c.store.(suiteStore).snapshot()
	t.releases = append(t.releases, release)
	c.get = get
	versions := make([]uint8, t.Keys)
	logRanks := math.Log(float64(t.Keys + 1))
	draw := func() uint64 { return c.data.scattered(zipfRank(c.draw(1<<53), logRanks)) }
	run := t.repeating(2*t.Keys, func(uint64) error {
		i := draw()
		versions[i] = versions[i]%255 + 1 // never the snapshot's version, which is 0
		if err := c.put(i, versions[i]); err != nil {
			return err
		}
		return c.getPresent(draw(), 0)
	})
	return t.runWorkload(run, func() error { return errors.Join(c.readBack(t.Keys), c.expectVersions(versions)) })
}

// manyStores adds a key to one of many stores and reads an earlier key of that store. The stores are
// chosen by Zipf's law, so a few are busy and most are nearly empty.
func (t *trial) manyStores() error {
	count := min(100, t.Keys/100) // fewer in a trial of the harness, since opening them takes seconds
	data := usualData(2*t.Keys, orderRandom)
	clients := make([]*client, count)
	for s := range clients {
		var err error
		if clients[s], err = t.open(data, setup{stores: int64(count)}); err != nil {
			return err
		}
	}
	// All stores take their keys from one sequence. Each has its own version of the values, so that a
	// shared cache cannot give one store's value to another unnoticed.
	held := make([]uint64, count)
	logRanks := math.Log(float64(count + 1))
	run := t.repeating(data.Keys, func(uint64) error {
		s := min(zipfRank(clients[0].draw(1<<53), logRanks), count) - 1
		c := clients[s]
		if err := c.put(data.loaded(held[s]), uint8(s)); err != nil {
			return err
		}
		held[s]++
		return c.getPresent(data.loaded(c.draw(held[s])), uint8(s))
	})
	return t.runWorkload(run, func() error {
		positions := make([]uint32, data.Keys)
		for n := range data.Keys {
			positions[data.loaded(n)] = uint32(n)
		}
		for s, c := range clients {
			err := c.expectOnly(func(i uint64) (uint8, bool) { return uint8(s), uint64(positions[i]) < held[s] })
			if err != nil {
				return err
			}
		}
		return nil
	})
}
