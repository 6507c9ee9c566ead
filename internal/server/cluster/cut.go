package cluster

import (
	"errors"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
)

// cutLog deletes old entries, at least LogBytes at a time. With the default of 16 MiB, it keeps
// the last 16 MiB, and beyond those what another member still needs. If space is short, it keeps
// only the latter, and deletes as little as a group of writes. Only the log's worker calls it.
func (n *Node) cutLog(short bool) error {
	if err := n.log.finishCut(); err != nil && !base.IsDiskFull(err) {
		return err
	}
	kept, least := n.config.LogBytes, n.config.LogBytes
	if short {
		kept, least = 0, uint64(n.GroupBytes())
	}
	if n.log.bytesAfter(0) < kept+least || n.mending.Load() {
		return nil
	}
	upTo := min(n.raftApplied.Load(), n.log.indexKeeping(kept))
	for _, m := range n.Members() {
		upTo = min(upTo, max(m.Applied, n.log.indexKeeping(n.bytesKeptFor(m, short))))
	}
	if n.log.bytesAfter(0) < n.log.bytesAfter(upTo)+least {
		return nil
	}
	// The store must hold the entries durably.
	err := n.Store().Sync()
	if err == nil {
		err = n.log.cut(upTo)
	}
	if errors.Is(err, siftdb.ErrClosed) || base.IsDiskFull(err) {
		return nil // the next call tries again; a closed store is being mended
	}
	return err
}

// bytesKeptFor bounds what the log keeps for a member. For one that is reachable that is 1 GiB or the
// size of the store, which a checkpoint would cost instead. For one that is not, it is a quarter of the
// store, but from 64 MiB to 4 GiB, since each entry also takes 24 bytes of memory. If space is short, a member
// that is not following the log gets half of the spare room, so that the other half is left for deletions.
func (n *Node) bytesKeptFor(m Status, short bool) uint64 {
	unit, storeBytes := n.config.LogBytes, n.room.storeBytes.Load()
	first, _ := n.log.FirstIndex() // it cannot fail
	switch {
	case short && (!m.Reachable || m.Applied+1 < first):
		return n.spareBytes() / 2
	case m.Reachable:
		return max(64*unit, storeBytes)
	}
	return min(max(4*unit, storeBytes/4), 256*unit)
}
