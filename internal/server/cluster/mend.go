package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/vfs"
)

// A node with a damaged store asks a healthy member for a checkpoint, brings that up to date from its own log,
// and puts it in the store's place. Raft hears nothing of this, so the node keeps its votes and its entries.

const (
	// watchInterval is how often a node looks for damage that its store has found.
	watchInterval = 500 * time.Millisecond
	// Each attempt to mend may copy a whole store, so the pause doubles after each failure, up to maxMendPause.
	maxMendPause = 30 * time.Second
)

// Suspect makes the node hand over and mend itself if err is damage in its store. It never waits.
// Clients' reads need not call it, since the store remembers the damage that they meet, and watchStore finds it there.
func (n *Node) Suspect(err error) {
	if errors.Is(err, siftdb.ErrCorrupt) && n.damage.CompareAndSwap(nil, new(err)) {
		n.config.Logger.Error("the store is damaged, so this node will replace it with a copy from a healthy member", "error", err)
	}
}

func (n *Node) isDamaged() bool { return n.damage.Load() != nil }

// watchStore looks for damage, and keeps a damaged node from leading. It does not wait
// for a mending, since that may take hours, and the node may be elected meanwhile.
func (n *Node) watchStore() {
	for sleep(n.ctx, watchInterval) {
		n.Suspect(n.Store().Err())
		if err := n.log.db.Err(); errors.Is(err, siftdb.ErrCorrupt) {
			n.warn("the Raft log is damaged; if this lasts, replace the node", n.self.Name, err)
		}
		if successor, found := n.successor(); n.isDamaged() && found && !successor.Damaged {
			n.StepDown()
		}
	}
}

// mendWhenDamaged runs until the node stops.
func (n *Node) mendWhenDamaged() {
	for pause := watchInterval; sleep(n.ctx, pause); {
		if n.isDamaged() && n.state.Load().leader != n.self.ID && n.askForMending() != nil {
			pause = min(2*pause, maxMendPause)
		} else {
			pause = watchInterval
		}
	}
}

// askForMending tries each healthy member in turn, from the one that has applied the most.
// It returns the last failure, or nil if the store is mended or there is no member to ask.
func (n *Node) askForMending() (err error) {
	n.mending.Store(true)
	defer n.mending.Store(false)
	var healthy []Status
	for _, p := range n.peers.all() {
		if m := n.statusOf(p.Member, n.state.Load()); m.Reachable && !m.Damaged && m.Applied > 0 {
			healthy = append(healthy, m)
		}
	}
	slices.SortFunc(healthy, func(a, b Status) int { return cmp.Compare(b.Applied, a.Applied) })
	for _, m := range healthy {
		_, err = n.ask(n.ctx, m.Address, hello{Purpose: toMend, To: m.ID})
		if err == nil || !n.isDamaged() {
			return nil
		}
		n.warn("cannot mend the store from a member", m.Name, err)
	}
	return err
}

// serveMending sends a checkpoint to a member that has asked for one. Its message has no term.
func (n *Node) serveMending(to Member) error {
	p := n.peers.get(to.ID)
	if p == nil || n.isDamaged() {
		return errors.New("it cannot send a checkpoint now")
	}
	return n.sendStore(p, &raftpb.Message{Type: raftpb.MsgSnap.Enum(), From: &n.self.ID, To: &to.ID})
}

// mend replaces the store with the verified checkpoint in incomingFolder.
func (n *Node) mend(ctx context.Context) error {
	var spare replica
	if err := spare.open(n.folder(incomingFolder).Dir, &n.config.Options); err != nil {
		return err
	}
	db := spare.db.Load()
	defer db.Close()
	if err := n.catchUp(ctx, &spare); err != nil {
		return err
	}
	// No entry is applied while mu is held, so a node that does not lead now takes no write meanwhile.
	n.replica.mu.Lock()
	defer n.replica.mu.Unlock()
	if !n.isDamaged() || n.state.Load().leader == n.self.ID {
		return errors.New("it has no use for a checkpoint now")
	}
	// Readers must never see the store go back, and the log must be able to go on from it.
	first, _ := n.log.FirstIndex() // it cannot fail
	if err := cmp.Or(spare.replay(n.log, max(n.replica.applied.Index, first-1)), db.Close()); err != nil {
		return err
	}
	if err := n.replaceStore(); err != nil {
		n.stop(fmt.Errorf("this node cannot replace its damaged store: %w", err))
		return err
	}
	n.config.Logger.Info("mended the store", "index", n.replica.applied.Index)
	return nil
}

// catchUp brings a checkpoint near to the store, which goes on meanwhile.
func (n *Node) catchUp(ctx context.Context, spare *replica) error {
	for ctx.Err() == nil {
		applied := n.state.Load().applied.Index
		if n.log.bytesAfter(spare.applied.Index) <= n.log.bytesAfter(applied)+n.config.LogBytes {
			return nil
		}
		if err := spare.replay(n.log, min(applied, spare.applied.Index+1000)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// awaitMending waits a while, and reports true, if err is damage that another member may mend.
func (n *Node) awaitMending(err error) bool {
	n.Suspect(err)
	return errors.Is(err, siftdb.ErrCorrupt) && len(n.peers.all()) > 0 && sleep(n.ctx, watchInterval)
}

// openWithoutStore opens a member whose store is too damaged to open. An empty one in memory stands in
// for that, and is never read by a client, since the node takes no part in Raft until it is mended.
func (n *Node) openWithoutStore(enrolled *membership, damage error) error {
	n.Suspect(damage)
	n.storeless.Store(true)
	n.publish(state{members: enrolled, leaderlessSince: time.Now()})
	return n.replica.open(".", &siftdb.Options{FS: vfs.NewMem()})
}

// awaitStore returns once the node has a store. It fails if there is no other member to send one.
func (n *Node) awaitStore() error {
	if !n.storeless.Load() {
		return nil
	}
	// The store had the list of members. Those that have joined after this node make themselves known by dialling it.
	enrolled, began := n.state.Load().members, time.Now()
	for _, m := range enrolled.Members {
		n.connect(m)
	}
	for damage := n.damage.Load(); damage != nil; damage = n.damage.Load() {
		n.events.take()
		if len(n.peers.all()) == 0 && time.Since(began) > requestTimeout {
			return fmt.Errorf("no other member can mend this node's store: %w", *damage)
		}
		if !sleep(n.ctx, tickInterval) {
			return context.Cause(n.ctx)
		}
	}
	n.replica.mu.Lock() // waits for the end of the replacement
	defer n.replica.mu.Unlock()
	if n.ctx.Err() != nil {
		return context.Cause(n.ctx)
	}
	n.storeless.Store(false)
	return n.resume(enrolled)
}
