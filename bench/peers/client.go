package main

import (
	"errors"
	"fmt"
)

var errWrongAnswer = errors.New("wrong answer")

// A client runs one goroutine's operations on a store. It checks every answer and allocates
// nothing.
type client struct {
	// The padding keeps two clients out of one cache line. False sharing would slow concurrent
	// readers.
	_ [64]byte

	data       *dataset
	store      store
	get        getFunc
	key, value []byte
	bound      []byte // the end of a range
	draws      uint64

	// These fields describe the expected answer, and whether the store gave it.
	index, end     uint64
	version        uint8
	found, correct bool
	checkValue     func(value []byte)
	checkPair      func(key, value []byte) bool

	_ [64]byte
}

// newClient returns a client. Clients with the same stream number draw the same keys, on any
// engine.
func newClient(data *dataset, s store, stream uint64) *client {
	c := &client{data: data, store: s, get: s.getter(), draws: stream << 40}
	c.key, c.bound, c.value = padded(data.newKey()), padded(data.newKey()), padded(data.newValue())
	c.checkValue = func(value []byte) { c.found, c.correct = true, data.isValue(value, c.index, c.version) }
	c.checkPair = func(key, value []byte) bool {
		c.correct = c.index < data.Keys && data.isKey(key, c.key, c.index) && data.isValue(value, c.index, 0)
		if c.correct {
			c.index++
		}
		return c.correct && c.index < c.end
	}
	return c
}

// padded returns a copy of b that shares no cache line with other data.
func padded(b []byte) []byte { return append(make([]byte, 64, len(b)+128), b...)[64:] }

// draw returns a uniform random number below n.
func (c *client) draw(n uint64) uint64 {
	c.draws++
	return scale(mix(c.draws), n)
}

// lookUp looks for a version of key i. It sets found, and correct if it finds that version.
func (c *client) lookUp(i uint64, version uint8) error {
	c.data.setKey(c.key, i)
	c.index, c.version, c.found, c.correct = i, version, false, false
	return c.get(c.key, c.checkValue)
}

func (c *client) getPresent(i uint64, version uint8) error {
	err := c.lookUp(i, version)
	if err == nil && !c.correct {
		return fmt.Errorf("%w: key %x is missing, or has another value", errWrongAnswer, c.key)
	}
	return err
}

func (c *client) getAnyPresent() error { return c.getPresent(c.draw(c.data.Keys), 0) }

func (c *client) getAnyHot() error { return c.getPresent(c.data.scattered(c.draw(hotKeys)), 0) }

func (c *client) getAnyAbsent() error {
	c.data.setAbsentKey(c.key, c.draw(c.data.Keys-1)) // the last key has none after it
	c.found = false
	err := c.get(c.key, c.checkValue)
	if err == nil && c.found {
		return fmt.Errorf("%w: key %x was found but never stored", errWrongAnswer, c.key)
	}
	return err
}

func (c *client) seekAny() error {
	first := c.draw(c.data.Keys - seekLength + 1)
	return c.seek(first, first, seekLength)
}

func (c *client) scanAnyEmpty() error {
	c.data.setEmptyRange(c.key, c.bound, c.draw(c.data.Keys-1))
	c.index, c.correct = c.data.Keys, true // so that any pair is a wrong one
	return c.checkScan(c.store.scan(c.key, c.bound, c.checkPair), c.data.Keys)
}

// seek scans from one key, and expects count consecutive keys that begin with first.
func (c *client) seek(from, first, count uint64) error {
	c.data.setKey(c.key, from)
	return c.expectScan(c.key, first, count)
}

func (c *client) expectScan(from []byte, first, count uint64) error {
	c.index, c.end = first, first+count
	return c.checkScan(c.store.scan(from, nil, c.checkPair), c.end)
}

// expectOnly scans the whole store. It expects the keys for which version reports true, and no others.
func (c *client) expectOnly(version func(i uint64) (uint8, bool)) error {
	var i uint64
	var want uint8
	advance := func() bool { // to the next key that is expected
		for ; i < c.data.Keys; i++ {
			if v, present := version(i); present {
				want = v
				return true
			}
		}
		return false
	}
	correct := true
	err := c.store.scan(nil, nil, func(key, value []byte) bool {
		correct = advance() && c.data.isKey(key, c.key, i) && c.data.isValue(value, i, want)
		i++
		return correct
	})
	if err == nil && (!correct || advance()) {
		return fmt.Errorf("%w: the store holds the wrong pairs, near key number %d", errWrongAnswer, i)
	}
	return err
}

// expectVersions scans the whole store, and expects every key.
func (c *client) expectVersions(versions []uint8) error {
	return c.expectOnly(func(i uint64) (uint8, bool) { return versions[i], true })
}

func (c *client) scanAll() error {
	c.index, c.end = 0, c.data.Keys+1 // asks for one key more than exists, to check that the scan ends
	return c.checkScan(c.store.scan(nil, nil, c.checkPair), c.data.Keys)
}

func (c *client) checkScan(err error, end uint64) error {
	if err == nil && (c.index != end || !c.correct) {
		return fmt.Errorf("%w: a scan went wrong at key number %d", errWrongAnswer, c.index)
	}
	return err
}

// pair returns a version of key i, which is valid until the client's next operation.
func (c *client) pair(i uint64, version uint8) (key, value []byte) {
	c.data.setKey(c.key, i)
	c.data.setValue(c.value, i, version)
	return c.key, c.value
}

// loadedPair returns the nth pair of the load.
func (c *client) loadedPair(n uint64) (key, value []byte) { return c.pair(c.data.loaded(n), 0) }

func (c *client) put(i uint64, version uint8) error { return c.store.put(c.pair(i, version)) }

// overwriteAny gives a random key its next version.
func (c *client) overwriteAny(versions []uint8) error {
	i := c.draw(c.data.Keys)
	versions[i]++
	return c.put(i, versions[i])
}

// readBack looks up a sample of the first count keys of the load. The sample includes the last of
// them.
func (c *client) readBack(count uint64) error {
	err := c.getPresent(c.data.loaded(count-1), 0)
	for n := 0; n < 1000 && err == nil; n++ {
		err = c.getPresent(c.data.loaded(c.draw(count)), 0)
	}
	return err
}
