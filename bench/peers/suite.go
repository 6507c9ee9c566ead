package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// quietLimit is how long a store may go on writing after the last operation.
const quietLimit = time.Minute

var errTimeLimit = errors.New("the time limit was reached")

// runWorkload measures run, which does its work by calling repeat. Then check compares what the stores hold
// with what the operations so far should have left.
func (t *trial) runWorkload(run, check func() error) error {
	// The histogram has a fixed size, which leaves the peak memory to the engine. With two digits it
	// errs by less than 1%.
	t.latencies = hdrhistogram.New(1, int64(24*time.Hour), 2)
	finish, err := t.startProfiles("throughput")
	if err != nil {
		return err
	}
	err = run()
	if err == nil {
		err = t.waitUntilQuiet()
	}
	if errors.Is(err, errTimeLimit) {
		t.Unfinished, err = true, nil
	}
	t.Figures["operations"] = float64(t.latencies.TotalCount())
	t.Figures["throughput"] = t.Figures["operations"] / t.elapsed.Seconds()
	t.Figures["p99.9"] = float64(t.latencies.ValueAtPercentile(99.9))
	if err := errors.Join(err, finish(), t.recordMemory("memory"), t.recordBytes()); err != nil {
		return err
	}
	return check() // last, since its scan would add to the peak memory
}

// repeat times count operations, which it numbers from zero. It returns errTimeLimit if some are left
// when the limit has passed.
func (t *trial) repeat(count uint64, limit time.Duration, op func(n uint64) error) error {
	stop := t.startClock(1)
	defer func() { t.elapsed += stop() }()
	var elapsed time.Duration
	start := time.Now()
	for n := range count {
		if elapsed > limit {
			return errTimeLimit
		}
		err := op(n)
		now := time.Since(start)
		err = cmp.Or(err, t.latencies.RecordValue(int64(now-elapsed)))
		elapsed = now
		if err != nil {
			return err
		}
	}
	return nil
}

// repeating returns the run of a workload that has only one loop.
func (t *trial) repeating(count uint64, op func(n uint64) error) func() error {
	return func() error { return t.repeat(count, t.Limit, op) }
}

// waitUntilQuiet waits until the process has written and freed nothing for t.Quiet. It asks the engine
// nothing, so one rule holds for all, and no engine is prompted to do work that it would not do alone.
func (t *trial) waitUntilQuiet() error {
	var lastWritten float64
	var lastSize int64
	start := time.Now()
	for changed := start; time.Since(changed) < t.Quiet; time.Sleep(t.Quiet / 20) {
		written, writtenErr := bytesWritten()
		size, err := folderSize(t.Dir)
		if err := errors.Join(writtenErr, err); err != nil {
			return err
		}
		if written != lastWritten || size != lastSize {
			lastWritten, lastSize, changed = written, size, time.Now()
		}
		if changed.Sub(start) > quietLimit {
			return errTimeLimit
		}
	}
	return nil
}
