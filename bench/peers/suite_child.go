package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// These figures are the suite's own. It also gives rowBytesWritten, rowDisk and rowMemory.
const (
	rowThroughput rowName = "throughput"
	rowTail       rowName = "p99.9"
	rowOperations rowName = "operations" // how many were done
)

// quietLimit is how long a store may go on writing after the last operation.
const quietLimit = time.Minute

var errTimeLimit = errors.New("the time limit was reached")

// A suiteTrial is a running workload.
type suiteTrial struct {
	suiteJob
	engine   engine
	dir      string
	stores   []store
	releases []func() error // for Close to call, last first

	latencies *hdrhistogram.Histogram // has a fixed size, which leaves the peak memory to the engine
	elapsed   time.Duration           // in operations
}

// A plan is a workload whose stores are ready.
type plan struct {
	// run does the work that is measured, by calling repeat.
	run func() error
	// check compares what the stores hold with what the operations so far should have left.
	check func() error
}

func (j job) runWorkload(e engine) (out outcome, err error) {
	t := &suiteTrial{suiteJob: *j.Suite, engine: e, dir: j.Dir}
	t.latencies = hdrhistogram.New(1, int64(24*time.Hour), 2) // two digits, so it errs by less than 1%
	defer func() {
		for _, release := range slices.Backward(t.releases) {
			err = errors.Join(err, release())
		}
	}()
	p, err := findWorkload(t.Workload).prepare(t)
	if err != nil {
		return out, err
	}
	finish, err := j.Profiles.start(fmt.Sprint(j.Engine, "-", t.Workload, "-", t.Size))
	if err != nil {
		return out, err
	}
	if err = p.run(); err == nil {
		err = waitUntilQuiet(t.dir, t.Quiet)
	}
	if errors.Is(err, errTimeLimit) {
		out.Unfinished, err = true, nil
	}
	if err := errors.Join(err, finish()); err != nil {
		return out, err
	}
	if out.Figures, err = t.figures(); err != nil {
		return out, err
	}
	return out, p.check() // last, since its scan would add to the peak memory
}

func (t *suiteTrial) figures() (figures, error) {
	size, err := folderSize(t.dir)
	f := figures{
		rowOperations: float64(t.latencies.TotalCount()),
		rowThroughput: float64(t.latencies.TotalCount()) / t.elapsed.Seconds(),
		rowTail:       float64(t.latencies.ValueAtPercentile(99.9)),
		rowDisk:       float64(size),
	}
	err = errors.Join(err, recordUsage(f))
	if f[rowBytesWritten] == 0 { // an in-memory file system does not count written bytes
		delete(f, rowBytesWritten)
	}
	return f, err
}

// open adds a store for the data, and returns a client of it. It fills in the settings that all
// workloads share.
func (t *suiteTrial) open(data *dataset, s setup) (*client, error) {
	s.dir = filepath.Join(t.dir, strconv.Itoa(len(t.stores)))
	s.durability, s.memtable, s.metadataBytes = buffered, t.Memtable, data.metadataBytes()
	s.stores = max(s.stores, 1)
	if len(t.stores) > 0 {
		s.sibling = t.stores[0]
	}
	if err := os.MkdirAll(t.dir, 0o755); err != nil {
		return nil, err
	}
	opened, err := t.engine.open(s)
	if err != nil {
		return nil, fmt.Errorf("open: %w", err)
	}
	t.stores, t.releases = append(t.stores, opened), append(t.releases, opened.Close)
	return newClient(data, opened, uint64(len(t.stores))), nil
}

// repeat times count operations, which it numbers from zero. It returns errTimeLimit if some are left
// when the limit has passed.
func (t *suiteTrial) repeat(count uint64, limit time.Duration, op func(n uint64) error) error {
	var elapsed time.Duration
	defer func() { t.elapsed += elapsed }()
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
func (t *suiteTrial) repeating(count uint64, op func(n uint64) error) func() error {
	return func() error { return t.repeat(count, t.Limit, op) }
}

// waitUntilQuiet waits until the process has written and freed nothing for t.Quiet. It asks the engine
// nothing, so one rule holds for all, and no engine is prompted to do work that it would not do alone.
func waitUntilQuiet(dir string, quiet time.Duration) error {
	var lastWritten float64
	var lastSize int64
	start := time.Now()
	for changed := start; time.Since(changed) < quiet; time.Sleep(quiet / 20) {
		written, writtenErr := procNumber("/proc/self/io", "write_bytes")
		size, err := folderSize(dir)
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
