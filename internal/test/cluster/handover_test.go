package cluster

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

func TestANodeThatIsElectedWhileDamageStopsItsWritesHandsOver(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		old, followers := w.bootstrap("a", "b", "c")
		p, healthy := w.process(followers[0]), w.process(followers[1])
		mayMend := make(chan struct{})
		release := sync.OnceFunc(func() { close(mayMend) })
		defer release()
		p.disk.Intercept(func(call vfs.Call) error {
			if call.Op == vfs.OpSync && strings.Contains(call.Path, "incoming/MANIFEST") {
				<-mayMend
			} else if call.Op == vfs.OpWrite && !strings.Contains(call.Path, "raft") {
				return siftdb.ErrCorrupt
			}
			return nil
		})
		// Only the damaged node gets this entry, so only it can win the next election.
		w.network.isolate([]string{healthy.name}, []string{old})
		w.dial(old).expect("SET k v => .OK")
		w.kill(old)
		began := time.Now()
		w.eventually("a healthy leader", func() bool { return healthy.node.Leadership().Leading })
		assert.Less(t, time.Since(began), 5*time.Second)
		w.dial(healthy.name).expect("GET k => v")
		p.losePower(0)
		p.stop()
		release()
		_ = w.end(p.name) // its disk still fails
	})
}
