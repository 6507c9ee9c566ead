package cluster

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/smalldisk"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

const smallDiskBytes = 4 << 20

var refused = "-ERR " + cluster.ErrDiskFull.Error()

// onSmallDisks runs a test in a cluster of three. Its logs and tables are scaled down with its disks.
func onSmallDisks(t *testing.T, test func(t *testing.T, w *world, leader string, followers []string)) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.logBytes, w.memtableBytes = 2<<20, 256<<10
		for _, name := range []string{"a", "b", "c"} {
			w.start(machine{name: name, disk: vfs.NewMem(), diskBytes: smallDiskBytes, initial: memberList("a", "b", "c")})
		}
		leader, followers := w.roles()
		test(t, w, leader, followers)
	})
}

// scattered returns a key, and a value of 1,000 bytes that hardly compresses.
func scattered(i int) (key, value string) {
	random := rand.New(rand.NewPCG(uint64(i), 0))
	letters := make([]byte, 1000)
	for j := range letters {
		letters[j] = 'A' + byte(random.IntN(26))
	}
	return fmt.Sprintf("%016x", random.Uint64()), string(letters)
}

// A ledger remembers which scattered keys the cluster must hold.
type ledger struct {
	next    int
	present []int
}

// write sets new keys in one pipeline, and reports whether all were accepted.
func (l *ledger) write(c *client, count int, options string) (accepted bool) {
	var lines strings.Builder
	for i := range count {
		key, value := scattered(l.next + i)
		fmt.Fprintf(&lines, "SET %s %s %s\r\n", key, value, options)
	}
	go func() { _, _ = io.WriteString(c.conn, lines.String()) }() // a failure shows in the replies
	accepted = true
	for range count {
		if reply := c.read(); reply == "+OK" {
			l.present = append(l.present, l.next)
		} else {
			require.Equal(c.t, refused, reply)
			accepted = false
		}
		l.next++
	}
	time.Sleep(10 * time.Millisecond)
	return accepted
}

// fill writes until writes are refused, and stay so.
func (l *ledger) fill(c *client) {
	for settled := false; !settled; settled = !l.write(c, 1, "") {
		for l.write(c, 50, "") {
			require.Less(c.t, l.next, smallDiskBytes/100, "no write is refused")
		}
		time.Sleep(2 * time.Second)
	}
}

// delete removes the oldest keys, one with each request.
func (l *ledger) delete(c *client, command string, count int) {
	for _, i := range l.present[:count] {
		key, _ := scattered(i)
		require.Equal(c.t, ":1", c.do(command+" "+key))
		time.Sleep(time.Millisecond)
	}
	l.present = l.present[count:]
}

// requireHeld checks that each node serves all the keys that are present, and no others.
func (l *ledger) requireHeld(w *world) {
	w.t.Helper()
	for _, name := range w.names() {
		c := w.dial(name)
		c.expect(fmt.Sprint("DBSIZE => :", len(l.present)))
		for start := 0; start < len(l.present); start += 100 {
			var keys, values []string
			for _, i := range l.present[start:min(start+100, len(l.present))] {
				key, value := scattered(i)
				keys, values = append(keys, key), append(values, value)
			}
			want := fmt.Sprint("*", len(keys), " ", strings.Join(values, " "))
			require.True(w.t, want == c.do("MGET "+strings.Join(keys, " ")), "the values on %s", name)
		}
	}
}

// requireRoom checks that writes resume, and that so many keys then fit.
func (l *ledger) requireRoom(w *world, c *client, keys int) {
	w.t.Helper()
	goal := len(l.present) + keys
	w.eventually("writes to resume", func() bool {
		l.write(c, 50, "")
		return len(l.present) >= goal
	})
	l.requireHeld(w)
}

func TestAClusterWithFullDisksRecoversHoweverItsKeysGo(t *testing.T) {
	testsize.SkipUnlessFull(t)
	for _, way := range []string{"DEL", "FLUSHALL", "expiry"} {
		t.Run(way, func(t *testing.T) {
			onSmallDisks(t, func(t *testing.T, w *world, leader string, _ []string) {
				var l ledger
				c := w.dial(leader)
				for range 20 {
					require.True(t, l.write(c, 50, "EX 60"))
				}
				l.fill(c)
				assert.Greater(t, len(l.present), smallDiskBytes/1000/2, "the keys that fit")
				l.requireHeld(w)
				switch way {
				case "DEL":
					l.delete(c, way, 1000)
				case "FLUSHALL":
					c.expect("FLUSHALL => .OK")
					l.present = nil
				case "expiry":
					time.Sleep(time.Minute)
					l.present = l.present[1000:]
				}
				l.requireRoom(w, c, 500)
			})
		})
	}
}

func TestOnFullDisksARefusedRequestFailsAloneAndChangesNothing(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, w *world, leader string, _ []string) {
		c := w.dial(leader)
		c.expect("MSET a 1 b 2 c 3 d 4 => .OK\n BF.ADD f x => :1")
		for _, name := range w.names() {
			w.process(name).space.TakeTheRest()
		}
		new(ledger).fill(c)
		_, err := io.WriteString(c.conn, "DEL a\r\nSET a 5\r\nUNLINK b f\r\nINCR c\r\nGETDEL d\r\n")
		require.NoError(t, err)
		assert.Equal(t, []string{":1", refused, ":2", refused, "4"}, []string{c.read(), c.read(), c.read(), c.read(), c.read()})
		assert.Equal(t, refused, c.do("MULTI", "DEL c", "SET e 1", "EXEC"))
		c.expect("MGET a b c d e => .5 nil nil 3 nil nil\n RAFT STATUS => .*( full true.*){2}")
	})
}

func TestAClusterRecoversFromDisksThatAnotherProgramHasFilled(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, w *world, leader string, _ []string) {
		var l ledger
		c := w.dial(leader)
		for range 16 { // too few for a node to have cut its log, so the disks stay alike
			require.True(t, l.write(c, 50, ""))
		}
		for range 2 { // the first time, the log has much to give up
			for _, name := range w.names() {
				w.process(name).space.TakeTheRest()
			}
			l.fill(c)
		}
		l.requireHeld(w)
		l.delete(c, "UNLINK", 1000)
		l.requireRoom(w, c, 300)
	})
}

func TestFullDisksOutlastAPowerCutAnElectionAndARestart(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, w *world, leader string, _ []string) {
		var l ledger
		l.fill(w.dial(leader))
		down := w.kill(leader)
		leader, _ = w.roles()
		l.delete(w.dial(leader), "DEL", 100)
		w.start(down)
		w.roles()
		l.fill(w.dial(leader))
		l.requireHeld(w)

		var machines []machine
		for _, name := range w.names() {
			m := w.process(name).machine
			require.NoError(t, w.end(name))
			m.diskBytes = smalldisk.New(m.disk, 0).Used() // another program has taken the rest
			machines = append(machines, m)
		}
		for _, m := range machines {
			w.start(m)
		}
		leader, _ = w.roles()
		l.requireHeld(w)
		l.delete(w.dial(leader), "DEL", 1000)
		l.requireRoom(w, w.dial(leader), 300)
	})
}

func TestTheOnlyNodeWithAFullDiskWaitsForSpaceWhileTheOthersGoOn(t *testing.T) {
	for _, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			onSmallDisks(t, func(t *testing.T, w *world, leader string, followers []string) {
				victim := w.process(map[string]string{"leader": leader, "follower": followers[0]}[role])
				victim.space.TakeTheRest()
				c := w.dial(leader)
				var l ledger
				for ; l.next < 500; l.next++ {
					key, value := scattered(l.next)
					for reply := c.do("SET " + key + " " + value); reply != "+OK"; reply = c.do("SET " + key + " " + value) {
						require.Equal(t, victim, c.process, reply)
						w.eventually("a new leader", func() bool {
							named, known := w.process(followers[0]).node.Leader()
							leader = named.Name
							return known && leader != victim.name
						})
						c = w.dial(leader)
					}
					l.present = append(l.present, l.next)
				}
				time.Sleep(5 * time.Second)
				w.dial(victim.name).expect("DBSIZE => -CLUSTERDOWN .*")
				assert.Contains(t, victim.log.String(), "waits for space")

				victim.space.Grow(smallDiskBytes)
				w.requireSameStores()
				w.roles()
				l.requireHeld(w)
			})
		})
	}
}

func TestANodeCanJoinAClusterWhoseDisksAreFull(t *testing.T) {
	onSmallDisks(t, func(_ *testing.T, w *world, leader string, _ []string) {
		var l ledger
		l.write(w.dial(leader), 200, "")
		for _, name := range w.names() {
			w.process(name).space.TakeTheRest()
		}
		l.fill(w.dial(leader))
		w.start(machine{name: "d", disk: vfs.NewMem(), join: "a:7000"})
		w.roles()
		l.requireHeld(w)
	})
}

func TestALargeWriteIsRefusedIfOnlyTheLeaderHasRoomForIt(t *testing.T) {
	onSmallDisks(t, func(_ *testing.T, w *world, leader string, followers []string) {
		c := w.dial(leader)
		w.process(leader).space.Grow(smallDiskBytes)
		for _, name := range followers {
			w.process(name).space.TakeTheRest()
		}
		c.expect("SETRANGE large 1000000 x => " + refused + "\n DBSIZE => :0")
		for _, name := range followers {
			w.process(name).space.Grow(smallDiskBytes)
		}
		time.Sleep(time.Second)
		c.expect("SETRANGE large 1000000 x => :1000001")
		w.requireSameStores()
	})
}

func TestNodesWithALittleMoreSpaceDoNotLeaveAFullOneBehind(t *testing.T) {
	onSmallDisks(t, func(_ *testing.T, w *world, leader string, followers []string) {
		for _, name := range []string{leader, followers[0]} {
			w.process(name).space.Grow(smallDiskBytes / 10)
		}
		var l ledger
		l.fill(w.dial(leader))
		l.requireHeld(w)
	})
}

func TestALargeWriteDoesNotWaitForASilentFollower(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, w *world, leader string, followers []string) {
		c := w.dial(leader)
		require.Equal(t, "+OK", c.do("SET small v"))
		w.network.isolate(followers[:1], w.names())
		began := time.Now() // the clock is simulated, so only waits move it
		for i := range 3 {
			require.Equal(t, ":100001", c.do(fmt.Sprintf("SETRANGE large%d 100000 v", i)))
		}
		assert.Less(t, time.Since(began), 500*time.Millisecond)
	})
}
