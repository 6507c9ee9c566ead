//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
)

// releases returns the short hash of each released commit, oldest first.
func releases(t *testing.T) (commits []string) {
	listed, err := os.ReadFile("../../.ci/surface/releases.txt")
	require.NoError(t, err)
	for commit := range strings.FieldsSeq(string(listed)) {
		commits = append(commits, commit[:7])
	}
	require.GreaterOrEqual(t, len(commits), 2)
	return commits
}

// forEachRelease runs test in a copy of each folder that testdata/release/write.sh has made.
func forEachRelease(t *testing.T, test func(t *testing.T)) {
	for _, commit := range releases(t)[1:] { // the first release's files are in internal/test/format and bloom
		t.Run(commit, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata/release", commit))))
			t.Chdir(dir)
			test(t)
		})
	}
}

// releasedRows returns the export of a golden store, or of its backup, which is earlier.
func releasedRows(isBackup bool) string {
	var rows strings.Builder
	for i := 1; i <= 300; i++ {
		if isBackup || i < 100 || i >= 200 && i < 300 {
			fmt.Fprintf(&rows, `{"key":"key%03d","value":"value%03[1]d"}`+"\n", i)
		}
	}
	fmt.Fprintf(&rows, `{"key":"large","value":%q}`+"\n", strings.Repeat("large", 1000))
	fmt.Fprintln(&rows, `{"key":"session","value":"alice","expires":"2999-01-01T00:00:00Z"}`)
	fmt.Fprintln(&rows, `{"key_base64":"/wA=","value_base64":"gP8="}`)
	if !isBackup {
		fmt.Fprintln(&rows, `{"key_base64":"//9iazpjb3VudGVycwABdmlzaXRz","value":"7"}`)
	}
	return rows.String()
}

func TestAReleasesStoreOpensWhole(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		assert.Regexp(t, `(?is)ribbon.*1 value file|1 value file.*ribbon`, output(t, "store", "stats"))
		for range 2 {
			assert.Equal(t, releasedRows(false), output(t, "store", "export"))
			assert.Equal(t, "value250\n", output(t, "store", "get", "key250"))
			assert.Equal(t, "10\n", output(t, "store", "scan", "--prefix", "key25", "--count"))
			assert.Equal(t, "7\n", output(t, "store", "get", "visits", "--bucket", "counters"))
			output(t, "store", "verify")
			output(t, "store", "compact")
		}
	})
}

func TestAReleasesKeptChangesCanBeWatched(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		for _, options := range []*siftdb.Options{{Follow: true}, nil} {
			db, err := siftdb.Open("store", options)
			require.NoError(t, err)
			end, kinds := db.Position(), map[siftdb.ChangeKind]int{}
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			err = db.Watch(ctx, siftdb.Position{}, siftdb.Range{}, func(at siftdb.Position, commit *siftdb.Batch) error {
				for change := range commit.All() {
					kinds[change.Kind]++
				}
				if at == end {
					stop()
				}
				return nil
			})
			stop()
			require.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, map[siftdb.ChangeKind]int{siftdb.ChangePut: 304, siftdb.ChangeDeleteRange: 1, siftdb.ChangeDelete: 1}, kinds)
			require.NoError(t, db.Close())
		}
	})
}

func TestAReleasesBackupCanBeRestoredAndUpdated(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		output(t, "restored", "restore", "backup")
		assert.Equal(t, releasedRows(true), output(t, "restored", "export"))

		output(t, "store", "put", "a", "new")
		assert.NotContains(t, output(t, "store", "backup", "--update", "backup"), "kept 0 B")
		assert.Equal(t, `{"key":"a","value":"new"}`+"\n"+releasedRows(false), output(t, "backup", "export"))
	})
}

func TestAReleasesExportCanBeImported(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		output(t, "imported", "import", "export.jsonl")
		assert.Equal(t, releasedRows(false), output(t, "imported", "export"))
	})
}

func TestAReleasesRibbonFilterHasItsKeys(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		var present, absent strings.Builder
		for i := 1; i <= 300; i++ {
			fmt.Fprintf(&present, "%03d\n", i)
			fmt.Fprintf(&absent, "absent%d\n", i)
		}
		require.NoError(t, os.WriteFile("keys", []byte(present.String()+absent.String()), 0o600))
		falsePositives, hasAll := strings.CutPrefix(output(t, "", "bloom", "test", "ribbon.bloom", "keys"), present.String())
		assert.True(t, hasAll)
		assert.Less(t, strings.Count(falsePositives, "\n"), 15)
	})
}

// A released member's Raft log has four acknowledged writes that its store lacks.
func TestRestoreKeepsTheWritesInAMembersRaftLog(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		assert.Regexp(t, `up to term \d+, entry \d+`, output(t, "restored", "restore", "member"))
		assert.Equal(t, "2\n", output(t, "restored", "get", "logged"))
		assert.NotRegexp(t, "deleted|bf:r", output(t, "restored", "scan"))
		assert.Empty(t, output(t, "restored", "put", "k", "v"))
	})
}

func TestTheLibraryOnlyReadsAReleasedMembersFolder(t *testing.T) {
	forEachRelease(t, func(t *testing.T) {
		db, err := siftdb.Open("member", nil)
		require.NoError(t, err)
		defer db.Close()
		_, err = db.Get([]byte("deleted"))
		require.NoError(t, err)
		err = db.Put([]byte("k"), []byte("v"))
		require.ErrorIs(t, err, siftdb.ErrReadOnly)
		require.ErrorContains(t, err, "member of a cluster")
		require.ErrorContains(t, db.Ingest(t.Context(), (*siftdb.Ingestion).DeleteAll), "member of a cluster")
	})
}
