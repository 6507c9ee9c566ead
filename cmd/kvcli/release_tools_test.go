//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/test/freeport"
)

func TestWithToolsAWriterOfTheFirstReleaseCanBeFollowed(t *testing.T) {
	dir := t.TempDir()
	succeed(t, tool(t, "kvcli-f05e017", "--db", dir, "put", "0", "0"))
	follower, err := siftdb.Open(dir, &siftdb.Options{Follow: true})
	require.NoError(t, err)
	defer follower.Close()
	writer := tool(t, "kvcli-f05e017", "--db", dir, "import", "-", "--format", "csv", "--memtable-size", "64KiB")
	stdin, err := writer.StdinPipe()
	require.NoError(t, errors.Join(err, writer.Start()))
	const rows = 100_000
	seen, in := 0, bufio.NewWriter(stdin)
	requirePrefix := func() {
		count := 0
		require.NoError(t, follower.Refresh(t.Context()))
		require.NoError(t, follower.Scan(siftdb.Prefix([]byte("k")), func(key, _ []byte) error {
			if count++; string(key) != fmt.Sprintf("k%06d", count) {
				return fmt.Errorf("key %d is %s", count, key)
			}
			return nil
		}))
		require.GreaterOrEqual(t, count, seen)
		seen = count
	}
	for i := 1; i <= rows; i++ {
		if fmt.Fprintf(in, "k%06d,%050d\n", i, i); i%2000 == 0 {
			requirePrefix()
		}
	}
	require.Positive(t, seen)
	require.NoError(t, errors.Join(in.Flush(), stdin.Close(), writer.Wait()))
	requirePrefix()
	require.Equal(t, rows, seen)

	backup := filepath.Join(t.TempDir(), "backup")
	_, err = follower.Backup(t.Context(), backup)
	require.NoError(t, err)
	succeed(t, tool(t, "kvcli-f05e017", "--db", backup, "verify"))
	_, err = follower.Backup(t.Context(), backup)
	require.ErrorContains(t, err, "until this release has opened the store")
	require.ErrorIs(t, follower.Watch(t.Context(), follower.Position(), siftdb.Range{}, nil), siftdb.ErrChangesGone)
}

func TestWithToolsWritesOfTheFirstReleaseEndTheHistory(t *testing.T) {
	dir, crashed := t.TempDir(), filepath.Join(t.TempDir(), "crashed")
	first := tool(t, "kvcli-f05e017", "--db", crashed, "put", "b", "by the first release")
	db := openWriter(t, dir)
	require.NoError(t, errors.Join(db.Put([]byte("a"), nil), os.CopyFS(crashed, os.DirFS(dir)), db.Put([]byte("b"), nil)))
	succeed(t, first)

	other := openWriter(t, crashed)
	require.NotEqual(t, db.Position(), other.Position())
	require.ErrorIs(t, other.Watch(t.Context(), db.Position(), siftdb.Range{}, nil), siftdb.ErrChangesGone)
}

func TestWithToolsLargeValuesMoveOutOfAStoreOfTheFirstReleaseAndBack(t *testing.T) {
	dir, large := t.TempDir(), strings.Repeat("large", 2000)
	succeed(t, tool(t, "kvcli-f05e017", "--db", dir, "put", "a", large))
	succeed(t, tool(t, "kvcli-f05e017", "--db", dir, "compact"))
	output(t, dir, "compact")
	assert.Contains(t, output(t, dir, "stats"), "1 value file")
	refusal, err := tool(t, "kvcli-f05e017", "--db", dir, "get", "a").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(refusal), "unknown format version")

	output(t, dir, "compact", "--large-value-size", "never")
	output(t, dir, "delete", "absent", "--large-value-size", "4096")
	assert.Equal(t, large+"\n", succeed(t, tool(t, "kvcli-f05e017", "--db", dir, "get", "a")))
}

func TestWithToolsWhatTheFirstReleaseStoredOpensWholeAndTakesEachNewFeature(t *testing.T) {
	work := t.TempDir()
	shell := func(script string) string {
		cmd := tool(t, "sh", "-ec", script)
		cmd.Dir = work
		return succeed(t, cmd)
	}
	shell(`
		seq 20000 | sed 's/.*/key&,value&/' >rows.csv
		kvcli-f05e017 import rows.csv --memtable-size 64KiB
		seq 5000 | kvcli-f05e017 put large --ttl 30d
		kvcli-f05e017 delete --prefix key19
		kvcli-f05e017 export >first.jsonl
		kvcli-f05e017 bloom build rows.csv -o first.bloom

		kvcli export | cmp - first.jsonl
		kvcli --db imported import first.jsonl
		kvcli --db imported export | cmp - first.jsonl
		kvcli bloom test first.bloom rows.csv | cmp - rows.csv
		kvcli bloom build rows.csv | cmp - first.bloom

		kvcli compact --filter-kind ribbon --keep-changes 1MiB
		kvcli backup --update backup
		kvcli add visits 7 --bucket counters
		kvcli backup --update backup
		kvcli --db restored restore backup
		kvcli --db restored repair --to repaired
		kvcli --db repaired verify
		kvcli --db repaired export --to z | cmp - first.jsonl
		kvcli bloom build rows.csv --filter-kind ribbon -o ribbon.bloom`)
	assert.Equal(t, "7\n", shell("kvcli --db repaired get visits --bucket counters"))
	assert.Regexp(t, `(?is)ribbon.*1 value file|1 value file.*ribbon`, shell("kvcli stats"))
	assert.Contains(t, shell("! kvcli-f05e017 get key1"), "kvcli: unknown format version")
	assert.Contains(t, shell("! kvcli-f05e017 put key1 other"), "kvcli: unknown format version")
	assert.Contains(t, shell("! kvcli-f05e017 bloom test ribbon.bloom rows.csv"), bloom.ErrVersion.Error())
	shell(`
		kvcli compact --filter-kind bloom --large-value-size never
		kvcli delete absent-key --large-value-size 4096
		kvcli-f05e017 verify
		kvcli-f05e017 export --to z | cmp - first.jsonl`)
}

func TestWithToolsAServerFolderOfTheFirstReleaseBecomesACluster(t *testing.T) {
	ctx, dir, address := t.Context(), t.TempDir(), freeport.Address(t)
	first := tool(t, "kvcli-f05e017", "--db", filepath.Join(dir, "a"), "serve", "--listen", address)
	require.NoError(t, first.Start())
	old := connect(t, redis.Options{Addr: address})
	require.Eventually(t, func() bool { return old.Ping(ctx).Err() == nil }, time.Minute, 50*time.Millisecond)
	items := make([]any, 1000)
	for i := range items {
		items[i] = i
	}
	require.NoError(t, errors.Join(old.BFMAdd(ctx, "seen", items...).Err(), old.Expire(ctx, "seen", time.Hour).Err(), old.Set(ctx, "k", "v", 0).Err()))
	require.NoError(t, errors.Join(first.Process.Signal(syscall.SIGTERM), first.Wait()))

	a := startCluster(t, dir, []string{"a"})[0]
	peers := a.awaitStatus(`a +leader +\S+ +(\S+)`)[1]
	b := (&node{t: t, dir: dir, name: "b", address: freeport.Address(t), flags: []string{"--join", peers, "--peer-listen", freeport.Address(t)}}).start()
	a.awaitStatus(`b +follower`)
	leader, follower := connect(t, redis.Options{Addr: a.address}), connect(t, redis.Options{Addr: b.address})
	require.NoError(t, errors.Join(leader.Do(ctx, "COPY", "seen", "copied").Err(), leader.Rename(ctx, "seen", "renamed").Err(), leader.SetRange(ctx, "k", 1, "w").Err()))
	assert.Equal(t, "vw", follower.Get(ctx, "k").Val())
	for _, name := range []string{"copied", "renamed"} {
		found := follower.BFMExists(ctx, name, items...).Val()
		assert.Len(t, found, len(items))
		assert.NotContains(t, found, false)
		assert.Positive(t, follower.TTL(ctx, name).Val())
	}
}
