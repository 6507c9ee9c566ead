//go:build linux

package main

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func runTinySuite(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	args = append([]string{"-sizes=1000", "-memtable=65536", "-quiet=0", "-dir", t.TempDir()}, args...)
	err := runSuite(t.Context(), args, &out, io.Discard)
	return out.String(), err
}

func TestEveryEngineRunsEveryWorkloadThatItCan(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	operations := map[string]float64{
		"queue": 500, "queue-seek": 500, "series": 2480, "overwrite": 1500, "busy": 1500, "index": 500, "snapshot": 1000, "stores": 1000,
	}
	saved := filepath.Join(t.TempDir(), "suite.json")
	args := []string{"-sizes=500", "-limit=1m", "-workloads=queue,queue-seek,series,overwrite,busy,index,snapshot,stores"}
	table, err := runTinySuite(t, append(args, "-json", saved)...)
	require.NoError(t, err)

	r, err := readJSON[suiteResults](saved)
	require.NoError(t, err)
	require.Len(t, r.Cases, len(operations))
	for _, sc := range r.Cases {
		for _, e := range engines {
			c := sc.Columns.named(e.name)
			if e.ribbon || sc.Workload == "series" && (e.name == "badger" || e.name == "goleveldb") {
				require.Nil(t, c)
				continue
			}
			f := c.Rounds[0].Figures
			require.InDelta(t, operations[sc.Workload], f[rowOperations], 0, "%s, %s", e.name, sc.Workload)
			for _, name := range []rowName{rowThroughput, rowTail, rowDisk, rowMemory} {
				require.Positive(t, f[name], "%s, %s, %s", e.name, sc.Workload, name)
			}
		}
	}

	again, err := runTinySuite(t, "-engines=", "-reuse", saved)
	require.NoError(t, err)
	require.Equal(t, table, again)
	_, err = runTinySuite(t, append(args, "-reuse", saved, "-sizes=2000")...)
	require.ErrorContains(t, err, "has no run of")
}

// The waves take five seconds of the clock but little work, so the engines run at once.
func TestSessionsExpireOnEveryEngineThatCan(t *testing.T) {
	errs := make(chan error)
	able := slices.DeleteFunc(slices.Clone(engines), func(e engine) bool { return !findWorkload("sessions").runsOn(e) })
	require.GreaterOrEqual(t, len(able), 2)
	outcomes := make([]outcome, len(able))
	for i, e := range able {
		j := suiteJob{Workload: "sessions", Size: 500, Memtable: 64 << 10, Limit: 5 * time.Second}
		flags := &commonFlags{dir: t.TempDir()}
		go func() {
			var err error
			outcomes[i], err = j.spawn(t.Context(), flags, e.name)
			errs <- err
		}()
	}
	for range able {
		require.NoError(t, <-errs)
	}
	for _, out := range outcomes {
		require.True(t, out.Unfinished || out.Figures[rowOperations] == 500, "%+v", out)
	}
}

func TestTimeLimitStopsARunAndMarksIt(t *testing.T) {
	dir := t.TempDir()
	table, err := runTinySuite(t, "-engines=siftdb,goleveldb", "-workloads=queue", "-limit=1ns", "-cpuprofile", dir)
	require.NoError(t, err)
	require.Regexp(t, `\| MiB on disk \| [0-9.]+† \| [0-9.]+† \| – \|`, table)
	require.FileExists(t, filepath.Join(dir, "siftdb-queue-1000.cpu.pprof"))
}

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

func (c carelessStore) snapshot() (getFunc, func() error, error) {
	return c.getter(), func() error { return nil }, nil
}

func (c carelessStore) scanPrefix(prefix []byte, visit func(key, value []byte) bool) error {
	if c.fault == "ignores the prefix" {
		return c.scan(prefix, visit)
	}
	return c.siftdbStore.scanPrefix(prefix, func(key, value []byte) bool { visit(key, value); return false })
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
			j := job{Dir: t.TempDir(), Suite: &suiteJob{Workload: c.workload, Size: 1000, Memtable: 1 << 20, Limit: 9 * time.Second}}
			_, err := j.run(engine{open: func(s setup) (store, error) {
				if s.sibling != nil {
					return unclosedStore{s.sibling}, nil
				}
				opened, err := openSiftdb(s, nil)
				inner, _ := opened.(siftdbStore)
				return carelessStore{inner, c.fault, new(int)}, err
			}})
			require.ErrorIs(t, err, errWrongAnswer)
		})
	}
}

type unclosedStore struct{ store }

func (unclosedStore) Close() error { return nil }

func TestSuiteTableComparesOnlyEqualWork(t *testing.T) {
	run := func(name string, throughput, written float64, unfinished bool) *column {
		f := figures{rowThroughput: throughput, rowBytesWritten: written * (1 << 20)}
		return &column{Name: name, Rounds: []outcome{{Figures: f, Unfinished: unfinished}}}
	}
	r := suiteResults{Cases: []*suiteCase{
		{suiteJob{Workload: "queue", Size: 1000}, columns{run(subject, 300e3, 4, false), run("a", 100e3, 6, false), run("b", 50e3, 2, false)}},
		{suiteJob{Workload: "queue", Size: 10000}, columns{run(subject, 90e3, 40, false), run("a", 20e3, 80, false), run("b", 1e3, 1, true)}},
		{suiteJob{Workload: "index", Size: 1000}, columns{run(subject, 1e3, 1, true), run("a", 2e3, 5, false)}},
	}}
	table := r.markdown()
	for _, want := range []string{
		"| Job queue | 1,000 operations/s | 300 / 90.0 | 100 / 20.0 | 50.0 / 1.00† | 3.00× a / 4.50× a |\n",
		"|  | MiB written | 4.00 / 40.0 | 6.00 / 80.0 | 2.00 / 1.00† | 0.50× b / 2.00× a‡ |\n",
		"|  | Growth of an operation's time | 3.34× | 5.00× | – |  |\n",
		"| Index | 1,000 operations/s | 1.00† | 2.00 | – | 0.50× a† |\n",
		"|  | MiB written | 1.00† | 5.00 | – | – |\n",
	} {
		require.Contains(t, table, want)
	}
}

func TestBadSuiteFlagsAreNamed(t *testing.T) {
	for flag, want := range map[string]string{
		"-workloads=mail": `no workload is named "mail"`,
		"-workloads=":     "names none",
		"-sizes=3":        "-sizes",
		"-sizes=many":     "-sizes",
		"-memtable=1":     "-memtable",
		"-limit=-1s":      "-limit",
	} {
		_, err := runTinySuite(t, flag)
		require.ErrorContains(t, err, want)
	}
}
