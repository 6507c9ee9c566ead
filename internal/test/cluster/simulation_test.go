package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

var (
	seeds     = flag.Uint64("seeds", uint64(testsize.Pick(2, 16)), "how many seeds to simulate")
	firstSeed = flag.Uint64("seed", 0, "the first seed")
	verbose   = flag.Bool("log", false, "print the nodes' logs")
)

// A simulation runs clients against a cluster while faults strike. The seed chooses the commands and
// the faults. Go's scheduler and Raft's timeouts add to that, so a failure may need several runs to recur.
type simulation struct {
	*world
	random  *rand.Rand // for the faults
	strikes []func(*simulation, []string)
	began   time.Time
	values  atomic.Int64
	joined  int
	stopped atomic.Bool
	damaged atomic.Bool // a store has been, so replies may say so
	// syncLag plants a fault: replies are this far ahead of the disks when all machines lose power.
	syncLag time.Duration
	audit   *audit                                      // guarded by the network's mu
	lost    func(from *process, m *raftpb.Message) bool // guarded by the network's mu

	historyMu sync.Mutex
	history   []porcupine.Operation
}

// record runs commands, and adds them to the history unless they have certainly had no effect.
func (s *simulation) record(c *client, op operation, writes bool, lines ...string) string {
	op.call = time.Since(s.began)
	call := s.values.Add(1) // simulated time stands still while goroutines run, so a counter orders the events
	reply := c.do(lines...)
	output, end := reply, s.values.Add(1)
	op.reply = time.Since(s.began)
	if s.damaged.Load() && strings.Contains(reply, ".table") {
		reply = closed
	}
	switch failed := reply == closed || strings.HasPrefix(reply, "-"); {
	case failed && writes && (reply == closed || strings.Contains(reply, "unknown")):
		output, op.reply, end = unknown, forever, int64(forever)
	case failed:
		assert.Regexp(s.t, "^(closed|-READONLY .*|-CLUSTERDOWN .*|"+refused+")$", reply)
		fallthrough
	case reply == "*-1": // a change of role may abort a transaction
		return reply
	}
	s.historyMu.Lock()
	defer s.historyMu.Unlock()
	s.history = append(s.history, porcupine.Operation{Input: op, Call: call, Output: output, Return: end})
	return reply
}

// act makes one random request, and returns its reply.
func (s *simulation) act(c *client, r *rand.Rand) string {
	group, n := r.IntN(2), int(s.values.Add(1))
	a, b, lock, filter := fmt.Sprint("a", group), fmt.Sprint("b", group), fmt.Sprint("lock", group), fmt.Sprint("filter", group)
	item, ttl := r.IntN(6), 1+r.IntN(900)
	expiring := operation{part: lock, value: n, ttl: time.Duration(ttl) * time.Millisecond}
	switch r.IntN(14) {
	case 0, 1:
		return s.record(c, operation{part: a, kind: "increment", value: n}, true, "MULTI", "INCR "+a, fmt.Sprint("SET ", b, " ", n), "EXEC")
	case 2:
		return s.record(c, operation{part: a, kind: "read both"}, false, "MGET "+a+" "+b)
	case 3:
		return s.record(c, operation{part: a, kind: "read both"}, false, "MULTI", "GET "+a, "GET "+b, "EXEC")
	case 4, 5:
		return s.watch(c, r, a)
	case 6:
		expiring.kind = "lock"
		return s.record(c, expiring, true, fmt.Sprint("SET ", lock, " ", n, " NX PX ", ttl))
	case 7:
		expiring.kind = "extend"
		return s.record(c, expiring, true, fmt.Sprint("PEXPIRE ", lock, " ", ttl))
	case 8, 9:
		return s.record(c, operation{part: lock, kind: "read"}, false, "GET "+lock)
	case 10:
		return s.record(c, operation{part: filter, kind: "add", value: item}, true, fmt.Sprint("BF.ADD ", filter, " ", item))
	case 11:
		return s.record(c, operation{part: filter, kind: "contains", value: item}, false, fmt.Sprint("BF.EXISTS ", filter, " ", item))
	case 12:
		return s.record(c, operation{part: filter, kind: "delete"}, true, "DEL "+filter)
	}
	// These keys are not in the model. They fill tables and value files, which are compared at the end.
	return c.do(fmt.Sprint("SETRANGE bulk", r.IntN(40), " ", r.IntN(6000), " ", n), fmt.Sprint("COPY ", filter, " copy REPLACE"), "PEXPIRE copy 300")
}

func (s *simulation) watch(c *client, r *rand.Rand, key string) string {
	if reply := c.do("WATCH " + key); reply != "+OK" {
		return c.do("UNWATCH")
	}
	seen := s.record(c, operation{part: key, kind: "read"}, false, "GET "+key)
	old, err := strconv.Atoi(seen)
	if time.Sleep(time.Duration(r.IntN(60)) * time.Millisecond); err != nil {
		return c.do("UNWATCH")
	}
	if r.IntN(2) == 0 {
		return s.record(c, operation{part: key, kind: "swap", old: old}, true, "MULTI", fmt.Sprint("SET ", key, " ", old+1000), "EXEC")
	}
	reply := c.do("MULTI", "GET "+key, "EXEC")
	if strings.HasPrefix(reply, "*1 ") && reply != "*1 "+seen {
		// No state explains this, so the check fails.
		s.historyMu.Lock()
		defer s.historyMu.Unlock()
		s.history = append(s.history, porcupine.Operation{Input: operation{part: key, kind: "read"}, Output: "WATCH has missed a write"})
	}
	return reply
}

// runClient keeps to a node for a while, and follows READONLY to the leader only sometimes, so that followers get reads.
func (s *simulation) runClient(r *rand.Rand) {
	for next := ""; !s.stopped.Load(); time.Sleep(20 * time.Millisecond) {
		if names := s.names(); next == "" && len(names) > 0 {
			next = names[r.IntN(len(names))]
		}
		c := s.dial(next)
		if next = ""; c == nil {
			continue
		}
		for i := 0; i < 40 && next == "" && !s.stopped.Load(); i++ {
			reply := s.act(c, r)
			if _, leader, ok := strings.Cut(reply, "The leader is "); ok && r.IntN(4) == 0 {
				next = strings.Fields(leader)[0]
			} else if reply == closed {
				break
			}
			time.Sleep(time.Duration(r.IntN(2)*r.IntN(80)) * time.Millisecond)
		}
		c.conn.Close()
	}
}

// simulate returns the history of a run, at the end of which it compares the replicas.
func simulate(t *testing.T, seed uint64, plant func(*simulation)) (history []porcupine.Operation) {
	inWorld(t, seed, func(t *testing.T, w *world) {
		s := &simulation{world: w, random: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), audit: newAudit(t), strikes: strikes}
		w.logBytes = 32 << 10
		plant(s)
		w.network.drops = func(from *process, m *raftpb.Message) bool {
			if s.syncLag == 0 { // otherwise the histories are to show the fault
				s.audit.see(from, m)
			}
			return s.lost != nil && s.lost(from, m)
		}
		names := []string{"a", "b", "c", "d", "e"}[:3+seed%4/3*2]
		for _, name := range names {
			w.start(machine{name: name, disk: vfs.NewMem(), initial: memberList(names...), skew: s.newSkew()})
		}
		w.roles()
		var clients sync.WaitGroup
		defer func() { history = s.history }()
		stop := func() {
			s.stopped.Store(true)
			clients.Wait()
		}
		defer stop()
		for i := range uint64(6) {
			clients.Go(func() { s.runClient(rand.New(rand.NewPCG(seed, 2+i))) })
		}
		// Any few consecutive seeds have every fault between them.
		kinds := len(s.strikes)
		for _, i := range []int{s.random.IntN(kinds), int(seed % uint64(kinds)), s.random.IntN(kinds)} {
			s.strike(s.strikes[i])
		}
		w.roles()
		time.Sleep(time.Second)
		stop()
		w.requireSameStores()
	})
	return history
}

func TestHistoriesAreLinearizableAndReplicasAgree(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			history := simulate(t, seed, func(*simulation) {})
			require.Greater(t, len(history), 100)
			require.True(t, porcupine.CheckOperations(model, history))
		})
	}
}

// requireCaught simulates with a planted fault until a history is not linearizable. Proving that
// can take exponential time, so it goes on to the next seed if the proof takes long.
func requireCaught(t *testing.T, plant func(*simulation)) {
	for seed := range uint64(30) {
		if porcupine.CheckOperationsTimeout(model, simulate(t, seed, plant), 10*time.Second) == porcupine.Illegal {
			return
		}
	}
	t.Fatal("no history was found to be wrong")
}

func TestTheCheckCatchesAReadThatSkipsReadIndex(t *testing.T) {
	requireCaught(t, func(s *simulation) { s.network.answerReads = true })
}

func TestTheCheckCatchesAReplyBeforeTheMajorityHasSynced(t *testing.T) {
	requireCaught(t, func(s *simulation) {
		s.syncLag, s.strikes = 200*time.Millisecond, []func(*simulation, []string){(*simulation).cutAllPower}
	})
}
