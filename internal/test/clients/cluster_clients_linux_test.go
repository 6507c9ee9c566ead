package clients

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"
)

func (n *node) takeLead() {
	require.Eventually(n.t, func() bool {
		return strings.Contains(n.kvcli("cluster", "--server", n.address, "lead", n.name), "is the leader")
	}, time.Minute, 100*time.Millisecond)
}

// Each node is killed once as the leader, so each client also loses the node that it uses as its Sentinel.
func TestWithOwnNetworkClientsWithDefaultSettingsFollowTheLeader(t *testing.T) {
	useOwnNetwork(t)
	nodes := startCluster(t, t.TempDir(), []string{"a", "b", "c"})
	nodes[0].awaitHealth()
	nodes[2].takeLead()
	client := connectValkeyGo(t, nodes, valkey.ClientOption{})
	writers := []*writer{
		writeWithGoRedis(t, "go-redis", failoverOptions(nodes)),
		writeWith(t, "valkey-go", func(ctx context.Context, n int) error {
			return client.Do(ctx, client.B().BfAdd().Key("valkey-go").Item(strconv.Itoa(n)).Build()).Error()
		}),
		writeWithProgram(t, "ioredis", nodes, "node", "testdata/writer.cjs", "ioredis"),
		writeWithRedisPy(t, "redis-py of Debian", nodes, debianPython, "default"),
		writeWithRedisPy(t, "redis-py 7", nodes, condaPython, "default"),
		writeWithRedisPy(t, "redis-py 7 as in the manual", nodes, condaPython, "manual"),
	}
	settle := func() {
		for _, w := range writers {
			w.awaitProgress(t)
		}
	}
	for _, n := range nodes {
		// A handover to the node that leads already would measure nothing.
		if leader := n.awaitStatus(`\n(\w) +leader`)[1]; leader != n.name {
			settle()
			n.takeLead()
			logPauses(t, "handover", writers)
		}
		settle()
		n.kill()
		logPauses(t, "kill", writers)
		n.start().awaitHealth()
	}
	checkWrites(t, nodes, writers)
}

func TestWithOwnNetworkValkeyGoLeavesAReplicaThatIsKilled(t *testing.T) {
	useOwnNetwork(t)
	nodes := startCluster(t, t.TempDir(), []string{"a", "b", "c"})
	nodes[0].awaitHealth()
	nodes[0].takeLead()
	client := connectValkeyGo(t, nodes, valkey.ClientOption{ReplicaOnly: true})
	readers := []*writer{writeWith(t, "valkey-go reading from replicas", func(ctx context.Context, _ int) error {
		return client.Do(ctx, client.B().Exists().Key("k").Build()).Error()
	})}
	for _, replica := range nodes[1:] {
		readers[0].awaitProgress(t)
		replica.kill()
		logPauses(t, "kill of a replica", readers)
		replica.start().awaitHealth()
	}
}
