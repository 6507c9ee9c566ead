package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/private"
)

// Once an entry is in the leader's log, every node must store and apply it, or no later deletion could take effect.
// So a write is refused before it is proposed, or not at all.
//
// Each node keeps spare room in the reserves of its store and its log, and all its commits may use that. A node is
// full while it cannot replace what they have used, even after cutting its log. It says so before it acknowledges
// another entry, and the leader admits writes that add data only while a majority is not full. The spare room thus
// has to hold the entries that were already on their way, and from then on the deletions.
//
// If the others go on without a full node, it uses up its spare room, and then waits for space as if it were cut
// off. No deletion can reach it there. So they go on only if they have much more room, and similar disks stop together.

const (
	// The spare room of each store is this share of the data, within the same share of LogBytes and all of LogBytes.
	spareDivisor = 16
	// groupsInSpare is how many groups of writes the spare room holds. Two are on their way at a time, and each may be twice its size.
	groupsInSpare = 8
	// roomTimeout is how long a write waits for room. Nodes can cut their logs once they have heard each other's reports.
	roomTimeout = 5 * reportInterval
)

// ErrDiskFull refuses a write, which has then had no effect.
var ErrDiskFull = errors.New("the disk is full, so this write is refused; delete keys or free some space")

var errNoSpareRoom = errors.New("the node cannot keep its spare room")

// A room is what a node knows of the space on its disk.
type room struct {
	storeBytes atomic.Uint64 // as tidy last saw it
	full       atomic.Bool
	starved    atomic.Int32   // the workers that have waited for space for more than roomTimeout
	asking     sync.WaitGroup // the questions to peers, which may outlast the Admit that asked them

	// Only Admit uses these.
	shortSince time.Time // when it began to find no room, or zero
	ample      bool      // a majority had enough room to leave a full node behind
	askedAt    time.Time // when it learnt that
	askedAfter uint64    // the last entry that had been applied then
}

func (n *Node) spareBytes() uint64 {
	most := n.config.LogBytes
	return min(max(n.room.storeBytes.Load(), most)/spareDivisor, most)
}

// GroupBytes is the size at which a batch should take no further request.
func (n *Node) GroupBytes() int { return int(n.spareBytes() / groupsInSpare) }

// Admit returns ErrDiskFull unless the leader may propose a batch of this size, whose
// last request adds data or only deletes. Only the goroutine that proposes may call it.
func (n *Node) Admit(bytes int, adds bool) error {
	if adds && !n.awaitRoom() || bytes > 2*n.GroupBytes() && !n.askForRoom(uint64(bytes)) {
		return ErrDiskFull
	}
	return nil
}

// awaitRoom is hasRoom, but if the room has only just run out, it waits for it to return.
func (n *Node) awaitRoom() bool {
	for !n.hasRoom() {
		if n.room.shortSince.IsZero() {
			n.room.shortSince = time.Now()
		}
		if time.Since(n.room.shortSince) >= roomTimeout || !sleep(n.ctx, tickInterval) {
			return false
		}
	}
	n.room.shortSince = time.Time{}
	return true
}

// hasRoom reports whether the cluster can take more data.
func (n *Node) hasRoom() bool {
	if !n.room.full.Load() && !n.peers.anyFull() {
		return true
	}
	members := n.Members()
	if lacksRoom(members) {
		return false
	}
	if !slices.ContainsFunc(members, func(m Status) bool { return m.Full && m.Reachable && !m.Learner }) {
		return true
	}
	// A yes holds only until the next entry, since the room that it counted on is being used.
	applied := n.state.Load().applied.Index
	if time.Since(n.room.askedAt) >= roomTimeout || n.room.ample && applied != n.room.askedAfter {
		n.room.ample = n.askForRoom(n.spareBytes())
		n.room.askedAt, n.room.askedAfter = time.Now(), applied
	}
	return n.room.ample
}

// askForRoom reports whether a majority has room for a batch of this size, beside their spare room.
// It waits for no more answers than that takes, so that a slow follower does not hold up the writes.
func (n *Node) askForRoom(bytes uint64) bool {
	decided := make(chan struct{})
	defer close(decided)
	members := n.Members()
	answers := make(chan Status, len(members))
	var known []Status
	voters := 0
	for _, m := range members {
		if m.Learner {
			continue
		}
		voters++
		if p := n.peers.get(m.ID); p != nil && m.Reachable {
			n.room.asking.Go(func() {
				m.Full = n.saysFull(p, bytes, decided) || m.Full // without an answer, its report stands
				answers <- m
			})
		} else {
			known = append(known, m)
		}
	}
	if self := slices.IndexFunc(known, func(m Status) bool { return m.Self }); self >= 0 {
		known[self].Full = !n.makeRoom(bytes)
	}
	for len(known) < voters && 2*votersWithRoom(known) <= voters {
		known = append(known, <-answers)
	}
	return !lacksRoom(known)
}

// saysFull reports whether a peer answers, within roomTimeout, that it has no room for this many bytes.
// A peer gets one question at a time, so that they do not pile up at a slow one. A question that has
// been begun is finished even once the matter is decided, since the peer would log a broken handshake.
func (n *Node) saysFull(p *peer, bytes uint64, decided <-chan struct{}) bool {
	select {
	case p.askedForRoom <- struct{}{}:
		defer func() { <-p.askedForRoom }()
	case <-decided:
		return false
	}
	ctx, cancel := context.WithTimeout(n.ctx, roomTimeout)
	defer cancel()
	a, _ := n.ask(ctx, p.Address, hello{Purpose: forRoom, To: p.ID, Bytes: uint32(bytes)})
	return a.Full
}

func votersWithRoom(members []Status) (count int) {
	for _, m := range members {
		if !m.Learner && !m.Full && m.Reachable {
			count++
		}
	}
	return count
}

// lacksRoom reports whether a write would need a voter that is full.
func lacksRoom(members []Status) bool {
	voters, full := 0, 0
	for _, m := range members {
		if m.Learner {
			continue
		}
		voters++
		if m.Full {
			full++
		}
	}
	return full > 0 && 2*votersWithRoom(members) <= voters
}

// makeRoom reports whether both stores have their spare room, and room for this many bytes besides. The log
// comes first, since it must be able to record a cut. A store's next commit reports any other fault that it has.
func (n *Node) makeRoom(bytes uint64) bool {
	spare := n.spareBytes()
	wanted := spare + 2*bytes // a batch takes room in a store's log, and again when that is flushed
	unapplied := int(min(n.log.bytesAfter(n.state.Load().applied.Index), MaxBatchBytes))
	if !base.IsDiskFull(private.API.MakeRoom(n.log.db, 0, wanted)) && !base.IsDiskFull(private.API.MakeRoom(n.Store(), unapplied, wanted)) {
		return true
	}
	private.API.TrimReserve(n.log.db, spare)
	private.API.TrimReserve(n.Store(), spare)
	return false
}

// tidy does what is due a few times a second. Only the log's worker calls it.
func (n *Node) tidy() error {
	if bytes, isOpen := private.API.DataBytes(n.Store()); isOpen { // a closed store is being replaced
		n.room.storeBytes.Store(bytes)
	}
	return cmp.Or(n.cutLog(n.room.full.Load()), n.checkRoom())
}

// checkRoom finds out whether the node is full. Only the log's worker calls it.
func (n *Node) checkRoom() error {
	full, wasFull := !n.makeRoom(0), n.room.full.Load()
	if full && !wasFull {
		if err := n.cutLog(true); err != nil {
			return err
		}
		full = !n.makeRoom(0)
	}
	n.room.full.Store(full)
	if full && !wasFull {
		n.warn("the disk is full", n.self.Name, errNoSpareRoom)
	}
	return nil
}

// announceRoom follows new entries, and comes before their acknowledgement. Only the log's worker calls it.
func (n *Node) announceRoom() (err error) {
	if n.room.full.Load() {
		err = n.cutLog(true) // looking for room after every deletion would make the store compact for each
	} else {
		err = n.checkRoom()
	}
	if leader := n.peers.get(n.state.Load().leader); leader != nil && n.room.full.Load() {
		leader.control.offer(outgoing{report: n.report()})
	}
	return err
}

// untilStored calls write again for as long as the disk is full, and calls meanwhile, unless that is nil, before each new attempt.
func (n *Node) untilStored(write, meanwhile func() error) error {
	began, starved := time.Now(), false
	for {
		err := write()
		if !base.IsDiskFull(err) {
			return err
		}
		n.room.full.Store(true)
		if !starved && time.Since(began) >= roomTimeout {
			starved = true
			n.config.Logger.Error("the disk is full, so this node waits for space", "error", err)
			n.StepDown()
			n.room.starved.Add(1)
			defer n.room.starved.Add(-1)
		}
		if !sleep(n.ctx, reportInterval) {
			return err
		}
		if meanwhile != nil {
			if err := meanwhile(); err != nil {
				return err
			}
		}
	}
}
