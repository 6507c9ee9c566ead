package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
)

// An operation performs one step of a row's work and checks the answer.
type operation func() error

// startClock starts to time the work of some goroutines. The time leaves out what they spend in
// crossing from Go to an engine in C, which a program in C would not.
func (t *trial) startClock(goroutines int) (stop func() time.Duration) {
	calls, start := runtime.NumCgoCall(), time.Now()
	return func() time.Duration {
		crossings := float64(runtime.NumCgoCall()-calls) / float64(min(goroutines, runtime.GOMAXPROCS(0)))
		return time.Since(start) - time.Duration(crossings*t.crossing)
	}
}

// measure runs work, and records its nanoseconds per operation as the row's figure.
func (t *trial) measure(name rowName, goroutines int, work func() (operations uint64, err error)) error {
	finish, err := t.startProfiles(string(name))
	if err != nil {
		return err
	}
	stop := t.startClock(goroutines)
	operations, err := work()
	t.Figures[name] = float64(stop()) / float64(operations)
	if err := errors.Join(err, finish()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// measureFor measures a row that runs for a fixed time, if the row was selected. Each operation
// repeats in its own goroutine.
func (t *trial) measureFor(name rowName, ops ...operation) error {
	if !t.wants(name) {
		return nil
	}
	return t.measure(name, len(ops), func() (uint64, error) {
		counts, errs := make([]uint64, len(ops)), make([]error, len(ops))
		var group sync.WaitGroup
		for i, op := range ops {
			group.Go(func() { counts[i], errs[i] = repeatFor(t.Duration, op) })
		}
		group.Wait()
		var total uint64
		for _, count := range counts {
			total += count
		}
		return total, errors.Join(errs...)
	})
}

// measureWarm is measureFor after count operations that are not timed, but no more than there are keys.
func (t *trial) measureWarm(name rowName, count uint64, op operation) error {
	if !t.wants(name) {
		return nil
	}
	if err := repeat(min(count, t.Keys), op); err != nil {
		return err
	}
	return t.measureFor(name, op)
}

// repeatFor repeats op for the given time. It reads the clock less often as the count grows, and
// overruns the time by at most 1/64.
func repeatFor(limit time.Duration, op operation) (count uint64, err error) {
	for start := time.Now(); err == nil && (count == 0 || time.Since(start) < limit); {
		batch := count/64 + 1
		err = repeat(batch, op)
		count += batch
	}
	return count, err
}

func repeat(count uint64, op operation) error {
	for range count {
		if err := op(); err != nil {
			return err
		}
	}
	return nil
}

// inBackground repeats op in a goroutine of its own, until it fails or stop is called.
func inBackground(op operation) (stop func() error) {
	var stopping atomic.Bool
	result := make(chan error)
	go func() {
		var err error
		for err == nil && !stopping.Load() {
			err = op()
		}
		result <- err
	}()
	return func() error {
		stopping.Store(true)
		return <-result
	}
}

// startProfiles begins the profiles of one row, if they are wanted, and returns the call that writes them.
func (t *trial) startProfiles(name string) (finish func() error, err error) {
	if t.ProfileDir == "" {
		return func() error { return nil }, nil
	}
	path := filepath.Join(t.ProfileDir, t.Engine+"-"+t.Stage+"-"+name)
	var cpu, mutex bytes.Buffer
	runtime.SetMutexProfileFraction(1)
	return func() error {
		pprof.StopCPUProfile()
		return errors.Join(
			pprof.Lookup("mutex").WriteTo(&mutex, 0),
			os.WriteFile(path+".cpu.pprof", cpu.Bytes(), 0o644),
			os.WriteFile(path+".mutex.pprof", mutex.Bytes(), 0o644))
	}, errors.Join(os.MkdirAll(t.ProfileDir, 0o755), pprof.StartCPUProfile(&cpu))
}
