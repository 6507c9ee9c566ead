package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func enginesNamed(names ...string) (named []engine) {
	for _, name := range names {
		named = append(named, engine{name: name, btree: name == "tree"})
	}
	return named
}

func exampleResults() *results {
	return &results{
		engines: enginesNamed(subject, "go", "c", "siftdb-ribbon", "tree"),
		tables: []*table{{
			rows: comparisonStages[1].rows,
			outcomes: map[string][]outcome{
				subject: {
					{Figures: figures{"absent": 9000, "hot": 400, "memory": 100 << 20, "readers": 1.9, "wasted": 0, "runs": 1}},
					{Figures: figures{"absent": 100}},
					{Figures: figures{"absent": 200}},
				},
				"go": {{Figures: figures{"absent": 4000, "hot": 1199, "memory": 150 << 20, "wasted": 0, "runs": 3}}},
				"c":  {{Figures: figures{"absent": 2000, "hot": 5000, "memory": 50 << 20, "readers": 1}}},
			},
		}},
	}
}

func TestTableComparesMediansWithTheBestPeer(t *testing.T) {
	table := exampleResults().markdown()
	for _, want := range []string{
		"| Work | siftdb | go | c | Against the best LSM |\n|---|--:|--:|--:|--:|\n",
		"| Get, absent key | 200 ns | 4 µs | 2 µs | 10.00× c |\n",
		"| 400 ns | 1.2 µs | 5 µs | 2.99× go |\n",
		"| 100 MiB | 150 MiB | 50.0 MiB | 0.50× c |\n",
		"| 0.0000 | 0.0000 | – | 1.00× go |\n",
		"| 1.90× | – | 1.00× | 1.90× c |\n",
		"| Full scan, per key | – | – | – | – |\n",
		"| Sorted runs | 1 | 3 | – | – |\n",
	} {
		require.Contains(t, table, want)
	}
}

func TestBTreesHaveARatioOfTheirOwnAndOtherSetupsAreNoPeers(t *testing.T) {
	r := exampleResults()
	for name, absent := range map[string]float64{"siftdb-ribbon": 100, "tree": 800} {
		r.tables[0].outcomes[name] = []outcome{{Figures: figures{"absent": absent}}}
	}
	require.Contains(t, r.markdown(), "| 2 µs | 100 ns | 800 ns | 10.00× c | 4.00× tree |\n")
}

func TestSuiteComparesOnlyEqualWork(t *testing.T) {
	run := func(throughput, written float64, unfinished bool) []outcome {
		return []outcome{{figures{"throughput": throughput, "bytes-written": written * (1 << 20)}, unfinished}}
	}
	r := results{engines: enginesNamed(subject, "a", "b")}
	add := func(title string, ours, a, b []outcome) {
		outcomes := map[string][]outcome{subject: ours, "a": a, "b": b}
		r.tables = append(r.tables, &table{title, true, suiteStages[0].rows, outcomes})
	}
	add("Queue", run(300e3, 4, false), run(100e3, 6, false), run(50e3, 2, false))
	add("Series", run(90e3, 40, false), run(20e3, 80, false), run(1e3, 1, true))
	add("Index", run(1e3, 1, true), run(2e3, 5, false), nil)
	for _, want := range []string{
		"| 1,000 operations/s | 90.0 | 20.0 | 1.00† | 4.50× a |\n",
		"| Workload | 1,000 operations/s | 99.9th percentile | Written | On disk | Memory |\n",
		"| Queue | 300 (3.00× a) | – (–) | 4.00 MiB (0.50× b) | – (–) | – (–) |\n",
		"| Series | 90.0 (4.50× a) | – (–) | 40.0 MiB (–) | – (–) | – (–) |\n",
		"| Index | 1.00† (0.50× a†) | – (–) | 1.00 MiB† (–) |",
	} {
		require.Contains(t, r.markdown(), want)
	}
}

func TestPlotNamesEachRatio(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ratios.svg")
	require.NoError(t, exampleResults().plotRatios(path))
	svg, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(svg), "Get, absent key: 10.00×")
	require.Contains(t, string(svg), "Peak memory of reading: 0.50×")
	require.NotContains(t, string(svg), "Full scan")
}
