package cluster

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func TestEachNodeSaysWhoLeads(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.dial(leader).expect(`
			SET k v => \+OK
			ROLE => \*3 master :\d+ \*2 \*3 \w 6380 \d+ \*3 \w 6380 \d+
			INFO replication => .*role:master\r\nconnected_slaves:2\r\nslave0:ip=\w,port=6380,state=online.*`)
		w.dial(followers[0]).expect(strings.ReplaceAll(`
			GET k => v
			SET k w => -READONLY .*The leader is @ at @:6380\.
			MULTI => \+OK
			SET k w => \+QUEUED
			EXEC => -READONLY .*
			EXEC => -ERR EXEC without MULTI
			ROLE => \*5 slave @ :6380 connected :\d+
			INFO replication => .*role:slave\r\nmaster_host:@\r\nmaster_port:6380\r\nmaster_link_status:up.*
			HELLO => .* role replica .*
			SENTINEL GET-MASTER-ADDR-BY-NAME siftdb => \*2 @ 6380
			SENTINEL GET-MASTER-ADDR-BY-NAME other => \*-1
			SENTINEL MASTERS => \*1 \*18 name siftdb ip @ port 6380 .* flags master .* num-other-sentinels 2 quorum 2
			SENTINEL REPLICAS siftdb => \*2 \*10 name [^@]:6380 .* flags slave \*10 name [^@]:6380 .* flags slave
			SENTINEL SENTINELS siftdb => \*2 .*
			SUBSCRIBE news => -ERR unknown command .*publish or subscribe.*`, "@", leader))

		subscriber := w.dial(followers[0])
		subscriber.expect(`HELLO 3 => .*
			SUBSCRIBE +switch-master => >3 subscribe \+switch-master :1
			HELLO 2 => .*
			PING => \*2 pong\s`)
		subscriber.expect(`RAFT LEAD ` + followers[1] + ` => \+OK`)
		assert.Equal(t, fmt.Sprintf("*3 message +switch-master siftdb %s 6380 %s 6380", leader, followers[1]), subscriber.read())
	})
}

func TestANodeWithoutAMajoritySaysSoWithinFiveSeconds(t *testing.T) {
	for _, command := range []string{"GET k", "SET k v", "WATCH k", "DBSIZE", "SENTINEL MASTER siftdb"} {
		inWorld(t, 0, func(t *testing.T, w *world) {
			leader, followers := w.bootstrap("a", "b", "c", "d", "e")
			w.network.isolate([]string{leader, followers[0]}, w.names())
			var asking sync.WaitGroup
			for _, name := range []string{leader, leader, leader, leader, followers[0]} {
				time.Sleep(time.Millisecond)
				asking.Go(func() {
					began, c := time.Now(), w.dial(name)
					assert.Regexp(t, "^-CLUSTERDOWN ", c.do("GET k", "SET k v", "WATCH k"))
					assert.Less(t, time.Since(began), 5*time.Second, command)
				})
				asking.Go(func() {
					began := time.Now()
					assert.Regexp(t, "^-CLUSTERDOWN ", w.dial(name).do(command))
					assert.Less(t, time.Since(began), 5*time.Second, command)
				})
			}
			asking.Wait()
			time.Sleep(5 * time.Second)
			w.dial(leader).expect(`PING => \+PONG` + "\n" + `SENTINEL MASTERS => \*0`)
		})
	}
}

func TestAWriteThatMayStillCommitIsNeverPlainlyRefused(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.network.change(func() {
			for _, name := range followers {
				w.network.cut[[2]string{name, leader}] = true
			}
		})
		w.dial(leader).expect("SET k v => -CLUSTERDOWN the outcome is unknown.*")
		w.network.heal()
		w.roles()
		w.dial(leader).expect("GET k => v")
	})
}

func TestALeaderThatIsCutOffSendsItsClientsAway(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		leader, _ := w.bootstrap("a", "b", "c")
		c := w.dial(leader)
		c.expect("SET k v => .OK")
		w.network.isolate([]string{leader}, w.names())
		c.expect("GET k => -CLUSTERDOWN .*\n PING => closed")
		w.dial(leader).expect(strings.Repeat("GET k => -CLUSTERDOWN .*\n", 5))
	})
}

func TestTheLeadersClockDecidesExpiry(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		for name, skew := range map[string]time.Duration{"true": 0, "fast": time.Hour, "slow": -time.Hour} {
			w.start(machine{name: name, disk: vfs.NewMem(), initial: memberList("true", "fast", "slow"), skew: skew})
		}
		w.roles()
		require.NoError(t, w.process("true").node.Lead("true"))
		w.roles()
		w.dial("true").expect("SET k v EX 10 => .OK\n SET later v EX 20 => .OK\n BF.ADD f a => :1\n EXPIRE f 10 => :1")
		time.Sleep(4 * time.Second)
		require.NoError(t, w.process("fast").node.Store().Compact(t.Context(), siftdb.Range{}))
		for _, name := range w.names() {
			w.dial(name).expect("GET k => v\n TTL k => :6\n BF.EXISTS f a => :1")
		}
		watcher := w.dial("slow")
		watcher.expect("WATCH k => .OK")
		time.Sleep(6 * time.Second)
		assert.Equal(t, "*-1", watcher.do("MULTI", "PING", "EXEC"))
		w.dial("slow").expect("GET k => nil\n BF.EXISTS f a => :0")
		time.Sleep(10 * time.Second)
		w.dial("slow").expect("DBSIZE => :0")

		// A leader whose clock is behind brings nothing back.
		require.NoError(t, w.process("true").node.Lead("slow"))
		w.dial("slow").expect("SET later w NX => .OK\n INFO => .*expiring_filters:0.*")
		w.requireSameStores()
	})
}

func TestAFollowerInvalidatesAndBreaksWatches(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		writer, cache, watcher := w.dial(leader), w.dial(followers[0]), w.dial(followers[0])
		cache.do("HELLO 3", "CLIENT TRACKING ON")
		for _, c := range []struct{ read, write, invalidated string }{
			{"GET k", "SET k v", "*1 k"},
			{"BF.EXISTS k a", "BF.ADD k a", "*1 k"},
			{"GET k", "FLUSHALL", "_"},
		} {
			if writer.do("DEL k"); c.write == "FLUSHALL" {
				writer.do("SET k v")
			}
			watcher.expect("WATCH k => .OK")
			writer.do("SET other 1")
			assert.Equal(t, "*1 +PONG", watcher.do("MULTI", "PING", "EXEC"))
			watcher.expect("WATCH k => .OK")
			cache.do("CLIENT TRACKING OFF", "CLIENT TRACKING ON", c.read)
			writer.do(c.write)
			assert.Equal(t, ">2 invalidate "+c.invalidated, cache.read())
			assert.Equal(t, "*-1", watcher.do("MULTI", "PING", "EXEC"))
		}
		// FLUSHALL has kept the records of the cluster.
		w.start(w.kill(followers[1]))
		writer.expect("SET k v => .OK")
		w.requireSameStores()
	})
}

func TestLargeValuesAndCopiesOfLargeFiltersAreReplicated(t *testing.T) {
	testsize.SkipUnlessFull(t)
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		c := w.dial(leader)
		c.expect("BF.RESERVE f 0.0000001 20000000 => .OK")
		var items string
		for batch := range 3 {
			items = ""
			for i := range 4000 {
				items += fmt.Sprint(" ", batch, ":", i)
			}
			c.do("BF.MADD f" + items)
		}
		assert.Equal(t, "*3 :1 :1 :3000001", c.do("MULTI", "COPY f g", "BF.ADD g new", "SETRANGE large 3000000 x", "EXEC"))
		w.dial(followers[0]).expect("BF.MEXISTS g new" + items + ` => \*4001( :1)+` + "\n GETRANGE large -1 -1 => x")
		w.requireSameStores()
	})
}

func TestAWriteThatIsTooLargeForAnEntryFailsAlone(t *testing.T) {
	testsize.SkipUnlessFull(t)
	inWorld(t, 0, func(_ *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.dial(leader).expect(`SETRANGE k 41943040 x => -ERR .*limit.*
			SETRANGE k 33554431 x => :33554432`)
		w.dial(followers[0]).expect("STRLEN k => :33554432")
	})
}

// A member closes its store when it installs a checkpoint, and a read may be under way then.
func TestAReadOfAStoreThatHasBeenClosedIsToldToTryAgain(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.dial(leader).expect("SET k v => .OK")
		w.requireSameStores()
		c := w.dial(followers[0])
		require.NoError(t, c.process.node.Store().Close())
		assert.Equal(t, "-"+string(cluster.ErrBehind), c.do("GET k"))
		assert.Equal(t, "-"+string(cluster.ErrBehind), c.do("MULTI", "GET k", "EXEC"))
		w.kill(followers[0]) // before the leader, since it could not apply the next leader's entry
	})
}
