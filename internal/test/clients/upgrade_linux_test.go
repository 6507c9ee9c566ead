package clients

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/freeport"
)

// stop ends a node as a service manager does.
func (n *node) stop() {
	require.NoError(n.t, n.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(n.t, n.cmd.Wait())
}

// writeKeys starts a writer that sets the key NAME:N to N.
func writeKeys(t *testing.T, name string, client *redis.Client) *writer {
	return writeWith(t, name, func(ctx context.Context, n int) error { return client.Set(ctx, fmt.Sprint(name, ":", n), n, 0).Err() })
}

// requireKeys checks that n has all that was acknowledged so far to a writer from writeKeys.
func (n *node) requireKeys(w *writer) {
	var keys []string
	var want []any
	for i := range w.count() {
		keys, want = append(keys, fmt.Sprint(w.name, ":", i)), append(want, strconv.Itoa(i))
	}
	require.Equal(n.t, want, n.read(keys...), "the keys of %s on %s", w.name, n.name)
}

// read returns the first result that n gives for these keys. It may give none during an election.
func (n *node) read(keys ...string) (values []any) {
	client := connect(n.t, redis.Options{Addr: n.address})
	require.EventuallyWithT(n.t, func(t *assert.CollectT) {
		var err error
		values, err = client.MGet(n.t.Context(), keys...).Result()
		assert.NoError(t, err)
	}, time.Minute, 10*time.Millisecond)
	return values
}

func TestWithToolsAClusterOfAReleaseUpgradesOneNodeAtATimeUnderLoad(t *testing.T) {
	nodes := newCluster(t, t.TempDir(), []string{"a", "b", "c"}, "--memtable-size", "64KiB")
	for _, n := range nodes {
		n.program = releasedKvcli(t, "f894f60")
		n.start()
	}
	nodes[0].awaitHealth()
	client := redis.NewFailoverClient(failoverOptions(nodes))
	t.Cleanup(func() { client.Close() })
	keyWriters := []*writer{writeKeys(t, "x", client), writeKeys(t, "y", client), writeKeys(t, "z", client)}
	filterWriter := writeWithGoRedis(t, "filter", failoverOptions(nodes))

	// Before it proposes a value of this size, an upgraded leader asks the others for room, which the release does not understand.
	large := strings.Repeat("v", 2<<20)
	requireService := func() {
		key := rand.Text()
		require.Eventually(t, func() bool { return client.Set(t.Context(), key, large, 0).Err() == nil }, time.Minute, 10*time.Millisecond)
		filterWriter.awaitProgress(t)
		for _, w := range keyWriters {
			w.awaitProgress(t)
			for _, n := range nodes {
				n.requireKeys(w)
			}
		}
		for _, n := range nodes {
			require.True(t, n.read(key)[0] == large, "the large value on %s", n.name)
		}
	}
	for _, n := range nodes {
		n.takeLead()
		requireService()
		n.stop()
		keyWriters[0].awaitProgress(t) // so that it has to catch up
		n.program = ""
		n.start().awaitHealth()
		requireService()
		n.takeLead()
		requireService()
	}

	for _, w := range keyWriters {
		w.stop()
		for _, n := range nodes {
			n.requireKeys(w)
		}
	}
	checkWrites(t, nodes, []*writer{filterWriter})
	for _, n := range nodes {
		n.stop()
		assert.Contains(t, n.kvcli("--db", n.name, "verify"), "No damage")
	}
}

// An upgraded node that is far behind needs this.
func TestWithToolsANodeInstallsTheCheckpointOfARelease(t *testing.T) {
	dir, peers := t.TempDir(), freeport.Address(t)
	a := &node{t: t, dir: dir, name: "a", address: freeport.Address(t), flags: []string{"--cluster", "a=" + peers, "--memtable-size", "64KiB"}}
	a.program = releasedKvcli(t, "f894f60")
	a.start().awaitStatus(`a +leader`)
	w := writeKeys(t, "x", connect(t, redis.Options{Addr: a.address}))
	w.awaitProgress(t)

	b := &node{t: t, dir: dir, name: "b", address: freeport.Address(t), flags: []string{"--join", peers, "--peer-listen", freeport.Address(t)}}
	b.start().awaitStatus(`b +follower`)
	assert.Contains(t, b.log(), "installed a checkpoint")
	b.requireKeys(w)
}
