package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary serve as the harness's child.
func TestMain(m *testing.M) {
	if _, isChild := os.LookupEnv(jobVariable); isChild {
		main()
		return
	}
	m.Run()
}

func tinySettings(keys uint64) settings {
	return settings{dataSpec: dataSpec{Keys: keys, ValueSize: 100}, Memtable: 1 << 20, Duration: time.Millisecond, Limit: 9 * time.Second}
}

// runTiny runs a command line at a small size.
func runTiny(t *testing.T, line string) (*results, error) {
	t.Setenv("GORACE", "atexit_sleep_ms=0") // or under -race each child lingers for a second
	command, flags, _ := strings.Cut(line, "-")
	c, err := parseFlags(strings.Fields(command + " -keys=500 -time=2ms -passes=1 -" + flags))
	if err != nil {
		return nil, err
	}
	c.Quiet = 0
	if c.stages[0].workload {
		c.Memtable = 64 << 10
	}
	return runner{c, t.TempDir(), io.Discard}.run(t.Context())
}

func TestEveryEngineGivesEveryFigureThatItCan(t *testing.T) {
	var all []string
	for _, s := range comparisonStages {
		all = append(all, s.name)
	}
	r, err := runTiny(t, "-rows "+strings.Join(all, ","))
	require.NoError(t, err)

	const ofDevice = "wasted device-absent device-present"
	lacks := map[string]string{
		"pebble":           "put-written",
		"badger":           ofDevice,
		"goleveldb":        "large-keys",
		"bbolt":            ofDevice + " large-keys put put-written slowest",
		"lmdb":             ofDevice + " large-keys",
		"siftdb-encrypted": "put-written",
		"siftdb-ranges":    "put-written",
		"siftdb-ribbon":    "put-written",
	}
	for _, e := range engines {
		for _, s := range comparisonStages {
			for _, name := range s.rowNames() {
				if !e.runs(s) || name == "bytes-written" { // which a temporary folder in memory does not count
					continue
				}
				_, ok := r.tableFor(s).median(e.name, name)
				lacking := slices.Contains(strings.Fields(lacks[e.name]), string(name))
				if s.name == "ingest" {
					lacking = !slices.Contains([]string{"siftdb", "siftdb-loader", "pebble"}, e.name)
				}
				require.Equal(t, !lacking, ok, "%s, %s", e.name, name)
			}
		}
	}
}

func TestOtherDataRunsAndIsProfiled(t *testing.T) {
	dir := t.TempDir()
	r, err := runTiny(t, "-engines="+engines[len(engines)-1].name+",siftdb -rows=reads/scan,reads/empty,hot -shape=prefixed -order=sorted -value=1024 -profile "+dir)
	require.NoError(t, err)
	table := r.markdown()
	require.Contains(t, table, "500 prefixed keys, loaded in sorted order; values of 1024 bytes")
	require.NotContains(t, table, "absent")
	require.NotContains(t, table, "Equal memory")
	require.FileExists(t, filepath.Join(dir, "siftdb-reads-hot.cpu.pprof"))
	require.FileExists(t, filepath.Join(dir, "siftdb-reads-scan.mutex.pprof"))
}

func TestReadsArePlottedAgainstTheMemoryOfEachLimit(t *testing.T) {
	r, err := runTiny(t, "memory -rows=16,32")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "memory.svg")
	require.NoError(t, r.plotLimits(path))
	svg, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, e := range engines {
		require.Equal(t, e.takesLimit, strings.Contains(string(svg), ">"+e.name+", absent key"), e.name)
		require.Equal(t, e.takesLimit, len(r.againstMemory(e, limitRows[0])) == 2, e.name)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"-engines=bolt":    `no engine is named "bolt"`,
		"-engines=":        `no engine is named ""`,
		"-rows=seek,fast":  `no stage or row is named "fast"`,
		"-rows=equal/hot":  `no stage or row is named "equal/hot"`,
		"suite -rows=seek": `no stage or row is named "seek"`,
		"-keys=3":          "-keys",
		"-value=1":         "-value",
		"-shape=round":     "-shape",
		"-passes=0":        "-passes",
		"suite -limit=-1s": "-limit",
	} {
		_, err := runTiny(t, line)
		require.ErrorContains(t, err, want)
	}
}

func TestReadCallsAreCountedOnce(t *testing.T) {
	file, err := os.Open("go.mod")
	require.NoError(t, err)
	defer file.Close()
	tr := &trial{
		job:     job{Rows: []rowName{"wasted"}, settings: tinySettings(100)},
		outcome: outcome{Figures: figures{}},
		store:   twoReadStore{file: file},
	}
	tr.data = newDataset(tr.dataSpec)
	require.NoError(t, tr.countWastedReads())
	require.InDelta(t, 2, tr.Figures["wasted"], 1e-9)
}

// A twoReadStore wastes two reads on every lookup.
type twoReadStore struct {
	store
	file *os.File
}

func (s twoReadStore) getter() getFunc {
	return func([]byte, func([]byte)) error {
		return repeat(2, func() error {
			_, err := s.file.ReadAt(make([]byte, 1), 0)
			return err
		})
	}
}
