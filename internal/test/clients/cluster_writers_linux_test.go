package clients

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"
)

// .ci/cluster installs these.
const (
	debianPython = "/usr/bin/python3"
	condaPython  = "../../../.tools/redis-py/bin/python"
	nodeModules  = "../../../.tools/ioredis/node_modules"
)

// useOwnNetwork skips a test that .ci/cluster has not started.
func useOwnNetwork(t *testing.T) {
	if os.Getenv("SIFTDB_OWN_NETWORK") == "" {
		t.Skip("run .ci/cluster, which installs clients, and gives this test a network namespace of its own")
	}
	succeed(t, exec.CommandContext(t.Context(), "ip", "link", "set", "lo", "up"))
}

func addresses(nodes []*node) []string { return failoverOptions(nodes).SentinelAddrs }

// A writer adds 0, 1, 2 and so on to the filter that has its name, through a client that finds the leader by itself.
type writer struct {
	name string
	stop func() // waits until it has stopped

	mu           sync.Mutex
	acknowledged int
	last         time.Time
	longestPause time.Duration
}

func startWriter(t *testing.T, name string, run func(context.Context, *writer)) *writer {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	w := &writer{name: name, stop: func() {
		cancel()
		running.Wait()
	}}
	running.Go(func() { run(ctx, w) })
	t.Cleanup(w.stop)
	return w
}

// writeWith starts a writer that calls add with each number until that succeeds.
func writeWith(t *testing.T, name string, add func(ctx context.Context, n int) error) *writer {
	return startWriter(t, name, func(ctx context.Context, w *writer) {
		for n := 0; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if add(ctx, n) == nil {
				w.acknowledge()
				n++
			}
		}
	})
}

func writeWithGoRedis(t *testing.T, name string, options *redis.FailoverOptions) *writer {
	client := redis.NewFailoverClient(options)
	t.Cleanup(func() { client.Close() })
	return writeWith(t, name, func(ctx context.Context, n int) error { return client.BFAdd(ctx, name, n).Err() })
}

func connectValkeyGo(t *testing.T, nodes []*node, options valkey.ClientOption) valkey.Client {
	options.InitAddress, options.Sentinel.MasterSet = addresses(nodes), "siftdb"
	client, err := valkey.NewClient(options)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// writeWithProgram starts a writer that is a script in testdata. The nodes' addresses follow its command line.
func writeWithProgram(t *testing.T, name string, nodes []*node, command ...string) *writer {
	return startWriter(t, name, func(ctx context.Context, w *writer) {
		cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], addresses(nodes))...)
		cmd.Stderr, cmd.Env = t.Output(), append(os.Environ(), "NODE_PATH="+nodeModules)
		acknowledgements, err := cmd.StdoutPipe()
		if !assert.NoError(t, err) || !assert.NoError(t, cmd.Start()) {
			return
		}
		for lines := bufio.NewScanner(acknowledgements); lines.Scan(); {
			w.acknowledge()
		}
		_ = cmd.Wait() // ctx kills it
	})
}

func writeWithRedisPy(t *testing.T, name string, nodes []*node, python, settings string) *writer {
	return writeWithProgram(t, name, nodes, python, "testdata/writer.py", name, settings)
}

func (w *writer) acknowledge() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged++
	if !w.last.IsZero() {
		w.longestPause = max(w.longestPause, time.Since(w.last))
	}
	w.last = time.Now()
}

func (w *writer) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.acknowledged
}

// awaitProgress waits for more writes, and returns the longest time without one since the last call.
func (w *writer) awaitProgress(t *testing.T) time.Duration {
	from := w.count()
	require.Eventually(t, func() bool { return w.count() > from+20 }, time.Minute, 10*time.Millisecond, "%s does not write", w.name)
	w.mu.Lock()
	defer w.mu.Unlock()
	pause := w.longestPause
	w.longestPause = 0
	return pause
}

// logPauses waits until the writers have got past an event, and prints how long that took each. .ci/cluster reads these lines.
func logPauses(t *testing.T, event string, writers []*writer) {
	for _, w := range writers {
		t.Logf("pause | %s | %s | %.2f s", event, w.name, w.awaitProgress(t).Seconds())
	}
}

// checkWrites stops the writers, and checks that each node has all that was acknowledged to them.
func checkWrites(t *testing.T, nodes []*node, writers []*writer) {
	for _, w := range writers {
		w.stop()
		items := []any{"BF.MEXISTS", w.name}
		for i := range w.count() {
			items = append(items, i)
		}
		for _, n := range nodes {
			found, err := connect(t, redis.Options{Addr: n.address}).Do(t.Context(), items...).BoolSlice()
			require.NoError(t, err)
			assert.NotContains(t, found, false, "%s has lost an item of %s", n.name, w.name)
		}
	}
}

func (n *node) kill() {
	require.NoError(n.t, n.cmd.Process.Kill())
	_ = n.cmd.Wait() // it was killed
}

// awaitHealth waits until n sees three voters that have nearly caught up.
func (n *node) awaitHealth() {
	n.awaitStatus(`\A.*\n(\w +(leader|follower) +\S+:\d+ +\S+ +\d+ +\d{1,2}\n){3}\z`)
}
