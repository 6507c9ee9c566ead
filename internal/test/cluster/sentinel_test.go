package cluster

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANodeThatStopsLeadingClosesTheConnectionsThatWroteToIt(t *testing.T) {
	for how, depose := range map[string]func(w *world, leader, next string){
		"handover":  func(w *world, leader, next string) { require.NoError(w.t, w.process(leader).node.Lead(next)) },
		"partition": func(w *world, leader, _ string) { w.network.isolate([]string{leader}, w.names()) },
	} {
		inWorld(t, 0, func(t *testing.T, w *world) {
			leader, followers := w.bootstrap("a", "b", "c")
			writer, reader, idle := w.dial(leader), w.dial(leader), w.dial(leader)
			writer.expect("SET k v => .OK")
			reader.expect("GET k => v")
			began := time.Now()
			depose(w, leader, followers[0])
			assert.Equal(t, closed, writer.read(), how)
			assert.Less(t, time.Since(began), 2*time.Second, how)
			reader.expect("PING => .PONG")

			// A client that has not written yet is sent away at its first attempt, unless it has never known the node as the leader.
			idle.expect("SET k w => -(READONLY|CLUSTERDOWN) .*\n PING => closed")
			w.dial(leader).expect("SET k w => -(READONLY|CLUSTERDOWN) .*\n PING => .PONG")
		})
	}
}

func TestSentinelSaysWhichReplicasAreDown(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		time.Sleep(time.Second)
		c, byName, byPattern := w.dial(leader), w.dial(leader), w.dial(followers[1])
		byName.do("SUBSCRIBE +sdown", "SUBSCRIBE -sdown")
		byPattern.do("HELLO 3", "PSUBSCRIBE ?sdown")
		expectEvent := func(channel string) {
			text := fmt.Sprintf("%s slave %[2]s:6380 %[2]s 6380 @ siftdb %s 6380", channel, followers[0], leader)
			assert.Equal(t, "*3 message "+text, byName.read())
			assert.Equal(t, ">4 pmessage ?sdown "+text, byPattern.read())
		}
		assert.NotContains(t, c.do("SENTINEL REPLICAS siftdb"), "down")

		stopped := w.kill(followers[0])
		expectEvent("+sdown")
		c.expect(`SENTINEL REPLICAS siftdb => .*name ` + followers[0] + `:6380 [^*]* flags s_down,slave,disconnected s-down-time \d+.*
			SENTINEL REPLICAS siftdb => .*name ` + followers[1] + `:6380 [^*]* flags slave( \*.*)?
			SENTINEL CKQUORUM siftdb => \+OK 2 usable Sentinels\. .*`)

		w.start(stopped)
		expectEvent("-sdown")
		assert.NotContains(t, c.do("SENTINEL REPLICAS siftdb"), "down")

		w.network.isolate([]string{leader}, w.names())
		time.Sleep(3 * time.Second)
		c.expect(`SENTINEL CKQUORUM siftdb => -NOQUORUM 1 usable Sentinels\. .*`)
	})
}

func TestSentinelAnnouncesAHandoverAndARemoval(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		time.Sleep(time.Second)
		next, subscriber := followers[0], w.dial(followers[0])
		subscriber.expect(`PSUBSCRIBE * => \*3 psubscribe \* :1`)
		require.NoError(t, w.process(leader).node.Lead(next))
		assert.Equal(t, fmt.Sprintf("*4 pmessage * +switch-master siftdb %s 6380 %s 6380", leader, next), subscriber.read())
		old := fmt.Sprintf(" slave %[1]s:6380 %[1]s 6380 @ siftdb %s 6380", leader, next)
		assert.Equal(t, "*4 pmessage * +slave"+old, subscriber.read())

		w.kill(leader)
		require.NoError(t, w.process(next).node.Remove(leader))
		assert.Equal(t, "*4 pmessage * +sdown"+old, subscriber.read())
	})
}

func TestNoMessageFollowsTheEndOfTheLastSubscription(t *testing.T) {
	for _, end := range []string{"UNSUBSCRIBE", "RESET"} {
		inWorld(t, 0, func(t *testing.T, w *world) {
			w.limits.UnreadBytes = 1 << 10
			leader, followers := w.bootstrap("a", "b", "c")
			time.Sleep(time.Second)
			c, witness := w.dial(leader), w.dial(leader)
			c.do("SUBSCRIBE +sdown")
			witness.do("SUBSCRIBE +sdown")

			// The first command has so many replies that the second waits until the client reads them.
			const names = 4000
			_, err := fmt.Fprintf(c.conn, "UNSUBSCRIBE%s\r\n%s\r\n", strings.Repeat(" x", names), end)
			require.NoError(t, err)
			w.kill(followers[0])
			assert.Contains(t, witness.read(), "message +sdown")
			for range names + 1 {
				c.read()
			}
			c.expect("PING => .PONG")
		})
	}
}

func TestSentinelHasValkeysNewerCommands(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		c := w.dial(followers[0])
		c.expect(`SENTINEL GET-PRIMARY-ADDR-BY-NAME siftdb => \*2 ` + leader + ` 6380
			SENTINEL PRIMARIES => \*1 \*18 name siftdb ip ` + leader + ` .*
			SENTINEL PRIMARY siftdb => \*18 name siftdb ip ` + leader + ` .*
			SENTINEL MYID => [0-9a-f]{40}
			PSUBSCRIBE __keyspace@0__:* => -ERR unknown command .*publish or subscribe.*`)
		assert.Contains(t, w.dial(leader).do("SENTINEL SENTINELS siftdb"), "name "+c.do("SENTINEL MYID")+" ip "+followers[0])
	})
}

func TestSubscriptionsCountAsAClientsMemory(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, _ := w.bootstrap("a", "b", "c")
		c := w.dial(leader)
		held := func(commands ...string) (bytes int) {
			for _, command := range commands {
				c.do(command)
			}
			synctest.Wait() // a reply counts until its sender has run again
			_, figure, _ := strings.Cut(c.do("CLIENT INFO"), "tot-mem=")
			_, err := fmt.Sscan(figure, &bytes)
			require.NoError(t, err)
			return bytes
		}
		before := held("HELLO 3", "ECHO "+strings.Repeat("x", 1000)) // its buffers need not grow again
		assert.Equal(t, before+256, held("SUBSCRIBE +a", "SUBSCRIBE +a", "PSUBSCRIBE +a"))
		assert.Equal(t, before+128, held("UNSUBSCRIBE +b", "UNSUBSCRIBE"))
		assert.Equal(t, before, held("RESET"))
	})
}
