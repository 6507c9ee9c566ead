package clients

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startInNamespaces starts three nodes, each in a network namespace of its own, around a bridge in the test's.
func startInNamespaces(t *testing.T) (nodes []*node) {
	useOwnNetwork(t)
	shell := func(prefix []string, script string) {
		args := append(slices.Clone(prefix), "sh", "-ec", script)
		succeed(t, exec.CommandContext(t.Context(), args[0], args[1:]...))
	}
	shell(nil, "ip link add hub type bridge; ip address add 10.0.0.254/24 dev hub; ip link set hub up")
	dir := t.TempDir()
	for i, name := range []string{"a", "b", "c"} {
		holder := exec.CommandContext(t.Context(), "sleep", "infinity")
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		require.NoError(t, holder.Start())
		t.Cleanup(func() { _ = holder.Wait() }) // the test's context kills it
		n := &node{
			t: t, dir: dir, name: name, address: fmt.Sprintf("10.0.0.%d:6380", i+1), prefix: []string{"nsenter", "-n", "-t", fmt.Sprint(holder.Process.Pid)},
			flags: strings.Fields("--cluster a=10.0.0.1:7380,b=10.0.0.2:7380,c=10.0.0.3:7380 --allow-insecure-peers --allow-no-password --memtable-size 1MiB"),
		}
		shell(nil, fmt.Sprintf("ip link add name to%[1]s type veth peer name eth netns %[2]d; ip link set dev to%[1]s master hub up", name, holder.Process.Pid))
		shell(n.prefix, fmt.Sprintf("ip link set lo up; ip address add 10.0.0.%d/24 dev eth; ip link set eth up", i+1))
		nodes = append(nodes, n.start())
	}
	return nodes
}

// isolate makes the bridge drop, in silence, what n and the other nodes send each other. Clients still reach them all.
func isolate(n *node, nodes []*node) (heal func()) {
	each := func(format string) {
		for _, other := range nodes {
			for from, to := range map[*node]*node{n: other, other: n} {
				if from != to {
					args := slices.Concat(from.prefix, strings.Fields(fmt.Sprintf(format, strings.TrimSuffix(to.address, ":6380"))))
					succeed(n.t, exec.CommandContext(n.t.Context(), args[0], args[1:]...))
				}
			}
		}
	}
	each("ip neighbour replace %s dev eth lladdr 02:00:00:00:00:99 nud permanent")
	return func() { each("ip neighbour delete %s dev eth") }
}

// A counter's history has increments, whose output is nil if their outcome is unknown, and reads.
var counterModel = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, increments, output any) (bool, any) {
		n := state.(int64)
		if increments.(bool) {
			n++
		}
		return output == nil || output == n, n
	},
}

// recordCounter sends requests to random nodes, without retries.
func recordCounter(ctx context.Context, t *testing.T, nodes []*node, began time.Time) (history []porcupine.Operation) {
	var clients []*redis.Client
	for _, n := range nodes {
		clients = append(clients, redis.NewClient(&redis.Options{Addr: n.address, MaxRetries: -1, DialerRetries: 1, ReadTimeout: 6 * time.Second}))
		defer clients[len(clients)-1].Close()
	}
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		client, increments := clients[rand.IntN(len(clients))], rand.IntN(2) == 0
		if client.Ping(t.Context()).Err() != nil {
			continue
		}
		call := time.Since(began)
		n, err := client.Do(t.Context(), map[bool]string{true: "INCR", false: "GET"}[increments], "counter").Int64()
		op := porcupine.Operation{Input: increments, Call: int64(call), Output: n, Return: int64(time.Since(began))}
		if _, replied := err.(redis.Error); err != nil && increments && (!replied || strings.Contains(err.Error(), "unknown")) { //nolint:errorlint // it is not wrapped
			op.Output, op.Return, err = nil, math.MaxInt64, nil
		}
		if err == nil {
			history = append(history, op)
		}
	}
	return history
}

func TestWithOwnNetworkNoFaultLosesAWriteOrShowsAStaleOne(t *testing.T) {
	nodes := startInNamespaces(t)
	nodes[0].awaitStatus(" leader ")
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()

	histories, began := make([][]porcupine.Operation, 4), time.Now()
	for i := range histories {
		clients.Go(func() { histories[i] = recordCounter(ctx, t, nodes, began) })
	}
	// By default, go-redis spends all its time for a new connection on one frozen Sentinel. docs/cluster.md has these settings.
	impatient := failoverOptions(nodes)
	impatient.MaxRetries, impatient.ReadTimeout, impatient.DialTimeout = -1, 2*time.Second, 10*time.Second
	writers := []*writer{
		writeWithGoRedis(t, "go-redis as in the manual", impatient),
		writeWithRedisPy(t, "redis-py 7 as in the manual", nodes, condaPython, "manual"),
	}
	failover := redis.NewFailoverClient(impatient)
	defer failover.Close()
	clients.Go(func() { // enough bulk that a node which is down for a while needs a checkpoint
		for value := make([]byte, 256<<10); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			failover.Set(ctx, fmt.Sprint("bulk", rand.IntN(20)), value, 0)
		}
	})

	for _, fault := range strings.Fields("kill freeze partition kill partition kill freeze kill") {
		for _, w := range writers {
			w.awaitProgress(t)
		}
		leader := nodes[nodes[0].awaitStatus(`(\w) +leader +10`)[1][0]-'a']
		var undo func()
		switch fault {
		case "kill":
			leader.kill()
			undo = func() { leader.start() }
		case "freeze":
			require.NoError(t, leader.cmd.Process.Signal(syscall.SIGSTOP))
			undo = func() { require.NoError(t, leader.cmd.Process.Signal(syscall.SIGCONT)) }
		default:
			undo = isolate(leader, nodes)
		}
		logPauses(t, fault+" under load", writers)
		time.Sleep(rand.N(5 * time.Second))
		undo()
		leader.awaitHealth()
	}
	stop()
	clients.Wait()

	history := slices.Concat(histories...)
	require.Greater(t, len(history), 1000)
	assert.True(t, porcupine.CheckOperations(counterModel, history))
	checkWrites(t, nodes, writers)
	for _, n := range nodes {
		assert.Contains(t, n.kvcli("--db", n.name, "verify"), "No damage")
		t.Logf("%s installed %d checkpoints", n.name, strings.Count(n.log(), "installed a checkpoint"))
	}
}
