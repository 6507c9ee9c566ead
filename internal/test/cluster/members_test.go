package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/vfs"
)

func diskWithData(t *testing.T) *vfs.Mem {
	disk := vfs.NewMem()
	db, err := siftdb.Open(dir, &siftdb.Options{FS: disk})
	require.NoError(t, err)
	require.NoError(t, errors.Join(db.Put([]byte("old"), []byte("data")), db.PutTTL([]byte("gone"), nil, time.Second), db.Close()))
	time.Sleep(time.Second)
	return disk
}

func TestAnExistingStoreBecomesAClusterThatOthersJoin(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		disk := diskWithData(t)
		for _, m := range []machine{{name: "a", disk: disk, initial: memberList("a", "b")}, {name: "a", disk: disk, join: "b:7000"}} {
			_, err := w.tryStart(m)
			require.ErrorContains(t, err, "holds data")
			require.False(t, cluster.IsMember(disk, dir))
		}
		require.NoError(t, machine{name: "a", disk: disk}.found())
		w.start(machine{name: "a", disk: disk})
		w.start(machine{name: "b", disk: vfs.NewMem(), join: "a:7000"})
		w.start(machine{name: "c", disk: vfs.NewMem(), join: "b:7000"})
		w.roles()
		w.kill("a")
		leader, _ := w.roles()
		w.dial(leader).expect(`MGET old gone => \*2 data nil` + "\n SET new 1 => .OK")
	})
}

func TestALoneVoterServesNoReadBeforeItHasCaughtUp(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a")
		for i := range 20 {
			w.dial("a").expect(fmt.Sprint("INCR n => :", i+1))
			m := w.process("a").losePower(uint64(i))
			require.NoError(t, w.end("a"))
			w.start(m)
			w.dial("a").expect(fmt.Sprint("GET n => ", i+1))
		}
	})
}

func (w *world) requireRefused(m machine, cause string) {
	w.t.Helper()
	w.start(m)
	require.ErrorContains(w.t, w.awaitEnd(m.name), cause)
}

func TestAWipedDiskOrAReusedNameIsRefusedUntilThatMemberIsRemoved(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a", "b", "c")
		old, wiped := w.kill("c"), vfs.NewMem()
		leader, followers := w.roles()
		w.requireRefused(machine{name: "c", disk: wiped, initial: old.initial}, "cluster remove c")
		w.requireRefused(machine{name: "c", disk: wiped, join: "a:7000"}, "cluster remove c")
		w.requireRefused(machine{name: "d", disk: wiped, initial: memberList("a", "b", "d")}, "needs --join")
		require.False(t, cluster.IsMember(wiped, dir))
		_, err := w.tryStart(machine{name: "d", disk: old.disk})
		require.ErrorContains(t, err, `the folder of node "c"`)

		time.Sleep(3 * time.Second)
		w.dial(followers[0]).expect(`
			RAFT STATUS => \*3 .* name c role follower reachable false .*
			RAFT REMOVE ` + followers[0] + ` => -ERR without ., 1 of 2 voters would be reachable.*
			RAFT REMOVE ` + leader + ` => -ERR without .*
			RAFT LEAD c => -ERR the leader cannot reach c
			RAFT REMOVE x => -ERR the cluster has no member "x"
			RAFT REMOVE c => .OK`)
		w.requireRefused(old, "has been removed")
		w.start(machine{name: "c", disk: wiped, join: followers[0] + ":7000"})
		w.roles()
		w.requireSameStores()
	})
}

func TestTheInitialMembersMustAgree(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		w.start(machine{name: "a", disk: vfs.NewMem(), initial: memberList("a", "b", "c")})
		time.Sleep(time.Millisecond)
		w.requireRefused(machine{name: "b", disk: vfs.NewMem(), initial: memberList("a", "b")}, "not given the same --cluster")
		w.dial("a").expect("GET k => -CLUSTERDOWN .*")
		for _, name := range []string{"b", "c"} {
			w.start(machine{name: name, disk: vfs.NewMem(), initial: memberList("a", "b", "c")})
		}
		w.roles()
	})
}

func TestANodeOfAnotherClusterAtAMembersAddressChangesNothing(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("x", "y", "c")
		stranger := w.kill("c")
		leader, _ := w.roles()
		w.dial(leader).expect("SET k theirs => .OK")
		w.kill("x")
		w.kill("y")
		w.bootstrap("a", "b", "c")
		w.kill("c")
		leader, _ = w.roles()
		w.start(stranger)
		before := w.process("c").node.Self().Applied
		w.dial(leader).expect("SET k ours => .OK")
		time.Sleep(5 * time.Second)
		w.dial("c").expect("GET k => -CLUSTERDOWN .*")
		assert.LessOrEqual(t, w.process("c").node.Self().Applied, max(before, 2))
	})
}

func TestAnOldCopyOfAMembersFolderStopsWithAReason(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		old := w.process(followers[0]).machine
		old.disk = old.disk.AfterKill()
		w.dial(leader).expect("SET k v => .OK")
		w.requireSameStores()
		w.kill(followers[0])
		w.requireRefused(old, "damaged or out of date")
	})
}

func TestBadInputOnThePeerPortIsRefusedAndChangesNothing(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, _ := w.bootstrap("a", "b", "c")
		w.dial(leader).expect("SET k v => .OK")
		applied := w.process(leader).node.Self().Applied
		hello := func(fields string) []byte {
			return frame(helloFrame, []byte(`{"version":1,"from":{"id":7,"name":"x","address":"x:1"},`+fields+`}`))
		}
		flipped := hello(`"purpose":"join"`)
		flipped[20] ^= 1
		oversized := binary.BigEndian.AppendUint32([]byte{messageFrame, 0x7f, 0, 0, 0}, 0)
		oversized = binary.BigEndian.AppendUint32(oversized, crc32.Checksum(oversized, crc32.MakeTable(crc32.Castagnoli)))
		for input, cause := range map[string]string{
			"*1\r\n$4\r\nPING\r\n":                                   "another protocol",
			string(flipped):                                          "fails its checksum",
			string(oversized):                                        "the limit is 1048576",
			string(frame(messageFrame, nil)):                         "unexpected message",
			string(hello(`"purpose":"messages","cluster":5`)):        "different clusters",
			string(hello(`"purpose":"checkpoint"`)):                  "different clusters",
			string(hello(`"purpose":"remove","name":"a"`)):           "different clusters",
			string(hello(`"purpose":"join","version":2`)):            "version 1 of the protocol, not 2",
			string(hello(`"purpose":"join","from":{"name":"a\nb"}`)): "malformed",
		} {
			conn, err := w.network.listeners[leader+":7000"].connect()
			require.NoError(t, err)
			go func() { _, _ = io.WriteString(conn, input) }()
			answer, _ := io.ReadAll(conn)
			assert.Contains(t, string(answer), cause)
		}
		assert.Equal(t, applied, w.process(leader).node.Self().Applied)
		w.dial(leader).expect(`RAFT STATUS => \*3 .*` + "\n SET k w => .OK")
	})
}

func TestALeaderThatCannotWriteStopsAndTheOthersGoOn(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, _ := w.bootstrap("a", "b", "c")
		p := w.process(leader)
		p.disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpWrite && strings.Contains(call.Path, "raft") {
				return syscall.EIO
			}
			return nil
		})
		assert.Regexp(t, "unknown|closed", w.dial(leader).do("SET k v"))
		<-p.ended
		require.ErrorIs(t, w.end(leader), syscall.EIO)
		leader, _ = w.roles()
		w.dial(leader).expect("SET k w => .OK")
	})
}

func TestARollingRestartFailsNoWriteWithAnUnknownOutcome(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, _ := w.bootstrap("a", "b", "c")
		ctx, stop := context.WithCancel(t.Context())
		var acknowledged atomic.Int64
		var writing sync.WaitGroup
		for range 4 {
			writing.Go(func() {
				for c := w.dial(leader); ctx.Err() == nil; time.Sleep(time.Millisecond) {
					began, reply := time.Now(), c.do("INCR n")
					assert.Less(t, time.Since(began), 500*time.Millisecond)
					if _, next, moved := strings.Cut(reply, "The leader is "); moved {
						c = w.dial(next[:1])
					} else if reply == closed { // the count below shows that the write has had no effect
						c = w.dial(c.process.name)
					} else if assert.Regexp(t, `^:\d+$`, reply) {
						acknowledged.Add(1)
					}
				}
			})
		}
		for _, name := range []string{"a", "b", "c"} {
			next := map[string]string{"a": "b", "b": "c", "c": "a"}[name]
			w.dial(name).expect("RAFT LEAD " + next + " => .OK")
			time.Sleep(100 * time.Millisecond)
			m := w.process(name).machine
			require.NoError(t, w.end(name))
			w.start(m)
			w.roles()
			time.Sleep(500 * time.Millisecond)
		}
		stop()
		writing.Wait()
		w.dial("b").expect(fmt.Sprint("GET n => ", acknowledged.Load()))

		// A leader that is stopped hands over by itself.
		began := time.Now()
		require.NoError(t, w.end("a"))
		w.roles()
		assert.Less(t, time.Since(began), 500*time.Millisecond)
	})
}

func TestAStoreThatTheServerRefusesDoesNotBecomeAMembers(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, _ *world) {
		disk := vfs.NewMem()
		db, err := siftdb.Open(dir, &siftdb.Options{FS: disk})
		require.NoError(t, err)
		require.NoError(t, errors.Join(db.Put([]byte("\xff\xffbf:hf"), []byte("junk")), db.Close()))
		require.ErrorContains(t, machine{name: "a", disk: disk}.found(), "damaged Bloom filter header")
		require.False(t, cluster.IsMember(disk, dir))
	})
}
