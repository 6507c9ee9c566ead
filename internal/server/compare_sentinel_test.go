package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/freeport"
)

// startSentinels runs a primary, a replica and two Sentinels of Valkey, and returns one of those.
func startSentinels(t *testing.T) (sentinel *fixture) {
	primary := strings.Replace(startValkey(t).address, ":", " ", 1)
	startValkey(t).dial().expect("REPLICAOF " + primary + " => +OK")
	for range 2 {
		file := filepath.Join(t.TempDir(), "sentinel.conf")
		require.NoError(t, os.WriteFile(file, []byte("sentinel monitor siftdb "+primary+" 2\n"), 0o600))
		sentinel = startValkey(t, file, "--sentinel")
	}
	return sentinel
}

// startMembers runs a cluster of two, and returns its leader.
func startMembers(t *testing.T) (leader *fixture) {
	founders, err := cluster.ParseMembers(fmt.Sprintf("a=%s,b=%s", freeport.Address(t), freeport.Address(t)))
	require.NoError(t, err)
	members := map[*cluster.Node]string{}
	for _, founder := range founders {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		node, err := cluster.Open(cluster.Config{
			Name: founder.Name, Dir: t.TempDir(), Bootstrap: founders, ClientAddress: listener.Addr().String(),
			Network: cluster.TCP{}, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		member, err := NewMember(node, Config{})
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() { assert.NoError(t, member.Serve(ctx, listener)) })
		t.Cleanup(func() {
			stop()
			serving.Wait()
			assert.NoError(t, node.Close())
		})
		members[node] = listener.Addr().String()
	}
	require.Eventually(t, func() bool {
		for node, address := range members {
			if node.Leadership().Leading {
				leader = &fixture{t: t, address: address, connect: func() (net.Conn, error) { return net.Dial("tcp", address) }}
			}
		}
		return leader != nil
	}, time.Minute, 20*time.Millisecond)
	return leader
}

func TestSentinelRepliesMatchValkeys(t *testing.T) {
	theirs, ours := startSentinels(t), startMembers(t)

	// A description has fewer fields here, and its addresses and IDs differ.
	describe := func(f *fixture, args ...string) (fields map[string]string) {
		client := f.dial()
		require.Eventually(t, func() bool {
			reply := client.call(args...)
			if !strings.HasPrefix(reply, "*1 *") {
				return false
			}
			fields = map[string]string{}
			for pair := range slices.Chunk(strings.Split(reply, " $")[1:], 2) {
				fields[pair[0]] = pair[1]
			}
			return !strings.Contains(fields["flags"], "disconnected") && fields["runid"] != ""
		}, time.Minute, 50*time.Millisecond, args)
		return fields
	}
	for _, args := range [][]string{{"SENTINEL", "REPLICAS", "siftdb"}, {"SENTINEL", "SENTINELS", "siftdb"}, {"SENTINEL", "PRIMARIES"}} {
		want, got := describe(theirs, args...), describe(ours, args...)
		same := strings.NewReplacer(got["port"], want["port"], got["runid"], want["runid"])
		for name, value := range got {
			assert.Equal(t, want[name], same.Replace(value), "%s in %v", name, args)
		}
	}
	assert.Len(t, ours.dial().do("SENTINEL MYID"), len(theirs.dial().do("SENTINEL MYID")))

	for _, protocol := range []string{"HELLO 2", "HELLO 3"} {
		want, got := theirs.dial(), ours.dial()
		want.do(protocol)
		got.do(protocol)
		for command := range strings.SplitSeq("SENTINEL CKQUORUM siftdb,SENTINEL CKQUORUM x,SENTINEL CKQUORUM,SENTINEL PRIMARY x,"+
			"SENTINEL REPLICAS x,SENTINEL SENTINELS x,SENTINEL GET-PRIMARY-ADDR-BY-NAME x,SENTINEL MYID x,PSUBSCRIBE,PUNSUBSCRIBE,"+
			"PSUBSCRIBE +o*,PSUBSCRIBE +o*,SUBSCRIBE +odown,PING,PING x,PUNSUBSCRIBE +x,UNSUBSCRIBE,UNSUBSCRIBE,PUNSUBSCRIBE,PING", ",") {
			assert.Equal(t, want.do(command), got.do(command), "%s after %s", command, protocol)
		}
	}
}
