package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/bench"
)

func TestStatsDrawsEachLevelAndSumsTheRatesOfItsRuns(t *testing.T) {
	assert.Equal(t, `About 1,100,000 keys in 110 MiB on disk, with 1.3 MiB of filters.

level                           size  tables    entries  bits/key  false +
L0     ██                     10 MiB       2    100,000      16.0   0.050%
L6     ████████████████████  100 MiB      13  1,000,000       9.4     1.2%

An absent key is expected to cost up to 0.013 disk reads.
`, Stats(siftdb.Stats{Keys: 1_100_000, DiskBytes: 110 << 20, FilterBytes: 1_375_000, Levels: []siftdb.LevelStats{
		{Level: 0, Tables: 2, Runs: 2, Keys: 100_000, Bytes: 10 << 20, FilterBytes: 200_000, BitsPerKey: 16, PredictedRate: 0.0005},
		{Level: 6, Tables: 13, Runs: 1, Keys: 1_000_000, Bytes: 100 << 20, FilterBytes: 1_175_000, BitsPerKey: 9.4, PredictedRate: 0.012},
	}}))
}

func TestTraceShowsEachStepAndTotalsTheCost(t *testing.T) {
	assert.Equal(t, `level     table         bits/key  verdict         block from
memtable  -             -         filter said no  -
L0        000009.table  18.0      filter said no  -
L4        -             -         out of range    -
L5        000007.table  13.5      false positive  cache
L6        000003.table  9.3       found           disk

Found a value of 2.0 KiB. It cost 1 disk read and 1 cached block; filters saved 1.
`, Trace(siftdb.Trace{Found: true, ValueSize: 2048, Steps: []siftdb.Step{
		{Level: -1, Verdict: siftdb.FilterSaidNo},
		{Level: 0, Table: "000009.table", BitsPerKey: 18, Verdict: siftdb.FilterSaidNo},
		{Level: 4, Verdict: siftdb.OutOfRange},
		{Level: 5, Table: "000007.table", BitsPerKey: 13.5, Verdict: siftdb.FalsePositive, Source: siftdb.FromCache},
		{Level: 6, Table: "000003.table", BitsPerKey: 9.3, Verdict: siftdb.Found, Source: siftdb.FromDisk},
	}}))
}

func TestStatsAndTraceNameRibbonFilters(t *testing.T) {
	levels := []siftdb.LevelStats{{Level: 0, Tables: 2, RibbonTables: 2}, {Level: 6, Tables: 13, RibbonTables: 1}}
	assert.Contains(t, Stats(siftdb.Stats{Levels: levels}), "Tables with a ribbon filter: 3 of 15. New tables get bloom filters.\n")
	step := siftdb.Step{Level: 6, BitsPerKey: 9.7, FilterKind: siftdb.Ribbon, Verdict: siftdb.FilterSaidNo}
	assert.Contains(t, Trace(siftdb.Trace{Steps: []siftdb.Step{step}}), "9.7 ribbon  filter said no")
}

func TestStatsSaysHowMuchIsKeptForWatchers(t *testing.T) {
	assert.Contains(t, Stats(siftdb.Stats{DiskBytes: 4 << 20, KeptChangeBytes: 3 << 20}), "3.0 MiB is kept for watchers")
	assert.NotContains(t, Stats(siftdb.Stats{DiskBytes: 4 << 20}), "watchers")
}

func TestBenchShowsRibbonAndTheDeviceIfTheyWereMeasured(t *testing.T) {
	result := resultWith(6)
	assert.NotRegexp(t, "Ribbon|device", Bench(result))
	result.Lookups = append(result.Lookups, bench.Setup{Filter: "ribbon", Costs: []bench.Cost{{AbsentShare: 1, Reads: 0.002, DeviceLookupsPerSecond: 1_500_000}}})
	result.Lookups[0].Costs[0].DeviceLookupsPerSecond = 4000
	assert.Regexp(t, `(?s)reaches the device.*none +4,000\n.*ribbon +1,500,000\n.*left 0.00200 reads`, Bench(result))
}

// resultWith returns a result in which an absent key costs so many reads with
// no filter, and a hundredth as many with one.
func resultWith(reads float64) *bench.Result {
	var setups []bench.Setup
	for _, filter := range []string{"none", "uniform", "default"} {
		cost := bench.Cost{AbsentShare: 1, Operations: 1000, Reads: reads}
		if filter != "none" {
			cost = bench.Cost{AbsentShare: 1, Operations: 1000, Reads: reads / 100, Saved: 0.99, ObservedRate: reads / 600, PredictedRate: reads / 600}
		}
		setups = append(setups, bench.Setup{Filter: filter, BitsPerKey: 10, Costs: []bench.Cost{cost}})
	}
	return &bench.Result{Lookups: setups, Scans: setups[:2], Ranges: setups[:2], Sweep: setups}
}

func TestBenchEndsWithTheSaving(t *testing.T) {
	assert.Contains(t, Bench(resultWith(6)), "saved 99.0% of an absent key's disk reads: 0.0600 in place of 6.00 for each lookup.\n")
	assert.Contains(t, Bench(resultWith(0)), "no reads to save")
}

func TestTheReportsSetTheThreeFiltersSideBySide(t *testing.T) {
	result := resultWith(6)
	result.Ranges = resultWith(4).Scans
	result.Ranges[1].Costs[0].Saved = 0.9
	assert.Contains(t, Bench(result), "prefix filters saved 99.0% and range filters 90.0%.")
	assert.Regexp(t, `(?s)a key.*6.0000.*a prefix.*6.0000.*a range</td><td>4.0000</td><td>0.0400</td><td>90.0%`, Page(result, ""))
}

func TestASavingIsNeverRoundedUpToAll(t *testing.T) {
	assert.Equal(t, ">99.9%", saved(0.9996))
	assert.Equal(t, "100.0%", saved(1))
}
