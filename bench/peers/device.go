package main

import (
	"errors"
	"time"
)

// evictionInterval is short enough that hardly any page is read twice between two evictions.
const evictionInterval = 50 * time.Millisecond

// deviceGets measures lookups whose reads reach the device. The engine's own cache is warm.
func (t *trial) deviceGets() error {
	if t.engine.mapped { // a page that is mapped cannot be evicted
		return errUnsupported
	}
	return errors.Join(
		t.warmUp(),
		t.measureOnDevice("device-absent", t.client(12).getAnyAbsent),
		t.measureOnDevice("device-present", t.client(13).getAnyPresent))
}

// measureOnDevice records op's rate per second. It evicts the store's files from the page
// cache again and again, while the clock is stopped.
func (t *trial) measureOnDevice(name rowName, op operation) error {
	var total uint64
	var elapsed time.Duration
	err := t.measure(name, 1, func() (uint64, error) {
		for elapsed < t.Duration {
			if err := eachFile(t.Dir, evictFile); err != nil {
				return 1, err
			}
			stop := t.startClock(1)
			count, err := repeatFor(min(evictionInterval, t.Duration), op)
			if err != nil {
				return 1, err
			}
			total, elapsed = total+count, elapsed+stop()
		}
		return total, nil
	})
	t.Figures[name] = float64(total) / elapsed.Seconds()
	return err
}
