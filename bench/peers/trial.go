package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// jobVariable holds a child's job, as JSON. The child prints an outcome.
const jobVariable = "SIFTDB_PEERS_JOB"

// A job is one stage on one engine.
type job struct {
	Engine, Stage, Dir string
	Rows               []rowName
	settings
}

type figures map[rowName]float64

type outcome struct {
	Figures    figures
	Unfinished bool // a workload was stopped by its time limit
}

// A trial is a running job, with its open stores and its figures so far.
type trial struct {
	job
	outcome
	engine   engine
	data     *dataset
	setup    setup          // of the first store
	store    store          // the first
	opened   int            // how many stores are open
	releases []func() error // for close to call, last first
	crossing float64        // the nanoseconds that a call from Go to C takes, if the engine is in C

	latencies *hdrhistogram.Histogram // of a workload's operations
	elapsed   time.Duration           // in those operations
}

func runChild(encoded string) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	e, err := findEngine(j.Engine)
	if err != nil {
		return err
	}
	out, err := j.run(e)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(out)
}

// run returns no figures if the engine lacks something that the stage needs.
func (j job) run(e engine) (outcome, error) {
	all := slices.Concat(comparisonStages, suiteStages, limitStages)
	i := slices.IndexFunc(all, func(s stage) bool { return s.name == j.Stage })
	if i < 0 {
		return outcome{}, fmt.Errorf("no stage is named %q", j.Stage)
	}
	t := &trial{job: j, engine: e, data: newDataset(j.dataSpec), outcome: outcome{Figures: figures{}}}
	if e.crossing != nil {
		t.crossing = e.crossing()
	}
	err := t.runStage(all[i])
	if errors.Is(err, errUnsupported) {
		return outcome{}, t.close()
	}
	maps.DeleteFunc(t.Figures, func(name rowName, _ float64) bool { return !t.wants(name) })
	return t.outcome, errors.Join(err, t.close())
}

func (t *trial) runStage(s stage) error {
	if s.workload {
		return s.run(t)
	}
	start := time.Now()
	if _, err := t.open(t.data, s.setup); err != nil {
		return err
	}
	t.Figures["open"] = float64(time.Since(start))
	return s.run(t)
}

// open adds a store for the data, and returns a client of it. It fills in the settings that all
// stages share.
func (t *trial) open(data *dataset, s setup) (*client, error) {
	s.dir = filepath.Join(t.Dir, strconv.Itoa(t.opened))
	s.data, s.memtable, s.sibling = data, t.Memtable, t.store
	s.stores = max(s.stores, 1)
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return nil, err
	}
	opened, err := t.engine.open(s)
	if err != nil {
		return nil, fmt.Errorf("open: %w", err)
	}
	if t.store == nil {
		t.store, t.setup = opened, s
	}
	t.opened++
	t.releases = append(t.releases, opened.Close)
	return newClient(data, opened, uint64(t.opened)), nil
}

func (t *trial) close() (err error) {
	for _, release := range slices.Backward(t.releases) {
		err = errors.Join(err, release())
	}
	t.store, t.opened, t.releases = nil, 0, nil
	return err
}

func (t *trial) wants(name rowName) bool { return slices.Contains(t.Rows, name) }

func (t *trial) client(stream uint64) *client { return newClient(t.data, t.store, stream) }

// recordMemory notes the process's peak so far. The peak that getrusage reports would start from the
// parent process's.
func (t *trial) recordMemory(name rowName) error {
	kib, err := procNumber("/proc/self/status", "VmHWM")
	t.Figures[name] = kib * 1024
	return err
}

// recordBytes notes what the stores hold on disk, and what the process has written.
func (t *trial) recordBytes() error {
	size, sizeErr := folderSize(t.Dir)
	t.Figures["disk"] = float64(size)
	dirtied, err := bytesWritten()
	if dirtied > 0 { // an in-memory file system does not count them
		t.Figures["bytes-written"] = dirtied
	}
	return errors.Join(sizeErr, err)
}
