//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// forEachReleasedKvcli runs test for each release, with the name of that release's kvcli.
func forEachReleasedKvcli(t *testing.T, test func(t *testing.T, released string)) {
	for _, commit := range releases(t) {
		t.Run(commit, func(t *testing.T) { test(t, "kvcli-"+commit) })
	}
}

func TestWithToolsWhatAReleaseStoredOpensWholeAndTakesEachNewFeature(t *testing.T) {
	forEachReleasedKvcli(t, func(t *testing.T, released string) {
		work := t.TempDir()
		shell := func(script string) string {
			cmd := tool(t, "sh", "-ec", script)
			cmd.Dir, cmd.Env = work, append(os.Environ(), "released="+released)
			return succeed(t, cmd)
		}
		shell(`
			seq 20000 | sed 's/.*/key&,value&/' >rows.csv
			$released import rows.csv --memtable-size 64KiB
			seq 5000 | $released put large --ttl 30d
			$released delete --prefix key19
			$released export >old.jsonl
			$released backup old-backup
			$released bloom build rows.csv -o old.bloom

			kvcli export | cmp - old.jsonl
			$released export | cmp - old.jsonl
			kvcli --db old-restored restore old-backup
			kvcli --db old-restored export | cmp - old.jsonl
			kvcli --db imported import old.jsonl
			kvcli --db imported export | cmp - old.jsonl
			kvcli bloom test old.bloom rows.csv | cmp - rows.csv
			kvcli bloom build rows.csv | cmp - old.bloom

			kvcli compact --filter-kind ribbon --keep-changes 1MiB
			kvcli backup --update backup
			kvcli add visits 7 --bucket counters
			kvcli backup --update backup
			kvcli --db restored restore backup
			kvcli --db restored repair --to repaired
			kvcli --db repaired verify
			kvcli --db repaired export --to z | cmp - old.jsonl`)
		assert.Equal(t, "7\n", shell("kvcli --db repaired get visits --bucket counters"))
		assert.Regexp(t, `(?is)ribbon.*1 value file|1 value file.*ribbon`, shell("kvcli stats"))
	})
}

func TestWithToolsTheFirstTwoReleasesRefuseALaterStoreAndLeaveItAlone(t *testing.T) {
	dir := t.TempDir()
	output(t, dir, "put", "key", "value")
	checksums := func() string { return succeed(t, tool(t, "sh", "-c", `cksum "$0"/*`, dir)) }
	before := checksums()
	for _, commit := range releases(t)[:2] {
		for _, args := range [][]string{{"get", "key", "--db", dir}, {"put", "key", "other", "--db", dir}} {
			refusal, err := tool(t, "kvcli-"+commit, args...).CombinedOutput()
			require.Error(t, err)
			assert.Contains(t, string(refusal), "unknown format version")
		}
	}
	assert.Equal(t, before, checksums())
}
