//go:build unix

package clients

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/freeport"
)

// releasedKvcli returns the path of a release's kvcli, which .ci/tools builds.
func releasedKvcli(t *testing.T, commit string) string {
	dir := os.Getenv("SIFTDB_TOOLS")
	if dir == "" {
		t.Skip("run .ci/tools")
	}
	return filepath.Join(dir, "kvcli-"+commit)
}

func TestWithToolsAServerFolderOfTheFirstReleaseBecomesACluster(t *testing.T) {
	ctx, dir, address := t.Context(), t.TempDir(), freeport.Address(t)
	first := exec.CommandContext(ctx, releasedKvcli(t, "f05e017"), "--db", filepath.Join(dir, "a"), "serve", "--listen", address)
	require.NoError(t, first.Start())
	old := connect(t, redis.Options{Addr: address})
	require.Eventually(t, func() bool { return old.Ping(ctx).Err() == nil }, time.Minute, 50*time.Millisecond)
	items := make([]any, 1000)
	for i := range items {
		items[i] = i
	}
	require.NoError(t, errors.Join(old.BFMAdd(ctx, "seen", items...).Err(), old.Expire(ctx, "seen", time.Hour).Err(), old.Set(ctx, "k", "v", 0).Err()))
	require.NoError(t, errors.Join(first.Process.Signal(syscall.SIGTERM), first.Wait()))

	peers := freeport.Address(t)
	succeed(t, kvcliIn(t, dir, "--db", "a", "cluster", "init", "--node", "a", "--peer-listen", peers))
	a := (&node{t: t, dir: dir, name: "a", address: freeport.Address(t)}).start()
	a.awaitStatus(`a +leader`)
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

func TestAReleasesMemberAppliesTheRestOfItsRaftLog(t *testing.T) {
	folders, err := filepath.Glob("../../../cmd/kvcli/testdata/release/*/member")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		a := &node{t: t, dir: t.TempDir(), name: "a", address: freeport.Address(t), flags: []string{"--peer-listen", "127.0.0.1:0"}}
		require.NoError(t, os.CopyFS(filepath.Join(a.dir, "a"), os.DirFS(folder)))
		require.Equal(t, "applied\ndeleted\n", a.kvcli("--db", "a", "scan", "--keys", "--to", "s"))
		a.start().awaitStatus(`a +leader`)

		ctx, client := t.Context(), connect(t, redis.Options{Addr: a.address})
		assert.Equal(t, []any{"1", nil, "2", "3"}, client.MGet(ctx, "applied", "deleted", "logged", "expiring").Val())
		expiry, err := client.Do(ctx, "PEXPIRETIME", "expiring").Int64()
		require.NoError(t, errors.Join(err, client.Set(ctx, "new", 4, 0).Err()))
		assert.Equal(t, time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), expiry)
		assert.Equal(t, []bool{true, true, false}, client.BFMExists(ctx, "seen", "applied", "logged", "absent").Val())
	}
}
