package cluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

// damage overwrites some bytes of each of the store's files whose name has a suffix.
func damage(t *testing.T, disk *vfs.Mem, suffix string) {
	names, err := disk.List(dir)
	require.NoError(t, err)
	for _, name := range names {
		if !strings.HasSuffix(name, suffix) {
			continue
		}
		if file, err := disk.OpenWrite(dir + "/" + name); err == nil { // a compaction may have removed it
			_, err = file.WriteAt([]byte("damage"), 20)
			require.NoError(t, errors.Join(err, file.Sync(), file.Close()))
		}
	}
}

// withTables starts a cluster whose stores have their keys in tables. The cluster's records are in another block than the key a0.
func (w *world) withTables(names ...string) (leader string, followers []string) {
	leader, followers = w.bootstrap(names...)
	c := w.dial(leader)
	for i := range 300 {
		c.expect(fmt.Sprintf("SET a%d %0100d => .OK", i, i))
	}
	w.requireSameStores()
	for _, name := range names {
		require.NoError(w.t, w.process(name).node.Store().Compact(w.t.Context(), siftdb.Range{}))
	}
	return leader, followers
}

// findDamage damages a running node's tables, and tells it so as a read would.
func (p *process) findDamage(t *testing.T) {
	damage(t, p.disk, ".table")
	p.node.Suspect(p.node.Store().Verify(t.Context()))
}

type collector struct{ *cluster.Node }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (p *process) damagedMetric(t *testing.T) float64 {
	registry := prometheus.NewRegistry()
	require.NoError(t, registry.Register(collector{p.node}))
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == "siftdb_cluster_damaged" {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	return -1
}

func (w *world) requireMended(p *process) {
	w.t.Helper()
	w.eventually("the mending", func() bool { return strings.Contains(p.log.String(), "mended the store") })
	assert.Regexp(w.t, `level=ERROR msg="the store is damaged.*`+dir, p.log.String())
	assert.Zero(w.t, p.damagedMetric(w.t))
	w.roles()
	w.requireSameStores()
	w.dial(p.name).expect("GET a0 => 0+")
}

func TestALeaderWithDamageSaysSoHandsOverAndMendsItself(t *testing.T) {
	for finder, find := range map[string]func(w *world, leader string){
		"a node that joins": func(w *world, leader string) { w.start(machine{name: "d", disk: vfs.NewMem(), join: leader + ":7000"}) },
		"a read":            func(w *world, leader string) { w.dial(leader).expect("GET a0 => -ERR .*") },
		"a compaction": func(w *world, leader string) {
			for i := 0; i < 2000 && !w.process(leader).node.Self().Damaged; i++ {
				w.dial(leader).do(fmt.Sprintf("SET a%d %01000d", 1+i%299, i))
				time.Sleep(5 * time.Millisecond)
			}
		},
	} {
		t.Run(finder, func(t *testing.T) {
			inWorld(t, 0, func(t *testing.T, w *world) {
				leader, _ := w.withTables("a", "b", "c")
				p := w.process(leader)
				id := p.node.Self().ID
				damage(t, p.disk, ".table")
				find(w, leader)
				w.requireMended(p)
				assert.False(t, p.node.Leadership().Leading)
				assert.Equal(t, id, p.node.Self().ID)
			})
		})
	}
}

func TestANodeThatIsBeingMendedVotesAndItsStoreNeverGoesBack(t *testing.T) {
	// The second number of writes is more than the log would keep.
	for _, writes := range []int{3, 200} {
		inWorld(t, 0, func(t *testing.T, w *world) {
			w.logBytes = 8 << 10
			old, followers := w.withTables("a", "b", "c")
			p := w.process(followers[0])
			transfers, release := stallSyncs(p.disk, "incoming/MANIFEST")
			defer release()
			w.network.isolate([]string{old}, w.names())
			time.Sleep(3 * time.Second)
			p.findDamage(t)
			w.kill(old)
			w.eventually("the transfer", func() bool { return transfers.Load() > 0 })
			assert.Equal(t, 1, int(p.damagedMetric(t)))
			// The damaged node may win the election, and then hands over.
			leader := followers[1]
			w.eventually("the healthy node to lead", func() bool { return w.process(leader).node.Leadership().Leading })
			w.dial(leader).overwrite(writes)
			w.dial(leader).expect("RAFT LEAD " + p.name + " => -ERR . has a damaged store")
			before, _ := readLog(t, p.disk)
			release()
			w.requireMended(p)
			w.dial(p.name).expect(fmt.Sprint("GET k", (writes-1)%10, " => v+", writes-1))
			assert.NotContains(t, p.log.String(), "cannot mend")
			after, _ := readLog(t, p.disk)
			assert.Equal(t, before, after)
		})
	}
}

func TestADamagedNodeThatIsElectedDuringItsMendingHandsOver(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		old, followers := w.withTables("a", "b", "c")
		p, healthy := w.process(followers[0]), w.process(followers[1])
		transfers, release := stallSyncs(p.disk, "incoming/MANIFEST")
		defer release()
		w.network.setDrops(func(_ *process, m *raftpb.Message) bool { return m.GetType() == raftpb.MsgPreVote })
		w.kill(old)
		time.Sleep(3 * time.Second)
		p.findDamage(t)
		w.eventually("the transfer", func() bool { return transfers.Load() > 0 })
		w.network.setDrops(func(from *process, m *raftpb.Message) bool {
			return from == healthy && m.GetType() == raftpb.MsgPreVote
		})
		w.eventually("the handover", func() bool { return healthy.node.Leadership().Leading })
		release()
		w.requireMended(p)
	})
}

func TestAMendingThatKeepsFailingIsTriedLessAndLessOften(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		_, followers := w.withTables("a", "b")
		p := w.process(followers[0])
		var attempts atomic.Int64
		p.disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSync && strings.Contains(call.Path, "incoming/MANIFEST") {
				attempts.Add(1)
				return syscall.EIO
			}
			return nil
		})
		p.findDamage(t)
		time.Sleep(20 * time.Second)
		require.EqualValues(t, 5, attempts.Load()) // the next four follow the first by 1, 3, 7 and 15 seconds
		p.disk.Intercept(nil)
		w.requireMended(p)
	})
}

func TestAFollowerWhoseDamageStopsItsWritesIsMended(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.withTables("a", "b", "c")
		p := w.process(followers[0])
		// Writes fail in this way once they have to wait for a compaction that meets damage.
		mayMend := make(chan struct{})
		release := sync.OnceFunc(func() { close(mayMend) })
		defer release()
		var replaced atomic.Bool
		p.disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSync && strings.Contains(call.Path, "incoming/MANIFEST") {
				<-mayMend
				replaced.Store(true)
			} else if call.Op == vfs.OpWrite && !strings.Contains(call.Path, "raft") && !replaced.Load() {
				return siftdb.ErrCorrupt
			}
			return nil
		})
		before := p.node.Self().Applied
		w.dial(leader).overwrite(10)
		time.Sleep(15 * time.Second)
		w.kill(followers[1])
		w.dial(leader).expect("SET k v => .OK")
		require.Equal(t, before, p.node.Self().Applied)
		release()
		w.requireMended(p)
	})
}

func TestAStoreThatDoesNotOpenIsMendedFromMembersThatJoinedLater(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.withTables("a")
		w.join("a", "b", "c")
		m := w.kill("a")
		leader, _ := w.roles()
		w.dial(leader).overwrite(10)
		damage(t, m.disk, "MANIFEST")
		w.requireMended(w.start(m))
	})
}

func TestALoneNodeWithDamageServesWhatItCanOrSaysWhyNot(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.withTables("a")
		w.process("a").findDamage(t)
		time.Sleep(5 * time.Second)
		assert.Equal(t, 1, int(w.process("a").damagedMetric(t)))
		w.dial("a").expect("SET z v => .OK\n GET z => v")
		m := w.kill("a")
		damage(t, m.disk, "MANIFEST")
		w.requireRefused(m, "MANIFEST")
	})
}

func TestAPowerCutAtAnyCallOfAMendingLosesNothing(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.withTables("a", "b", "c")
		p := w.process(followers[0])
		p.findDamage(t)
		images := imagesAtEachWrite(p.disk, func() { w.requireMended(p) })
		require.Greater(t, len(images), 30)
		m := w.kill(p.name)
		for _, m.disk = range testsize.Sample(images) {
			if restarted := w.start(m); restarted.node.Store().Verify(t.Context()) != nil {
				restarted.findDamage(t)
				w.requireMended(restarted)
			}
			w.requireSameStores()
			w.kill(m.name)
		}
		w.dial(leader).expect("GET a0 => 0+")
	})
}
