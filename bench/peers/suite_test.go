package main

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

func TestEveryEngineRunsEveryWorkloadThatItCan(t *testing.T) {
	operations := map[string]float64{
		"queue": 500, "queue-seek": 500, "series": 2480, "overwrite": 1500, "busy": 1500, "index": 500, "snapshot": 1000, "stores": 1000,
	}
	r, err := runTiny(t, "suite -limit=1m -rows=queue,queue-seek,series,overwrite,busy,index,snapshot,stores")
	require.NoError(t, err)

	require.Len(t, r.tables, len(operations))
	for _, s := range suiteStages {
		if s.name == "sessions" {
			continue
		}
		for _, e := range engines {
			outcomes := r.tableFor(s).outcomes[e.name]
			if !slices.Contains([]string{"siftdb", "pebble", "rocksdb"}, e.name) {
				require.Empty(t, outcomes)
				continue
			}
			f := outcomes[0].Figures
			require.InDelta(t, operations[s.name], f["operations"], 0, "%s, %s", e.name, s.name)
			for _, name := range []rowName{"throughput", "p99.9", "disk", "memory"} {
				require.Positive(t, f[name], "%s, %s, %s", e.name, s.name, name)
			}
		}
	}
}

// The waves take five seconds of the clock but little work, so the engines run at once.
func TestSessionsExpireOnEveryEngineThatCan(t *testing.T) {
	for _, name := range []string{"siftdb", "rocksdb"} {
		if !slices.Contains(engineNames(), name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := job{Engine: name, Stage: "sessions", Dir: t.TempDir(), Rows: []rowName{"operations"}, settings: tinySettings(500)}
			out, err := runner{progress: io.Discard}.spawn(t.Context(), j)
			require.NoError(t, err)
			require.True(t, out.Unfinished || out.Figures["operations"] == 500, "%+v", out)
		})
	}
}

func TestTimeLimitStopsARunAndMarksIt(t *testing.T) {
	dir := t.TempDir()
	r, err := runTiny(t, "suite -engines=siftdb,pebble -rows=queue -limit=1ns -profile "+dir)
	require.NoError(t, err)
	require.Regexp(t, `\| On disk \| [0-9.]+ MiB† \| [0-9.]+ MiB† \| – \|`, r.markdown())
	require.FileExists(t, filepath.Join(dir, "siftdb-queue-throughput.cpu.pprof"))
}

var _ suiteStore = carelessStore{}

// A carelessStore is siftdb with one shortcut.
type carelessStore struct {
	siftdbStore
	fault string
	puts  *int
}

func (c carelessStore) put(key, value []byte) error {
	if *c.puts++; c.fault == "loses a late write" && *c.puts == 2999 {
		return nil
	}
	return c.siftdbStore.put(key, value)
}

func (c carelessStore) delete(key []byte) error {
	if c.fault == "skips deletions" {
		return nil
	}
	return c.siftdbStore.delete(key)
}

func (c carelessStore) deleteRange(start, end []byte) error {
	switch c.fault {
	case "skips deletions":
		return nil
	case "deletes too much":
		end = append(bytes.Clone(end), 0)
	}
	return c.siftdbStore.deleteRange(start, end)
}

func (c carelessStore) putUntil(key, value []byte, _ time.Time) error { return c.put(key, value) }

func (c carelessStore) snapshot() (getFunc, func() error) {
	return c.getter(), func() error { return nil }
}

func (c carelessStore) scan(start, end []byte, visit func(key, value []byte) bool) error {
	switch c.fault {
	case "ignores the prefix":
		end = nil
	case "stops a scan early":
		return c.siftdbStore.scan(start, end, func(key, value []byte) bool { visit(key, value); return false })
	}
	return c.siftdbStore.scan(start, end, visit)
}

func TestSuiteCatchesWrongAnswers(t *testing.T) {
	for _, c := range []struct{ workload, fault string }{
		{"queue", "skips deletions"},
		{"queue-seek", "skips deletions"},
		{"series", "skips deletions"},
		{"series", "deletes too much"},
		{"sessions", "keeps expired keys"},
		{"overwrite", "loses a late write"},
		{"index", "ignores the prefix"},
		{"index", "stops a scan early"},
		{"snapshot", "reads the newest value"},
		{"stores", "keeps one store for all"},
	} {
		t.Run(c.workload+" "+c.fault, func(t *testing.T) {
			j := job{Dir: t.TempDir(), Stage: c.workload, settings: tinySettings(1000)}
			_, err := j.run(engine{open: func(s setup) (store, error) {
				if s.sibling != nil {
					return unclosedStore{s.sibling}, nil
				}
				opened, err := openSiftdb(s, siftdb.Options{})
				return carelessStore{opened, c.fault, new(int)}, err
			}})
			require.ErrorIs(t, err, errWrongAnswer)
		})
	}
}

type unclosedStore struct{ store }

func (unclosedStore) Close() error { return nil }
