package cluster

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/vfs"
)

// stallSyncs makes each sync of a path that contains part wait, until release is called.
func stallSyncs(disk *vfs.Mem, part string) (stalled *atomic.Int32, release func()) {
	stalled, released := new(atomic.Int32), make(chan struct{})
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpSync && strings.Contains(call.Path, part) {
			stalled.Add(1)
			<-released
		}
		return nil
	})
	return stalled, sync.OnceFunc(func() { close(released) })
}

func TestALeaderWhoseDiskHangsLosesTheLead(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		old, _ := w.bootstrap("a", "b", "c")
		release := w.process(old).stallLog()
		defer release()
		w.dial(old).expect("SET k v => -CLUSTERDOWN the outcome is unknown.*")
		w.dial(old).expect("GET k => -CLUSTERDOWN .*")
		release()
		leader, _ := w.roles()
		assert.NotEqual(t, old, leader)
		w.dial(leader).expect("SET k w => .OK")
		w.requireSameStores()
	})
}

func TestALeaderWhoseFollowersDisksHangSaysThatItHasNoMajority(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		for _, name := range followers {
			release := w.process(name).stallLog()
			defer release()
		}
		w.dial(leader).expect("SET k v => -CLUSTERDOWN the outcome is unknown.*")
	})
}

func TestARemovalOutlivesAPowerCut(t *testing.T) {
	for seed := range uint64(4) {
		inWorld(t, seed, func(t *testing.T, w *world) {
			leader, followers := w.bootstrap("a", "b")
			w.dial(leader).expect("RAFT REMOVE " + followers[0] + " => .OK")
			m := w.process(leader).losePower(seed)
			_ = w.end(followers[0]) // it may have heard of its removal
			require.NoError(t, w.end(leader))
			w.start(m)
			w.dial(leader).expect("SET k v => .OK")
		})
	}
}

func TestANewLeaderDoesNotWasteACheckpointThatIsOnItsWay(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, followers := w.bootstrap("a", "b", "c")
		w.dial(leader).overwrite(10)
		disk := vfs.NewMem()
		manifests, release := stallSyncs(disk, "incoming/MANIFEST")
		defer release()
		w.start(machine{name: "d", disk: disk, join: "a:7000"})
		w.eventually("the transfer", func() bool { return manifests.Load() == 1 })
		w.dial(leader).expect("RAFT LEAD " + followers[0] + " => .OK")
		time.Sleep(time.Second)
		release()
		w.roles()
		w.requireSameStores()
		assert.EqualValues(t, 1, manifests.Load())
	})
}

func TestTheNextLeaderDeletesThePagesOfAnUnfinishedCopy(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		old, followers := w.bootstrap("a", "b", "c")
		c := w.dial(old)
		c.expect("BF.RESERVE f 0.01 5000000 => .OK")
		for i := range 10 {
			items := "BF.MADD f"
			for j := range 5000 {
				items += fmt.Sprint(" ", i*5000+j)
			}
			c.do(items)
		}
		pages := func() (count int) {
			require.NoError(t, w.process(followers[0]).node.Store().Scan(siftdb.Prefix([]byte("\xff\xffbf:p")), func(_, _ []byte) error { count++; return nil }))
			return count
		}
		w.requireSameStores()
		before := pages()
		// The followers get the copy's first batch, while the leader waits for its own disk.
		release := w.process(old).stallLog()
		go c.do("COPY f g")
		w.eventually("the first batch", func() bool { return pages() > before })
		w.process(old).losePower(0)
		release()
		_ = w.end(old) // its copy has failed
		w.roles()
		w.eventually("the deletion", func() bool { return pages() == before })
	})
}

func TestAFollowerThatIsCutOffMakesNoStaleBackup(t *testing.T) {
	inWorld(t, 0, func(_ *testing.T, w *world) {
		_, followers := w.bootstrap("a", "b", "c")
		w.network.isolate(followers[:1], w.names())
		w.dial(followers[0]).expect("BGSAVE => -CLUSTERDOWN .*")
	})
}

func TestAMemberThatMayNotListenSaysWhyAndKeepsItsLog(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a")
		m := w.kill("a")
		_, err := cluster.Open(cluster.Config{Name: "a", Dir: dir, Options: siftdb.Options{FS: m.disk}, Network: cluster.TCP{}, PeerListen: ":7000"})
		require.ErrorContains(t, err, "not a loopback address")
		assert.True(t, cluster.IsMember(m.disk, dir))
	})
}
